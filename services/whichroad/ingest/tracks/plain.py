"""The valid fixes as they were understood, as the plainest CSV that is read back the same."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from whichroad.ingest.tracks.collect import Collector, Progress
from whichroad.ingest.tracks.fixes import AT_ZERO, HAS_FIX, ON_EARTH
from whichroad.ingest.tracks.options import ReadOptions
from whichroad.ingest.tracks.problems import Problems, quoted
from whichroad.results.spill import Spill, in_order
from whichroad.results.tables import REPORTED_SPEED
from whichroad.results.text import as_text, iso_time

_INVALID = {
    "fixes skipped: at 0,0": AT_ZERO,
    "fixes skipped: latitude or longitude out of range": pl.col("lat").is_not_null() & ~ON_EARTH,
}


def plain_csv(
    paths: Sequence[Path], options: ReadOptions, problems: Problems, progress: Progress | None = None
) -> Iterator[str]:
    collector = Collector(replace(options, camera=False), problems, progress)
    kept, has_milliseconds = Spill(), False  # all times are written alike, so all must be seen first
    for rows in collector.in_order(paths):
        for what, is_invalid in _INVALID.items():
            _count(what, rows.filter(is_invalid), problems)
        rows = rows.filter(HAS_FIX)
        is_first = rows.select(pl.struct("vehicle", "time_ms", "lat", "lon").is_first_distinct()).to_series()
        _count("fixes skipped: repeated exactly", rows.filter(~is_first), problems)
        kept.add(rows.filter(is_first))
        has_milliseconds |= ((rows["time_ms"] % 1000 > 0) & rows["untimed"].is_null()).any()
    for number, (rows,) in enumerate(in_order(kept)):
        yield _columns(rows, has_milliseconds).write_csv(include_header=not number, float_scientific=False)


def _columns(rows: pl.DataFrame, milliseconds: bool) -> pl.DataFrame:
    time = iso_time(pl.col("time_ms"), milliseconds=milliseconds)
    return rows.select(
        as_text(pl.col("vehicle")).alias("vehicle"),
        pl.when(pl.col("untimed").is_null()).then(time).alias("time"),
        pl.col("lat", "lon").round(9),
        REPORTED_SPEED.round(3),
        pl.col("heading_deg").round(2).alias("heading"),
        pl.col("accuracy_m").round(2),
    )


def _count(what: str, rows: pl.DataFrame, problems: Problems) -> None:
    if len(rows):
        vehicle, time = rows.head(1).select("vehicle", iso_time(pl.col("time_ms"))).row(0)
        problems.count(f"vehicle {quoted(vehicle)}", what, time, len(rows))

"""Track files and footage as observations. docs/inputs.md says what is read."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import polars as pl

from whichroad.ingest.tracks.collect import Collector, Progress
from whichroad.ingest.tracks.options import ReadOptions
from whichroad.ingest.tracks.problems import Problems
from whichroad.ingest.tracks.views import FrameLoader
from whichroad.messages.observations import END_OF_INPUT, UNTIMED, Kind, Observations, View
from whichroad.messages.table import Column

BATCH_ROWS = 8192
BATCH_FRAMES = 256

_NUMBERS = ("time_ms", "lat", "lon", "speed_mps", "heading_deg", "accuracy_m")


def read_tracks(
    paths: Sequence[Path],
    options: ReadOptions | None = None,
    problems: Problems | None = None,
    progress: Progress | None = None,
) -> Iterator[Observations]:
    """Vehicle by vehicle in time order, with an END row after each track.

    Every row that has a time is passed on, even if its position is missing or impossible, so that the
    reconciler can give it a status. All else is counted in `problems`. Any InputError comes before the
    first batch. `progress` hears of the phases "reading", in bytes, and then "rows".
    """
    options, problems = options or ReadOptions(), problems or Problems()
    collector = Collector(options, problems, progress)
    done = 0
    with closing(FrameLoader(problems, options.frame_interval_s)) as frames:
        for rows, following in pairwise(chain(collector.in_order(paths), [None])):
            assert rows is not None
            next_vehicle = pl.col("vehicle").shift(
                -1, fill_value="" if following is None else following["vehicle"][0]
            )
            ends_track, is_last = pl.col("ends_track").fill_null(False), pl.col("vehicle") != next_vehicle
            for batch in _batches(rows.with_columns(ends_track, has_end=ends_track | is_last)):
                yield _with_ends(_observations(batch, frames), batch)
                done += len(batch)
                if progress:
                    progress("rows", done, collector.rows)


def _batches(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for part in rows.iter_slices(BATCH_ROWS):
        cuts = _given(part["media"])[BATCH_FRAMES::BATCH_FRAMES].tolist()
        yield from (part[start:end] for start, end in pairwise([0, *cuts, len(part)]))


def _observations(rows: pl.DataFrame, frames: FrameLoader) -> Observations:
    runs = rows["vehicle"].rle().struct.unnest()
    vehicle = np.repeat(runs["value"].to_numpy(), runs["len"].to_numpy())
    batch = Observations.of(len(rows), vehicle=vehicle, **{name: rows[name].to_numpy() for name in _NUMBERS})
    batch.speed_mps[_given(rows["untimed"])] = UNTIMED
    if len(coded := _given(rows["descriptor"])):
        batch.view[coded] = View.DESCRIPTOR
        batch.payload[coded] = rows["descriptor"].drop_nulls().to_numpy()
        batch.codebook[coded] = rows["codebook"].drop_nulls().to_numpy()
    for index in np.setdiff1d(_given(rows["media"]), coded).tolist():
        if frame := frames.load(rows["media"][index], rows["offset_ms"][index]):
            batch.view[index], batch.payload[index] = View.FRAME, frame
    return batch


def _given(cells: pl.Series) -> Column:
    """The rows that are not null. Most tracks have none, which polars knows without a query."""
    return np.arange(0) if cells.null_count() == len(cells) else cells.is_not_null().arg_true().to_numpy()


def _with_ends(batch: Observations, rows: pl.DataFrame) -> Observations:
    if not (last_rows := rows["has_end"].arg_true().to_list()):
        return batch
    ends = Observations.of(
        len(last_rows),
        kind=Kind.END,
        vehicle=batch.vehicle[last_rows],
        time_ms=batch.time_ms[last_rows],
        payload=[None if ends_track else END_OF_INPUT for ends_track in rows["ends_track"][last_rows]],
    )
    order = np.insert(np.arange(len(batch)), np.add(last_rows, 1), len(batch) + np.arange(len(ends)))
    return Observations.concat([batch, ends])[order]

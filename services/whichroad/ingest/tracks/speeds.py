"""A speed column that names no unit, read in the one that fits the track."""

from collections.abc import Iterable, Iterator

import polars as pl

from whichroad.ingest.tracks.fixes import HAS_FIX, own_times_of, places_of
from whichroad.ingest.tracks.options import SpeedUnit
from whichroad.ingest.tracks.source import Source
from whichroad.ingest.tracks.speed_units import unit_of
from whichroad.results.spill import ORDER, Spill, in_order


def with_settled_speeds(blocks: Iterable[pl.DataFrame], source: Source) -> Iterator[pl.DataFrame]:
    """Move the column `bare_speed` into `speed_mps`, or leave it out if its unit cannot be told."""
    spill = Spill()
    for block in blocks:
        spill.add(block)
    unit, is_settled = None, False
    for (rows,) in in_order(spill):
        if not is_settled and rows["bare_speed"].is_not_null().any():
            unit, is_settled = _unit_of(rows.filter(HAS_FIX & pl.col("untimed").is_null())), True
            source.note(
                f"speeds name no unit and were read as {unit}, which fits the distances covered"
                if unit
                else "speeds were left out, as they name no unit and the track does not settle it; "
                "pass --speed-unit"
            )
        factor = unit.in_mps if unit else None
        yield rows.with_columns(pl.col("speed_mps").fill_null(pl.col("bare_speed") * factor))


def _unit_of(rows: pl.DataFrame) -> SpeedUnit | None:
    """Times made up for a stopped clock would settle any unit, so only those of a running one are used."""
    rows = rows.filter(pl.col("time_ms").n_unique().over("vehicle") > 1)
    rows = rows.with_columns(own_times_of(rows)).sort(ORDER, maintain_order=True)
    vehicle, time_ms = rows["vehicle"].rle_id().to_numpy(), rows["time_ms"].to_numpy()
    return unit_of(vehicle, time_ms, places_of(rows), rows["bare_speed"].to_numpy())

"""The unit of a speed column that names none, from how far the vehicle moved."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from whichroad.ingest.tracks.fixes import HAS_FIX, steps_m
from whichroad.ingest.tracks.options import SpeedUnit
from whichroad.ingest.tracks.source import Source
from whichroad.results.spill import Spill, in_order

_STEP_MS = 5000  # long enough for the distance to dwarf the noise
_MIN_SAMPLES = 5
_TOLERANCE = 0.065  # knots and miles per hour are 15% apart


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
    """Compares speed with distance where the vehicle went straight at a steady pace."""
    time_ms, lat, lon, speed = (rows[name].to_numpy() for name in ("time_ms", "lat", "lon", "bare_speed"))
    if len(rows) < _MIN_SAMPLES:
        return None
    lag = max(1, min(round(_STEP_MS / max(1, np.median(np.diff(time_ms)))), len(rows) // 8))
    vehicle = rows["vehicle"].rle_id().to_numpy()
    start, middle, end = slice(None, -2 * lag), slice(lag, -lag), slice(2 * lag, None)
    legs_m, chord_m = steps_m(lat, lon, lag), steps_m(lat, lon, 2 * lag)
    seconds = (time_ms[end] - time_ms[start]) / 1000
    mean_speed = (speed[start] + 2 * speed[middle] + speed[end]) / 4
    useful = (
        (vehicle[start] == vehicle[end])
        & (seconds > 0)
        & (seconds <= 240)
        & (chord_m > 2 * seconds)
        & (chord_m > 0.98 * (legs_m[:-lag] + legs_m[lag:]))
        & (np.ptp([speed[start], speed[middle], speed[end]], axis=0) < 0.3 * mean_speed)
    )
    if useful.sum() < _MIN_SAMPLES:
        return None
    in_mps = np.median(chord_m[useful] / seconds[useful] / mean_speed[useful])
    return next((unit for unit in SpeedUnit if abs(in_mps / unit.in_mps - 1) < _TOLERANCE), None)

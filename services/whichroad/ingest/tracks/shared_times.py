"""Applies `row_order` and `clocks.without_lag` to the readers' rows, and tells the user."""

import polars as pl

from whichroad.ingest.tracks.fixes import HAS_FIX, own_times_of, retimed
from whichroad.ingest.tracks.problems import Problems, quoted
from whichroad.messages.clocks import without_lag
from whichroad.messages.observations import UNTIMED


def without_second_devices(rows: pl.DataFrame, problems: Problems) -> pl.DataFrame:
    """`rows` are in order of vehicle and time."""
    columns = (rows["vehicle"].rle_id(), rows["time_ms"], rows["lat"], rows["lon"])
    times = pl.Series("time_ms", without_lag(*(column.to_numpy() for column in columns)))
    what = "fixes timed as their twins: a second device under this name reports the same drive later"
    return _counted(rows, times, what, problems)


def with_own_times(
    rows: pl.DataFrame, problems: Problems, following: pl.DataFrame | None = None
) -> pl.DataFrame:
    """`rows` are in order of vehicle and time, and stay before the first fix of the `following` ones."""
    beyond = [] if following is None else [following.filter(HAS_FIX).head(1)]
    times = own_times_of(pl.concat([rows, *beyond])).head(len(rows))
    return _counted(rows, times, "fixes timed by row order: in another place at the same time", problems)


def _counted(rows: pl.DataFrame, times: pl.Series, what: str, problems: Problems) -> pl.DataFrame:
    is_moved = times != rows["time_ms"]
    moved = rows["vehicle"].filter(is_moved)
    if moved.is_empty():
        return rows
    problems.count(f"vehicle {quoted(moved[0])}", what, count=len(moved))
    rows = rows.with_columns(pl.col("speed_mps").fill_null(pl.when(is_moved).then(UNTIMED)))
    return retimed(rows, times)

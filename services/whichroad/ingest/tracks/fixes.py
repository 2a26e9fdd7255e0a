"""The rows that every reader gives, as a polars frame."""

import polars as pl

from whichroad.messages.row_order import own_times
from whichroad.messages.table import Column
from whichroad.results.spill import sorted_rows

SCHEMA = pl.Schema(
    {
        "vehicle": pl.String(),
        "time_ms": pl.Int64(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "speed_mps": pl.Float64(),
        "heading_deg": pl.Float64(),
        "accuracy_m": pl.Float64(),
        "untimed": pl.Boolean(),  # the time is made up
        "ends_track": pl.Boolean(),
        "media": pl.Binary(),  # the path of an image, or of a video if there is an offset
        "offset_ms": pl.Int64(),
        "descriptor": pl.Binary(),
        "codebook": pl.String(),
        "line": pl.Int64(),  # as `Source.place` takes it
    }
)

ON_EARTH = ((pl.col("lat").abs() <= 90) & (pl.col("lon").abs() <= 180)).fill_null(False)
AT_ZERO = ((pl.col("lat") == 0) & (pl.col("lon") == 0)).fill_null(False)
HAS_FIX = ON_EARTH & ~AT_ZERO


def as_fixes(rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` with exactly the columns of SCHEMA. Null means "not given"."""
    missing = [pl.lit(None, dtype).alias(name) for name, dtype in SCHEMA.items() if name not in rows.columns]
    return rows.with_columns(missing).select(SCHEMA.names()).cast(SCHEMA)


def places_of(rows: pl.DataFrame) -> Column:
    return rows.select("lat", "lon").to_numpy()


def retimed(rows: pl.DataFrame, times: pl.Series) -> pl.DataFrame:
    """In order of vehicle and time again. A track ends at whichever of its rows now comes last."""
    return sorted_rows([rows.with_columns(times)]).with_columns(rows["ends_track"])


def own_times_of(rows: pl.DataFrame) -> pl.Series:
    """`row_order.own_times` of rows that are in order of vehicle and time."""
    if not (rows["time_ms"].diff() == 0).any():
        return rows["time_ms"]
    columns = (rows["vehicle"].rle_id(), rows["time_ms"], rows["lat"], rows["lon"])
    return pl.Series("time_ms", own_times(*(column.to_numpy() for column in columns)))

"""The rows that every reader gives, as a polars frame."""

import numpy as np
import polars as pl

from whichroad.messages.table import Column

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
    }
)

ON_EARTH = ((pl.col("lat").abs() <= 90) & (pl.col("lon").abs() <= 180)).fill_null(False)
AT_ZERO = ((pl.col("lat") == 0) & (pl.col("lon") == 0)).fill_null(False)
HAS_FIX = ON_EARTH & ~AT_ZERO

METRES_PER_DEGREE = 111_195.0


def as_fixes(rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` with exactly the columns of SCHEMA. Null means "not given"."""
    missing = [pl.lit(None, dtype).alias(name) for name, dtype in SCHEMA.items() if name not in rows.columns]
    return rows.with_columns(missing).select(SCHEMA.names()).cast(SCHEMA)


def steps_m(lat: Column, lon: Column, lag: int = 1) -> Column:
    """The distance from each position to the one `lag` places on, over distances where the Earth is flat."""
    east = ((lon[lag:] - lon[:-lag] + 180) % 360 - 180) * np.cos(np.radians(lat[lag:]))
    return np.asarray(METRES_PER_DEGREE * np.hypot(lat[lag:] - lat[:-lag], east))

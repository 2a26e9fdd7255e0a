"""The columns of fixes.csv and stretches.csv."""

from io import BytesIO
from itertools import pairwise
from typing import IO

import numpy as np
import polars as pl

from whichroad.messages.observations import SCENE_LABELS
from whichroad.messages.routes import Camera, Direction, Evidence, LimitSource, RoadClass, Status
from whichroad.results.text import as_text, blank_if_zero, iso_time, label, names_of, write_rows
from whichroad.roads.geodesy import metres_between

_ROAD_CLASS = label(pl.col("road_class"), names_of(RoadClass)).alias("road_class")
REPORTED_SPEED = pl.when(pl.col("speed_mps").is_finite()).then("speed_mps")
_USERS_TEXT = ("vehicle", "name", "ref", "region")
_P_MOTORWAY = pl.col("p_motorway").cast(pl.Float64).fill_nan(None).round(4)


def fix_rows(fixes: pl.DataFrame) -> pl.DataFrame:
    offset_m = metres_between(*(fixes[name].to_numpy() for name in ("lat", "lon", "road_lat", "road_lon")))
    return fixes.select(
        "vehicle",
        iso_time(pl.col("time_ms")).alias("time"),
        pl.col("lat", "lon").fill_nan(None),
        label(pl.col("status"), names_of(Status)).alias("status"),
        blank_if_zero("way_id"),
        blank_if_zero("provisional_way_id"),
        _ROAD_CLASS,
        _P_MOTORWAY,
        label(pl.col("scene"), SCENE_LABELS).alias("scene"),
        pl.col("road_lat", "road_lon").fill_nan(None).round(6),
        offset_m=pl.Series(offset_m, nan_to_null=True).round(1),
        speed_mps=REPORTED_SPEED.cast(pl.Float64).round(2),
    )


def stretch_rows(runs: pl.DataFrame) -> pl.DataFrame:
    return runs.select(
        "vehicle",
        "trip",
        iso_time(pl.col("time_ms")).alias("start"),
        iso_time(pl.col("end_ms")).alias("end"),
        blank_if_zero("way_id"),
        "name",
        _ROAD_CLASS,
        "toll",
        "tunnel",
        blank_if_zero("speed_limit_kmh"),
        pl.col("length_m").round(1),
        _P_MOTORWAY,
        label(pl.col("evidence"), names_of(Evidence)).alias("evidence"),
        (pl.col("rival").bin.size() > 0).alias("contested"),
        label(pl.col("camera"), names_of(Camera)).alias("camera"),
        "final",
        pl.col("confidence").cast(pl.Float64).fill_nan(None).round(2),
        "ref",
        label(pl.col("direction"), ["", *names_of(Direction)[1:]]).alias("direction"),
        label(pl.col("limit_source"), ["", *names_of(LimitSource)[1:]]).alias("limit_source"),
        "region",
    )


def csv_lines(rows: pl.DataFrame) -> pl.Series:
    """What `write_csv` writes for each row."""
    write_csv(rows, file := BytesIO())
    characters = np.frombuffer(text := file.getvalue(), np.uint8)
    is_quoted = np.logical_xor.accumulate(characters == ord('"'))
    ends = np.flatnonzero((characters == ord("\n")) & ~is_quoted) + 1
    return pl.Series([text[start:end].decode() for start, end in pairwise(ends.tolist())], dtype=pl.String)


def write_csv(rows: pl.DataFrame, file: IO[bytes]) -> None:
    """Append rows of any result table, with the names in them kept from running as formulas."""
    write_rows(rows.with_columns(as_text(pl.col(name)) for name in _USERS_TEXT if name in rows), file)

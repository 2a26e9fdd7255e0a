"""Pieces and legs as signs: rows of EPISODE, with the time `at_ms` of what each was made from."""

from typing import Any

import numpy as np
import polars as pl

from whichroad.messages.routes import Evidence
from whichroad.messages.table import Column, offsets
from whichroad.messages.times import quarter_of
from whichroad.results.events.kinds import EPISODE, EventKind
from whichroad.results.events.track import Track
from whichroad.results.frames import IS_INFERRED
from whichroad.results.lines import UNITS_PER_DEGREE, Lines, millimetres

KMH_PER_MPS = 3.6  # and per mm/ms
UNSEEN_CONFIDENCE = 0.9  # the most that is claimed of what no fix showed

_SURE_OF_CLASS = pl.max_horizontal("p_motorway", 1 - pl.col("p_motorway"))  # all that version 1 knows
_SURE_OF_ROAD = pl.col("confidence").fill_nan(_SURE_OF_CLASS).fill_nan(0)
ROAD_DOUBT = 1 - pl.min_horizontal(_SURE_OF_ROAD, pl.when(IS_INFERRED).then(UNSEEN_CONFIDENCE))
ROAD_NAME = pl.col("name").replace("", None).fill_null(pl.col("ref"))
BY_CAMERA = pl.col("evidence") == Evidence.CAMERA.value

_BLANKS = {
    "node_id": 0,
    "limit_kmh": 0,
    "end_lat": np.nan,
    "end_lon": np.nan,
    "signs": 1,
    "scatter_m2": 0,
}


def of_pieces(kind: EventKind, pieces: pl.DataFrame, **given: Any) -> pl.DataFrame:
    """`given` replaces columns, as expressions of the pieces."""
    lines = Lines.unpack(pieces["line"])
    ends = offsets(lines.counts)
    first, last = (lines.points[point] / UNITS_PER_DEGREE for point in (ends[:-1], ends[1:] - 1))
    length_mm = millimetres(pieces["length_m"].to_numpy())
    columns = {
        "at_ms": "time_ms",
        "start_ms": "time_ms",
        "lat": first[:, 0],
        "lon": first[:, 1],
        "end_lat": last[:, 0],
        "end_lon": last[:, 1],
        "name": ROAD_NAME,
        "distance_mm": length_mm,
        "weight": length_mm,
        "doubted": ROAD_DOUBT,
        "by_camera": BY_CAMERA,
        "inferred": IS_INFERRED,
    }
    return _signs(kind, pieces, columns | given)


def of_legs(kind: EventKind, track: Track, first: Column, last: Column, **given: Any) -> pl.DataFrame:
    """From the fixes `first`, whose place, way and trip they take, to `last`. `given` replaces columns."""
    end_ms, piece = track.fixes["time_ms"].gather(last), track.piece_of_fix[first]
    fixes = track.fixes[first]
    is_on_piece = pl.Series(track.of_pieces("way_id")[first]) == fixes["way_id"]
    names = track.pieces.select(ROAD_NAME).to_series().extend_constant("", 1).gather(piece)
    columns = {
        "at_ms": end_ms,
        "start_ms": "time_ms",
        "end_ms": end_ms,
        "lat": pl.col("road_lat").fill_nan(pl.col("lat")),
        "lon": pl.col("road_lon").fill_nan(pl.col("lon")),
        "name": pl.when(is_on_piece).then(names).otherwise(pl.lit("")),
        "distance_mm": track.odometer_mm[last] - track.odometer_mm[first],
        "weight": end_ms - fixes["time_ms"],
        **dict.fromkeys(("doubted", "by_camera", "inferred"), 0),
    }
    return _signs(kind, fixes, columns | given)


def _signs(kind: EventKind, rows: pl.DataFrame, columns: dict[str, Any]) -> pl.DataFrame:
    """`doubted`, `by_camera` and `inferred` come as shares of the weight."""
    rows = rows.with_columns(**(_BLANKS | columns), kind=kind.value).with_columns(
        (pl.col("doubted", "by_camera", "inferred").cast(pl.Float64) * pl.col("weight")).round(),
        quarter_ms=quarter_of(pl.col("at_ms")),
        shown_ms=pl.col("end_ms") - pl.col("start_ms"),
    )
    return rows.select(*(pl.col(name).cast(dtype) for name, dtype in EPISODE.items()), "at_ms")

"""The columns that the API gives for vehicles, trips and refusals. The other tables are those of `match`."""

import polars as pl

from whichroad.messages.observations import SCENE_LABELS
from whichroad.messages.routes import Camera, RoadClass, Status
from whichroad.results.fleet import Fleet
from whichroad.results.options import ResultOptions
from whichroad.results.text import iso_time, label, names_of

_CAMERA = label(pl.col("camera").fill_null(Camera.NONE.value), names_of(Camera)).alias("camera")
_LONGEST_LAG_MS = 120_000  # longer than most tunnels


def _lags(time_ms: str) -> pl.Expr:
    """By the vehicle's own clock, so that neither silence nor a backlog looks like a fault."""
    return pl.col("seen_ms") - pl.col(time_ms) > _LONGEST_LAG_MS


def vehicle_rows(vehicles: pl.DataFrame, fleet: Fleet) -> pl.DataFrame:
    classes = {vehicle: its.name.lower() for vehicle, its in fleet.classes.items()}
    its_class = pl.col("vehicle").replace_strict(classes, default=pl.lit(fleet.default.name.lower()))
    return vehicles.select(
        "vehicle",
        iso_time(pl.col("time_ms")).alias("time"),
        "lat",
        "lon",
        pl.col("speed_mps").round(2),
        pl.col("heading_deg").round(1).alias("heading"),
        label(pl.col("status"), names_of(Status)).alias("status"),
        pl.col("way_id").replace(0, None),
        "name",
        label(pl.col("road_class"), names_of(RoadClass)).alias("road_class"),
        pl.col("p_motorway").round(4),
        pl.col("road_lat", "road_lon").round(6),
        label(pl.col("scene"), SCENE_LABELS).alias("scene"),
        iso_time(pl.col("scene_ms")).alias("scene_time"),
        _CAMERA,
        iso_time(pl.col("received_ms")).alias("received"),
        _lags("time_ms").fill_null(True).alias("no_gps"),
        _lags("scene_ms").fill_null(False).alias("camera_stopped"),
        its_class.alias("class"),
    )


def trip_rows(trips: pl.DataFrame, options: ResultOptions) -> pl.DataFrame:
    mm_per_unit = 1000 * options.metres_per_unit
    has_moved = pl.col("departed_ms") <= pl.col("arrived_ms")
    return trips.select(
        "vehicle",
        "trip",
        iso_time(pl.when(has_moved).then("departed_ms").otherwise("trip")).alias("start"),
        iso_time(pl.when(has_moved).then("arrived_ms").otherwise("end_ms")).alias("end"),
        *(
            (pl.col(f"{name}_mm") / mm_per_unit).round(3).alias(f"{name}_{options.units}")
            for name in ("distance", "motorway")
        ),
        pl.col("fix_count").alias("fixes"),
        _CAMERA,
        pl.col("map", "model").replace("", None),
        "revision",
    )


def refusal_rows(counts: pl.DataFrame) -> pl.DataFrame:
    times = (iso_time(pl.col(f"{name}_ms")).alias(name) for name in ("first", "last"))
    return counts.select("vehicle", "what", "reason", "count", *times)

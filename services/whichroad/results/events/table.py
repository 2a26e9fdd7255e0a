"""The columns of events.csv."""

import hashlib

import polars as pl

from whichroad.messages.routes import Evidence
from whichroad.results.events.kinds import EventKind
from whichroad.results.events.signs import KMH_PER_MPS
from whichroad.results.text import blank_if_zero, iso_time, label, names_of

_ID_STEP_MS = 60_000


def event_rows(events: pl.DataFrame) -> pl.DataFrame:
    """Of what `join_episodes` gives. It must hold all of a vehicle's events of each kind and minute."""
    is_point = _is(EventKind.TOLL_POINT)
    has_speed = _is(EventKind.SPEEDING, EventKind.JAM)
    return events.select(
        "vehicle",
        "trip",
        label(pl.col("kind"), names_of(EventKind)).alias("kind"),
        iso_time(pl.col("start_ms")).alias("start"),
        iso_time(pl.col("end_ms")).alias("end"),
        pl.col("lat", "lon").fill_nan(None).round(6),
        "name",
        blank_if_zero("way_id"),
        blank_if_zero("node_id"),
        distance_m=pl.when(~is_point & ~_is(EventKind.STOP)).then(pl.col("distance_mm") / 1000).round(1),
        speed_kmh=pl.when(has_speed).then(KMH_PER_MPS * pl.col("distance_mm") / pl.col("shown_ms")).round(1),
        limit_kmh=blank_if_zero("limit_kmh"),
        confidence=_confidence().round(3),
        evidence=label(_evidence(), names_of(Evidence)),
        id=_ids(events),
    )


def _is(*kinds: EventKind) -> pl.Expr:
    return pl.col("kind").is_in([kind.value for kind in kinds])


def _confidence() -> pl.Expr:
    """For the camera's events, the share of the time that showed them, as if one more leg had not."""
    shown = pl.col("shown_ms") / (pl.col("end_ms") - pl.col("start_ms"))
    by_frames = shown * pl.col("signs") / (pl.col("signs") + 1)
    by_route = 1 - pl.col("doubted") / pl.col("weight").clip(1)
    return pl.when(_is(EventKind.JAM, EventKind.TUNNEL)).then(by_frames).otherwise(by_route)


def _evidence() -> pl.Expr:
    is_inferred = 2 * pl.col("inferred") > pl.col("weight")
    return (
        pl.when(pl.col("by_camera") > 0)
        .then(Evidence.CAMERA.value)
        .when(is_inferred)
        .then(Evidence.INFERRED.value)
        .when(_is(EventKind.GAP))
        .then(Evidence.GAP.value)
        .otherwise(Evidence.GPS.value)
    )


def _ids(events: pl.DataFrame) -> pl.Series:
    """From the minute and not the moment, so that an event keeps its id when a revision moves it a little."""
    keys = events.select("vehicle", "kind", "node_id", minute=pl.col("start_ms") // _ID_STEP_MS)
    keys = keys.with_columns(repeat=pl.int_range(pl.len()).over(keys.columns))
    texts = keys.select(pl.concat_str(pl.all(), separator="\n").cast(pl.Binary)).to_series()
    return pl.Series([hashlib.sha256(text).hexdigest()[:16] for text in texts], dtype=pl.String)

"""The signs that are in a vehicle's motion: speeding and standing."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from whichroad.messages.routes import Evidence, LimitSource, Status
from whichroad.messages.steps import nominal_ms, steps_m
from whichroad.messages.table import Column, offsets
from whichroad.results.events.kinds import EventKind
from whichroad.results.events.signs import BY_CAMERA, ROAD_DOUBT, UNSEEN_CONFIDENCE, of_legs
from whichroad.results.events.track import Track
from whichroad.results.lines import millimetres
from whichroad.results.rules import SPEED_WINDOW_S
from whichroad.roads.geodesy import metres_between

KMH_PER_MPS = 3.6  # and per mm/ms

_LEAST_ERROR_M = 12.0
_ROUNDING_MS = 2  # at the nominal speed, of places that are stored to a centimetre
_LEAST_TELLING_MS = 100  # in a shorter leg, that rounding would cover real speeds
_STANDING_MPS = 0.5
_SAME_STOP_MM = 2_000_000  # how far a vehicle may get from a stop before its receiver has a fix again
_WATCHED_MS = 300_000  # in a longer silence the vehicle may have left and come back

_HAS_LIMIT = (pl.col("speed_limit_kmh") > 0) & (pl.col("limit_source") != LimitSource.UNKNOWN.value)
_PROVABLE_LIMIT_KMH = (
    pl.when(_HAS_LIMIT & (pl.col("evidence") < Evidence.INFERRED.value))
    .then("speed_limit_kmh")
    .otherwise(np.inf)
)


def lead_in_errors(tolerance_kmh: float) -> pl.Expr:
    """How far an episode of speeding got ahead of a vehicle at the limit and tolerance, in GPS errors.

    The error along the road cannot be seen, so it is taken from how far the fixes lie beside it. Each burst
    has it at both ends.
    """
    lawful_mm = (pl.col("limit_kmh").cast(pl.Float64) + tolerance_kmh) / KMH_PER_MPS * pl.col("shown_ms")
    error_m = (pl.col("bursts") * (_LEAST_ERROR_M**2 + 2 * pl.col("scatter_m2") / pl.col("signs"))).sqrt()
    return (pl.col("distance_mm") - lawful_mm) / 1000 / error_m


def standing_signs(track: Track) -> Iterator[pl.DataFrame]:
    """Of a track of believed fixes."""
    legs = track.legs
    moved_mm, leg_ms = np.diff(track.odometer_mm)[legs - 1], np.diff(track.fix_keys)[legs - 1]
    is_standing = (moved_mm < _STANDING_MPS * leg_ms) & (moved_mm < _SAME_STOP_MM)
    if is_standing.any():
        is_unseen = leg_ms[is_standing] > _WATCHED_MS
        doubt = is_unseen * (1 - UNSEEN_CONFIDENCE)
        yield of_legs(
            EventKind.STOP, track, legs[is_standing], lat="lat", lon="lon", inferred=is_unseen, doubted=doubt
        )


def speeding_signs(track: Track, tolerance_kmh: float) -> Iterator[pl.DataFrame]:
    """The legs of a track of believed fixes that every measure puts above the limit.

    Distance is in straight lines between the fixes' places on the road, so a wrong detour adds no speed.
    The mean over the window that ends with the leg must pass the tolerance too, above the highest limit of
    any road in that window. One road with no known limit, or one that was inferred, clears the window.
    """
    fixes, keys, legs = track.fixes, track.fix_keys, track.legs
    lat, lon, reported_mps = (fixes[name].to_numpy() for name in ("road_lat", "road_lon", "speed_mps"))
    limits_kmh = np.append(track.pieces.select(_PROVABLE_LIMIT_KMH).to_series(), np.inf)
    step_mm = millimetres(np.nan_to_num(metres_between(lat[:-1], lon[:-1], lat[1:], lon[1:])))
    leg_kmh = KMH_PER_MPS * step_mm / np.maximum(np.diff(keys), 1)
    legs = legs[leg_kmh[legs - 1] > limits_kmh[track.piece_of_fix[legs - 1]]]

    first = np.searchsorted(keys, keys[legs] - 1000 * SPEED_WINDOW_S, "right") - 1
    astray = offsets((fixes["status"] != Status.MATCHED.value).to_numpy())
    is_whole = (
        (first >= 0) & track.same_vehicle(keys[first], keys[legs]) & (astray[legs + 1] == astray[first])
    )
    legs, first = legs[is_whole], first[is_whole]
    if not len(legs):
        return
    covered_mm = offsets(step_mm)
    mean_kmh = KMH_PER_MPS * (covered_mm[legs] - covered_mm[first]) / (keys[legs] - keys[first])
    first_piece = track.piece_of_fix[first] + (track.remaining_mm[first] == 0)
    last_piece = np.searchsorted(track.piece_keys, keys[legs]) - 1
    limit_kmh = _highest(limits_kmh, first_piece, last_piece)
    # Late or wrong timestamps make a vehicle seem fast. The receiver's own speed does not depend on them.
    is_denied = KMH_PER_MPS * np.maximum(reported_mps[legs - 1], reported_mps[legs]) <= limit_kmh
    is_over = (mean_kmh > limit_kmh + tolerance_kmh) & (leg_kmh[legs - 1] > limit_kmh) & ~is_denied
    is_over[is_over] = ~_has_made_up_times(track, first[is_over], legs[is_over])
    if is_over.any():
        legs, road = (
            legs[is_over],
            track.pieces[last_piece[is_over]].select(doubted=ROAD_DOUBT, by_camera=BY_CAMERA),
        )
        raw_lat, raw_lon = (fixes[name].to_numpy()[legs] for name in ("lat", "lon"))
        yield of_legs(
            EventKind.SPEEDING,
            track,
            legs,
            limit_kmh=limit_kmh[is_over],
            distance_mm=step_mm[legs - 1],
            scatter_m2=metres_between(raw_lat, raw_lon, lat[legs], lon[legs]) ** 2,
            **road.to_dict(),
        )


def _has_made_up_times(track: Track, first: Column, last: Column) -> Column:
    """Whether each range of fixes is mostly legs that take just the time that `nominal_ms` gives them.

    That is how a track with no times, or with a stopped clock, is timed. No real drive keeps so exact a pace.
    """
    if not len(first):
        return np.zeros(0, bool)
    metres = np.nan_to_num(steps_m(track.fixes.select("lat", "lon").to_numpy()))
    keys, leg_ms = track.fix_keys, np.diff(track.fix_keys)
    is_nominal = (np.abs(leg_ms - nominal_ms(metres)) <= _ROUNDING_MS) & (leg_ms > _LEAST_TELLING_MS)
    made_up_ms = offsets(leg_ms * is_nominal)
    return np.asarray(2 * (made_up_ms[last] - made_up_ms[first]) > keys[last] - keys[first])


def _highest(values: Column, first: Column, last: Column) -> Column:
    """Of each range of rows, with both ends in it. `values` has a spare row at its end."""
    bounds = np.column_stack([first, last + 1]).ravel()
    return np.where(first <= last, np.maximum.reduceat(values, bounds)[::2], np.inf)

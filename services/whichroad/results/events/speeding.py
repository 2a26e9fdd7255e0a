"""The signs of speeding, and how far they exceed what GPS error explains.

Distance is in straight lines between the fixes' places on the road, so a wrong detour adds no speed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from whichroad.messages.observations import UNTIMED
from whichroad.messages.routes import LimitSource, Status
from whichroad.messages.table import Column, offsets
from whichroad.results.events.kinds import EventKind
from whichroad.results.events.signs import BY_CAMERA, KMH_PER_MPS, ROAD_DOUBT, of_legs
from whichroad.results.events.track import CONTEXT_MS, Track
from whichroad.results.frames import IS_UNSEEN
from whichroad.results.lines import millimetres
from whichroad.results.rules import SPEED_WINDOW_S
from whichroad.roads.geodesy import metres_between

_LEAST_ERROR_M = 8.0

_HAS_LIMIT = (pl.col("speed_limit_kmh") > 0) & (pl.col("limit_source") != LimitSource.UNKNOWN.value)
_PROVABLE_LIMIT_KMH = pl.when(_HAS_LIMIT & ~IS_UNSEEN).then("speed_limit_kmh").otherwise(np.inf)


def speeding_signs(track: Track, tolerance_kmh: float) -> Iterator[pl.DataFrame]:
    """The legs of a track of believed fixes that every measure puts above the limit.

    A leg takes in a short dip before it. Leaving dips out would keep only the legs that noise made longer.
    """
    gauge = _Gauge(track)
    legs, limit_kmh = _legs_over(gauge, tolerance_kmh)
    if not len(legs):
        return
    before, bridges = track.short_breaks(legs)
    bridges &= (limit_kmh == np.roll(limit_kmh, 1)) & (gauge.limit_kmh(before, legs) == limit_kmh)
    first = np.where(bridges, before, legs - 1)
    yield of_legs(
        EventKind.SPEEDING,
        track,
        first,
        legs,
        limit_kmh=limit_kmh,
        distance_mm=gauge.covered_mm[legs] - gauge.covered_mm[first],
        scatter_m2=gauge.scatter_m2(legs),
        **track.pieces[gauge.piece_before(legs)].select(doubted=ROAD_DOUBT, by_camera=BY_CAMERA).to_dict(),
    )


def lead_in_errors(tolerance_kmh: float) -> pl.Expr:
    """How far an episode got ahead of a vehicle at the limit and the tolerance, in GPS errors.

    The error along the road cannot be seen, so at both ends it is taken to be as large as that across it.
    """
    lawful_mm = (pl.col("limit_kmh").cast(pl.Float64) + tolerance_kmh) / KMH_PER_MPS * pl.col("shown_ms")
    error_m = (_LEAST_ERROR_M**2 + 2 * pl.col("scatter_m2") / pl.col("signs")).sqrt()
    return (pl.col("distance_mm") - lawful_mm) / 1000 / error_m


def _legs_over(gauge: "_Gauge", tolerance_kmh: float) -> tuple[Column, Column]:
    """Those that are over their limit, in a window that is over the tolerance too; and that limit."""
    track, keys = gauge.track, gauge.track.fix_keys
    legs = track.legs
    legs = legs[gauge.speed_kmh(legs - 1, legs) > gauge.limits_kmh[track.piece_of_fix[legs - 1]]]
    first = np.searchsorted(keys, keys[legs] - 1000 * SPEED_WINDOW_S, "right") - 1
    has_window = (first >= 0) & track.same_vehicle(keys[first], keys[legs])
    legs, first = legs[has_window], first[has_window]
    limit_kmh, reported_mps = gauge.limit_kmh(first, legs), track.fixes["speed_mps"].to_numpy()
    is_over = gauge.speed_kmh(first, legs) > limit_kmh + tolerance_kmh
    is_over &= gauge.speed_kmh(legs - 1, legs) > limit_kmh
    # Late or wrong timestamps make a vehicle seem fast. The receiver's own speed does not depend on them.
    reported_kmh = KMH_PER_MPS * np.maximum(reported_mps[legs - 1], reported_mps[legs])
    is_over &= ~(reported_kmh <= limit_kmh + tolerance_kmh)
    return legs[is_over], limit_kmh[is_over]


@dataclass
class _Gauge:
    """Measures a track from the fixes `first` to the fixes `last`."""

    track: Track

    @cached_property
    def covered_mm(self) -> Column:
        lat, lon = (self.track.fixes[name].to_numpy() for name in ("road_lat", "road_lon"))
        return offsets(millimetres(np.nan_to_num(metres_between(lat[:-1], lon[:-1], lat[1:], lon[1:]))))

    @cached_property
    def limits_kmh(self) -> Column:
        """Of each piece, and of a spare one at the end."""
        return np.append(self.track.pieces.select(_PROVABLE_LIMIT_KMH).to_series(), np.inf)

    @cached_property
    def _astray(self) -> Column:
        """Counts the fixes that prove nothing: off the roads, or with a time that was made up."""
        is_astray = (pl.col("status") != Status.MATCHED.value) | (pl.col("speed_mps") == UNTIMED)
        return offsets(self.track.fixes.select(is_astray).to_series().to_numpy())

    def speed_kmh(self, first: Column, last: Column) -> Column:
        elapsed_ms = np.maximum(self.track.fix_keys[last] - self.track.fix_keys[first], 1)
        return np.asarray(KMH_PER_MPS * (self.covered_mm[last] - self.covered_mm[first]) / elapsed_ms)

    def piece_before(self, last: Column) -> Column:
        return np.searchsorted(self.track.piece_keys, self.track.fix_keys[last]) - 1

    def limit_kmh(self, first: Column, last: Column) -> Column:
        """The highest on the way. Infinite if a road has none or was inferred, or a fix is astray."""
        start = self.track.piece_of_fix[first] + (self.track.remaining_mm[first] == 0)
        stop = self.piece_before(last) + 1
        highest = np.maximum.reduceat(self.limits_kmh, np.column_stack([start, stop]).ravel())[::2]
        return np.where((start < stop) & (self._astray[last + 1] == self._astray[first]), highest, np.inf)

    def scatter_m2(self, last: Column) -> Column:
        """The mean square of the distance from the fixes to their road, over the minute up to each."""
        places = (self.track.fixes[name].to_numpy() for name in ("lat", "lon", "road_lat", "road_lon"))
        sums = offsets(np.nan_to_num(metres_between(*places) ** 2).astype(np.int64))
        first = np.searchsorted(self.track.fix_keys, self.track.fix_keys[last] - CONTEXT_MS, "right")
        return np.asarray((sums[last + 1] - sums[first]) // (last + 1 - first))

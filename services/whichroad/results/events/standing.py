"""The signs of a stop."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from whichroad.results.events.kinds import EventKind
from whichroad.results.events.signs import UNSEEN_CONFIDENCE, of_legs
from whichroad.results.events.track import Track

_STANDING_MPS = 0.5
_SAME_STOP_MM = 500_000  # how far a vehicle may get from a stop before its receiver has a fix again
_CREEP_MM = 30_000
_WATCHED_MS = 300_000  # in a longer silence the vehicle may have left and come back


def standing_signs(track: Track) -> Iterator[pl.DataFrame]:
    """Of a track of believed fixes."""
    legs = track.legs
    moved_mm, leg_ms = track.leg_sizes()
    is_standing = (moved_mm < _STANDING_MPS * leg_ms) & (moved_mm < _SAME_STOP_MM)
    if is_standing.any():
        legs, is_unseen = legs[is_standing], leg_ms[is_standing] > _WATCHED_MS
        confidence = np.interp(moved_mm[is_standing], (0, _SAME_STOP_MM), (UNSEEN_CONFIDENCE, 0.5))
        # A vehicle may creep up in a queue. A longer move is a drive, which off the roads comes in strides.
        before, bridges = track.short_breaks(legs)
        bridges &= track.odometer_mm[legs - 1] - track.odometer_mm[before] < _CREEP_MM
        yield of_legs(
            EventKind.STOP,
            track,
            np.where(bridges, before, legs - 1),
            legs,
            lat="lat",  # the fix's own, since it may park off the road
            lon="lon",
            inferred=is_unseen,
            doubted=is_unseen * (1 - confidence),
        )

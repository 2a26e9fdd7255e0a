"""The signs that the camera gives: jams and tunnels."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from whichroad.messages.observations import NO_SCENE, SCENES
from whichroad.messages.routes import Camera
from whichroad.results.events.kinds import EventKind
from whichroad.results.events.signs import KMH_PER_MPS, of_legs
from whichroad.results.events.track import CONTEXT_MS, Track

# The scene that shows each kind, and the speed that it must be under.
_SHOWN_BY = {EventKind.JAM: ("dense_traffic", 40.0), EventKind.TUNNEL: ("tunnel", np.inf)}


def scene_signs(track: Track) -> Iterator[pl.DataFrame]:
    """The legs between two frames that agree, so that one stray frame shows nothing."""
    track = track.only((pl.col("scene") != NO_SCENE) & (pl.col("camera") <= Camera.TRUSTED.value))
    legs, scenes = track.legs, track.fixes["scene"].to_numpy()
    if not len(legs):
        return
    moved_mm, leg_ms = track.leg_sizes()
    is_steady = (scenes[legs] == scenes[legs - 1]) & (leg_ms <= CONTEXT_MS)
    for kind, (scene, most_kmh) in _SHOWN_BY.items():
        shows = (
            is_steady & (scenes[legs] == SCENES.index(scene)) & (KMH_PER_MPS * moved_mm < most_kmh * leg_ms)
        )
        if shows.any():
            yield of_legs(kind, track, legs[shows] - 1, legs[shows], by_camera=1)

"""Reads a vehicle's state of version 1.

Its pending samples, its trip and what was learned of its devices are kept. Its hypotheses are not: the new
state names no map, so they are found again from the samples.
"""

import numpy as np

from whichroad.messages.observations import NO_SCENE
from whichroad.messages.routes import Camera
from whichroad.messages.table import Column
from whichroad.stages.reconciler.emit.records import NO_STRETCH, NO_TRIP
from whichroad.stages.reconciler.hmm.records import Beam
from whichroad.stages.reconciler.model.records import NO_SPEED, OFF_ROAD, SPEED_STEP_MPS, Sample
from whichroad.stages.reconciler.stream.records import Vehicle
from whichroad.stages.reconciler.stream.state import VERSION


def _layout(fields: str) -> np.dtype[np.void]:
    """From `name:type` words. A `V` type is so many bytes that are not needed."""
    return np.dtype([tuple(field.split(":")) for field in fields.split()])


_VEHICLE = _layout(
    "version:u1 due_ms:i8 received_ms:i8 unpublished:u1 map:u8 model:u8 revision:i8 settled_ms:i8 "
    "tried_ms:i8 published_ms:i8 late:V17 gap_count:u1"
)
_GAP, _HYPOTHESIS, _COUNT = np.dtype("V56"), np.dtype("V32"), np.dtype("u8")
_CURSOR = _layout("trip:i8 under_way:u1 place:V28 way:i4")
_SAMPLE = _layout(
    "time_ms:i8 lat:i4 lon:i4 edge:i4 speed:u1 heading:u1 accuracy_m:u1 scene:u1 certainty:u1 highway:i1 "
    "tunnel:i1 view_digest:u1"
)
_BEAM_HEAD = _layout(
    "variance:f4 fixes:f4 interval_s:f4 brief:V36 views:2f4 view_mean:2f4 view_variance:f4 frame:V2 "
    "state:u1 parked:V2 count:u1"
)
_ANCHOR_SCENE, _UNLISTED_EDGE, _NO_SPEED, _SPEED_STEP_MPS, _NO_STRETCH = 255, -3, 255, 0.25, -2
_MAX_SAMPLES, _LAST_TIME_MS, _MAX_LEARNED = 84, 10**13, 1e4


def upgrade_v1(stored: bytes) -> bytes | None:
    """The state in today's layout, or None if it is no sound state of version 1."""
    at = 0

    def take(kind: np.dtype[np.generic], count: int = 1) -> Column:
        nonlocal at
        rows = np.frombuffer(stored, kind, min(int(count), len(stored)), at)
        at += rows.nbytes
        return rows

    try:
        vehicle = take(_VEHICLE)[0]
        take(_GAP, vehicle["gap_count"])
        cursor = take(_CURSOR)[0]
        # The late samples had been published already, and only waited for more of their kind.
        samples, late = take(_SAMPLE, take(_COUNT)[0]), take(_SAMPLE, take(_COUNT)[0])
        heads = []
        for _ in range(3 if len(late) else 2 if len(samples) else 1):
            heads.append(take(_BEAM_HEAD)[0])
            take(_HYPOTHESIS, heads[-1]["count"])
    except ValueError:  # it is cut short
        return None
    if vehicle["version"] != 1 or at != len(stored) or not _is_sound(samples, heads[0]):
        return None
    beam = _beam_head(heads[0])
    parts = _vehicle(vehicle, cursor, samples), np.int64(len(samples)), _samples(samples)
    return b"".join([*(part.tobytes() for part in parts), beam, beam])


def _is_sound(samples: Column, profile: Column) -> bool:
    times = np.concatenate([[-1], samples["time_ms"], [_LAST_TIME_MS]])
    scenes = samples["scene"][int(len(samples) > 0 and samples["scene"][0] == _ANCHOR_SCENE) :]
    learned = np.hstack(
        [profile[name] for name in ("variance", "fixes", "interval_s", "views", "view_variance")]
    )
    return bool(
        len(samples) <= _MAX_SAMPLES
        and (times[1:] > times[:-1]).all()
        and (scenes <= NO_SCENE).all()
        and ((learned >= 0) & (learned < _MAX_LEARNED)).all()
        and (np.abs(profile["view_mean"]) < _MAX_LEARNED).all()
        and profile["variance"] >= 1
        and profile["state"] <= max(Camera)
    )


def _vehicle(old: Column, cursor: Column, samples: Column) -> Column:
    new = np.zeros((), Vehicle.dtype)
    for name in ("due_ms", "received_ms", "model", "revision", "published_ms"):
        new[name] = old[name]
    is_anchored = len(samples) > 0 and samples["scene"][0] == _ANCHOR_SCENE
    new["version"], new["quiet_ticks"], new["tried_ms"] = (
        VERSION,
        not old["unpublished"],
        old["settled_ms"] - 1,
    )
    new["cursor"]["trip"] = cursor["trip"] if cursor["under_way"] or is_anchored else NO_TRIP
    new["cursor"]["is_emitted"], new["cursor"]["rest_ms"] = is_anchored, samples["time_ms"].max(initial=0)
    new["cursor"]["way"] = NO_STRETCH if cursor["way"] == _NO_STRETCH else OFF_ROAD
    return new


def _samples(old: Column) -> Column:
    new = np.zeros(len(old), Sample.dtype)
    for name in (
        "time_ms",
        "lat",
        "lon",
        "heading",
        "accuracy_m",
        "certainty",
        "highway",
        "tunnel",
        "view_digest",
    ):
        new[name] = old[name]
    new["speed"] = np.where(
        old["speed"] == _NO_SPEED, NO_SPEED, old["speed"] * (_SPEED_STEP_MPS / SPEED_STEP_MPS)
    )
    new["scene"], new["is_listed"] = np.minimum(old["scene"], NO_SCENE), old["edge"] != _UNLISTED_EDGE
    return new


def _beam_head(old: Column) -> bytes:
    """A beam with the profile, and no hypothesis."""
    new = np.zeros((), Beam.dtype)
    profile = new["profile"]
    for name in ("variance", "fixes", "interval_s"):
        profile[name] = old[name]
    for name in ("state", "views", "view_mean", "view_variance"):
        profile["camera"][name] = old[name]
    profile["has_moved"] = old["fixes"] > 1
    return new.tobytes()[: Beam.offset("hypotheses")]

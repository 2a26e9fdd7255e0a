"""A vehicle's state as bytes: the parts of the workspace that are in use, one after the other."""

import numpy as np

from whichroad.roads.graph import Records
from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.hmm.window import column_of, last_fix, restart
from whichroad.stages.reconciler.model.profile import reset_profile
from whichroad.stages.reconciler.model.records import (
    ANCHOR,
    ANY_EDGE,
    BEAM,
    CURSOR,
    GAP,
    HYPOTHESIS,
    NEVER,
    NO_FIX,
    NO_STRETCH,
    OFF_ROAD,
    SAMPLE,
    UNLISTED,
    VEHICLE,
    VERSION,
)
from whichroad.stages.reconciler.workspace import WINDOW, WORK


def _offset(kind: np.dtype[np.void], name: str) -> int:
    assert kind.fields is not None
    return int(kind.fields[name][1])


_VEHICLE, _LIVE, _LATE, _LAST_BEAM = (
    _offset(WORK, name) for name in ("vehicle", "live", "late", "last_beam")
)
_COUNT, _CURSOR, _SAMPLES, _ORIGIN = (
    _offset(WINDOW, name) for name in ("count", "cursor", "samples", "origin")
)
_VEHICLE_HEAD, _BEAM_HEAD = _offset(VEHICLE, "gaps"), _offset(BEAM, "hypotheses")
_GAP_BYTES, _SAMPLE_BYTES, _HYPOTHESIS_BYTES, _CURSOR_BYTES = (
    k.itemsize for k in (GAP, SAMPLE, HYPOTHESIS, CURSOR)
)

HEAD = np.dtype([(name, VEHICLE[name]) for name in ("version", "due_ms")])


@kernel
def _copy(raw: Records, offset: int, size: int, stored: Records, at: int, saving: bool) -> int:
    if saving:
        for k in range(size):
            stored[np.uint64(at + k)] = raw[np.uint64(offset + k)]
    else:
        for k in range(size):
            raw[np.uint64(offset + k)] = stored[np.uint64(at + k)]
    return at + size


@kernel
def _transfer(work: Record, raw: Records, stored: Records, at: int, saving: bool) -> int:
    """One list of parts serves both ways, since each part's size is in a part before it. `raw` is `work`."""
    at = _copy(raw, _VEHICLE, _VEHICLE_HEAD, stored, at, saving)
    at = _copy(raw, _VEHICLE + _VEHICLE_HEAD, work["vehicle"]["gap_count"] * _GAP_BYTES, stored, at, saving)
    at = _copy(raw, _LIVE + _CURSOR, _CURSOR_BYTES, stored, at, saving)
    for start, window in ((_LIVE, work["live"]), (_LATE, work["late"])):
        at = _copy(raw, start + _COUNT, 8, stored, at, saving)
        at = _copy(raw, start + _SAMPLES, window["count"] * _SAMPLE_BYTES, stored, at, saving)
    beams = (
        (_LIVE + _ORIGIN, work["live"]["origin"]),
        (_LAST_BEAM, work["last_beam"]),
        (_LATE + _ORIGIN, work["late"]["origin"]),
    )
    for k in range(
        1 if not work["live"]["count"] and not work["late"]["count"] else 2 + (work["late"]["count"] > 0)
    ):
        start, beam = beams[k]
        at = _copy(raw, start, _BEAM_HEAD, stored, at, saving)
        at = _copy(raw, start + _BEAM_HEAD, beam["count"] * _HYPOTHESIS_BYTES, stored, at, saving)
    return at


@kernel
def save(work: Record, raw: Records, state_bytes: Records) -> None:
    """The live window must have its last beam. A vehicle with no version is saved as no bytes: deleted."""
    window, out = work["live"], work["out"]
    fix = last_fix(window, window["count"] - 1)
    work["last_beam"] = column_of(window, fix)["beam"] if fix >= 0 else window["origin"]
    if work["vehicle"]["version"]:
        out["used"]["state_bytes"] = _transfer(work, raw, state_bytes, out["used"]["state_bytes"], True)
    checkpoint = out["checkpoints"][out["used"]["checkpoints"]]
    checkpoint["vehicle"], checkpoint["end"] = work["vehicle_number"], out["used"]["state_bytes"]
    out["used"]["checkpoints"] += 1


@kernel
def load(work: Record, raw: Records, stored: Records, at: int) -> None:
    window = work["live"]
    _transfer(work, raw, stored, at, False)
    restart(work["late"])
    if work["vehicle"]["map"] != work["map"]:
        _change_map(work)
        return
    fix = last_fix(window, window["count"] - 1)
    if fix >= 0:
        column_of(window, fix)["beam"] = work["last_beam"]
    if window["origin"]["count"]:
        column_of(window, 0)["beam"] = window["origin"]
    window["whole"], window["reached"] = min(window["origin"]["count"], 1), window["count"]


@kernel
def _change_map(work: Record) -> None:
    """Edge numbers mean nothing on another map, so what is pending is matched again from its raw fixes."""
    vehicle, cursor = work["vehicle"], work["live"]["cursor"]
    vehicle["map"] = work["map"]
    restart(work["live"])
    cursor["place"]["edge"], cursor["way"] = ANY_EDGE, NO_STRETCH
    for k in range(vehicle["gap_count"]):
        vehicle["gaps"][k]["start"]["edge"] = vehicle["gaps"][k]["end"]["edge"] = ANY_EDGE
    for window in (work["live"], work["late"]):
        for k in range(window["count"]):
            sample = window["samples"][k]
            if sample["edge"] != UNLISTED:
                sample["edge"] = ANY_EDGE if sample["scene"] == ANCHOR else OFF_ROAD


@kernel
def begin(work: Record, received_ms: int) -> None:
    """A vehicle that has no state. Its revisions start above any that it had before its state expired."""
    vehicle, cursor = work["vehicle"], work["live"]["cursor"]
    vehicle["version"], vehicle["map"], vehicle["model"] = VERSION, work["map"], 0
    vehicle["revision"], vehicle["received_ms"], vehicle["due_ms"] = 1000 * received_ms, received_ms, 0
    vehicle["settled_ms"] = vehicle["tried_ms"] = vehicle["published_ms"] = NEVER
    vehicle["examined"], vehicle["gap_count"], vehicle["unpublished"] = 0, 0, False
    vehicle["late_trips"][0] = vehicle["late_trips"][1] = 0
    cursor["trip"], cursor["under_way"], cursor["offset_m"], cursor["way"] = 0, False, 0.0, NO_STRETCH
    place = cursor["place"]
    place["time_ms"], place["lat"], place["lon"], place["edge"] = NEVER, NO_FIX, 0, OFF_ROAD
    for window in (work["live"], work["late"]):
        window["count"] = 0
        restart(window)
    reset_profile(work["live"]["origin"]["profile"], work["weights"])

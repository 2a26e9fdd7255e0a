"""A vehicle's state as bytes: the parts of the workspace that are in use, one after the other.

`_transfer` lists the parts. `checked_state.py` stands between these bytes and storage.
"""

import numpy as np

from whichroad.stages.reconciler.compiled import Rows, kernel
from whichroad.stages.reconciler.emit.output import Output
from whichroad.stages.reconciler.emit.records import NO_STRETCH, NO_TRIP
from whichroad.stages.reconciler.emit.tolls import forget_passage
from whichroad.stages.reconciler.hmm.records import Beam, Window
from whichroad.stages.reconciler.hmm.viterbi import NO_HYPOTHESIS
from whichroad.stages.reconciler.hmm.window import beam_at, column_of, number_column, restart
from whichroad.stages.reconciler.model.receiver import MS_PER_S
from whichroad.stages.reconciler.model.records import OFF_ROAD, Hypothesis, Profile, Sample
from whichroad.stages.reconciler.stream.records import NEVER, Vehicle, Workspace

VERSION = 2

# Offsets in the workspace, and sizes, in bytes.
_VEHICLE, _LAST_BEAM = Workspace.offset("vehicle"), Workspace.offset("last_beam")
_COUNT, _SAMPLES, _ORIGIN = (
    Workspace.offset("window") + Window.offset(name) for name in ("count", "samples", "origin")
)
_SAVED = Workspace.offset("out") + Output.offset("state_bytes")
_COUNT_BYTES, _BEAM_HEAD_BYTES = Window.dtype["count"].itemsize, Beam.offset("hypotheses")
_VEHICLE_BYTES, _PROFILE_BYTES, _SAMPLE_BYTES, _HYPOTHESIS_BYTES = (
    kind.dtype.itemsize for kind in (Vehicle, Profile, Sample, Hypothesis)
)


@kernel
def _copy(raw: Rows, offset: int, size: int, stored: Rows, at: int, saving: bool) -> int:
    """Unsigned indices spare numba its check for negative ones, so the loops become block copies."""
    if saving:
        for k in range(size):
            stored[np.uint64(at + k)] = raw[np.uint64(offset + k)]
    else:
        for k in range(size):
            raw[np.uint64(offset + k)] = stored[np.uint64(at + k)]
    return at + size


@kernel
def _transfer(work: Workspace, raw: Rows, stored: Rows, at: int, saving: bool) -> int:
    """One list of parts serves both ways, since each part's size is in a part before it. `raw` is `work`."""
    at = _copy(raw, _VEHICLE, _VEHICLE_BYTES, stored, at, saving)
    at = _copy(raw, _COUNT, _COUNT_BYTES, stored, at, saving)
    at = _copy(raw, _SAMPLES, work.window.count * _SAMPLE_BYTES, stored, at, saving)
    for start, beam in ((_ORIGIN, work.window.origin), (_LAST_BEAM, work.last_beam)):
        at = _copy(raw, start, _BEAM_HEAD_BYTES, stored, at, saving)
        at = _copy(raw, start + _BEAM_HEAD_BYTES, int(beam.count) * _HYPOTHESIS_BYTES, stored, at, saving)
    return at


@kernel
def save(work: Workspace, raw: Rows) -> None:
    """Adds the state to the output, as no bytes if it is to be deleted. The last beam must be built."""
    used = work.out.used
    work.last_beam = beam_at(work.window, work.window.count - 1)
    if work.vehicle.version:
        used.state_bytes = _transfer(work, raw, raw, _SAVED + used.state_bytes, True) - _SAVED
    work.out.state_ends[used.state_ends] = used.state_bytes
    used.state_ends += 1


@kernel
def load(work: Workspace, raw: Rows, stored: Rows, at: int) -> None:
    """Fills `work.vehicle` and `work.window`, with the first and the last beam of the lattice."""
    window = work.window
    _transfer(work, raw, stored, at, False)
    if work.vehicle.map != work.map:
        _change_map(work)
        return
    for index in range(window.count):
        number_column(window, index)
    if work.last_beam.count:
        column_of(window, window.count - 1).beam = work.last_beam
    if window.origin.count:
        column_of(window, 0).beam = window.origin
    window.built, window.reached = min(window.origin.count, 1), window.count


@kernel
def _change_map(work: Workspace) -> None:
    """Edge numbers mean nothing on another map, so what is pending is matched again from its raw fixes."""
    cursor = work.vehicle.cursor
    work.vehicle.map, cursor.hypothesis, cursor.way = work.map, NO_HYPOTHESIS, min(cursor.way, OFF_ROAD)
    forget_passage(cursor.passage)
    restart(work.window)
    for index in range(work.window.count):
        work.window.samples[index].provisional_edge = OFF_ROAD


@kernel
def begin(work: Workspace, raw: Rows, received_ms: int) -> None:
    """Starts a vehicle that has no state. Its revisions start above any that it had before it lost that."""
    raw[_VEHICLE : _VEHICLE + _VEHICLE_BYTES] = 0
    raw[_ORIGIN : _ORIGIN + _PROFILE_BYTES] = 0
    vehicle, cursor = work.vehicle, work.vehicle.cursor
    vehicle.version, vehicle.map, vehicle.revision = VERSION, work.map, MS_PER_S * received_ms
    vehicle.tried_ms = vehicle.published_ms = NEVER
    cursor.trip, cursor.hypothesis, cursor.way = NO_TRIP, NO_HYPOTHESIS, NO_STRETCH
    forget_passage(cursor.passage)
    work.window.count = 0
    restart(work.window)

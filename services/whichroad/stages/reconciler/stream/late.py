"""Fills a gap in the final route with samples that came late.

They wait in a window of their own between two anchors, the ends of the gap, and replace all between those.
"""

from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.emit.gaps import take_gap
from whichroad.stages.reconciler.emit.spans import emit_trips
from whichroad.stages.reconciler.hmm.window import drop_first, insert, make_anchor, profile_at, restart
from whichroad.stages.reconciler.model.records import HORIZON_MS, LATE_SAMPLES, OFF_ROAD
from whichroad.stages.reconciler.terrain import Terrain, way_of


@kernel
def is_being_filled(window: Record, time_ms: int) -> bool:
    count, samples = window["count"], window["samples"]
    return bool(count > 0 and samples[0]["time_ms"] < time_ms < samples[count - 1]["time_ms"])


@kernel
def admit_late(terrain: Terrain, work: Record, sample: Record) -> tuple[int, bool]:
    """Returns the sample's index in the late window, or -1 if it fits no gap, and whether it is a duplicate."""
    window, vehicle, time_ms = work["late"], work["vehicle"], sample["time_ms"]
    if time_ms < vehicle["settled_ms"] - HORIZON_MS:
        return -1, False
    if window["count"] >= LATE_SAMPLES and is_being_filled(window, time_ms):
        _move_on(terrain, work)
    if not is_being_filled(window, time_ms):
        if not take_gap(work, time_ms):
            return -1, False
        emit_late(terrain, work, window["count"])
        _open(work)
    index, duplicate = insert(window, sample)
    work["late_changed"] |= not duplicate
    return index, duplicate


@kernel
def _open(work: Record) -> None:
    window, gap, trips = work["late"], work["gap"], work["vehicle"]["late_trips"]
    window["count"] = 2
    make_anchor(window["samples"][0], gap["start"])
    make_anchor(window["samples"][1], gap["end"])
    trips[0], trips[1] = gap["trip"], gap["next_trip"]
    window["origin"]["profile"] = work["live"]["origin"]["profile"]
    restart(window)


@kernel
def _move_on(terrain: Terrain, work: Record) -> None:
    """Makes room: a sample with enough after it to be sure of becomes the first anchor."""
    window, cut = work["late"], 2 * LATE_SAMPLES // 3
    work["vehicle"]["late_trips"][0] = emit_late(terrain, work, cut)
    window["origin"]["profile"] = profile_at(window, cut)
    make_anchor(window["samples"][cut], work["verdicts"][cut]["place"])
    drop_first(window, cut)
    restart(window)


@kernel
def emit_late(terrain: Terrain, work: Record, kept: int) -> int:
    """Tells the whole late window, and remembers its gaps up to sample `kept`. Returns that sample's trip."""
    window, cursor = work["late"], work["late"]["cursor"]
    cursor["trip"], cursor["under_way"], cursor["hypothesis"] = work["vehicle"]["late_trips"][0], False, -1
    cursor["way"] = way_of(terrain.edges, max(window["samples"][0]["edge"], OFF_ROAD))
    work["late_changed"] = False
    return emit_trips(terrain, work, window, window["count"], kept, True)

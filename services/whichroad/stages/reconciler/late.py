"""Fills a gap in the final route with samples that came late.

They wait in a lane of their own between two anchors, the ends of the gap, and replace all between those.
"""

from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.gaps import take_gap
from whichroad.stages.reconciler.lane import drop_first, insert, make_anchor, profile_at, restart
from whichroad.stages.reconciler.memory import HORIZON_MS, LATE_SAMPLES, OFF_ROAD
from whichroad.stages.reconciler.spans import tell_trips
from whichroad.stages.reconciler.terrain import Terrain, way_of


@kernel
def is_being_filled(lane: Record, time_ms: int) -> bool:
    count, samples = lane["count"], lane["samples"]
    return bool(count > 0 and samples[0]["time_ms"] < time_ms < samples[count - 1]["time_ms"])


@kernel
def admit_late(terrain: Terrain, work: Record, sample: Record) -> tuple[int, bool]:
    """Returns the sample's index in the late lane, or -1 if it fits no gap, and whether it is a duplicate."""
    lane, vehicle, time_ms = work["late"], work["vehicle"], sample["time_ms"]
    if time_ms < vehicle["settled_ms"] - HORIZON_MS:
        return -1, False
    if lane["count"] >= LATE_SAMPLES and is_being_filled(lane, time_ms):
        _move_on(terrain, work)
    if not is_being_filled(lane, time_ms):
        if not take_gap(work, time_ms):
            return -1, False
        tell_late(terrain, work, lane["count"])
        _open(work)
    index, duplicate = insert(lane, sample)
    work["late_changed"] |= not duplicate
    return index, duplicate


@kernel
def _open(work: Record) -> None:
    lane, gap, trips = work["late"], work["gap"], work["vehicle"]["late_trips"]
    lane["count"] = 2
    make_anchor(lane["samples"][0], gap["start"])
    make_anchor(lane["samples"][1], gap["end"])
    trips[0], trips[1] = gap["trip"], gap["next_trip"]
    lane["origin"]["profile"] = work["live"]["origin"]["profile"]
    restart(lane)


@kernel
def _move_on(terrain: Terrain, work: Record) -> None:
    """Makes room: a sample with enough after it to be sure of becomes the first anchor."""
    lane, cut = work["late"], 2 * LATE_SAMPLES // 3
    work["vehicle"]["late_trips"][0] = tell_late(terrain, work, cut)
    lane["origin"]["profile"] = profile_at(lane, cut)
    make_anchor(lane["samples"][cut], work["verdicts"][cut]["place"])
    drop_first(lane, cut)
    restart(lane)


@kernel
def tell_late(terrain: Terrain, work: Record, kept: int) -> int:
    """Tells the whole late lane, and remembers its gaps up to sample `kept`. Returns that sample's trip."""
    lane, cursor = work["late"], work["late"]["cursor"]
    cursor["trip"], cursor["under_way"], cursor["hypothesis"] = work["vehicle"]["late_trips"][0], False, -1
    cursor["way"] = way_of(terrain.edges, max(lane["samples"][0]["edge"], OFF_ROAD))
    work["late_changed"] = False
    return tell_trips(terrain, work, lane, lane["count"], kept, True)

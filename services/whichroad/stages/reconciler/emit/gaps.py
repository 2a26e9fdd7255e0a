"""The few recent gaps in a vehicle's final route that a late block may still fill."""

from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.hmm.window import column_of, is_anchor
from whichroad.stages.reconciler.model.records import HORIZON_MS, MAX_GAPS, NO_FIX


@kernel
def is_fillable(window: Record, index: int) -> bool:
    """Whether samples may be missing between sample `index` and the one before it, in one trip."""
    before, after = window["samples"][index - 1], window["samples"][index]
    if before["lat"] == NO_FIX or after["lat"] == NO_FIX or after["time_ms"] - before["time_ms"] < 2:
        return False
    return bool(
        column_of(window, index)["is_gap"] or is_anchor(window, index) or is_anchor(window, index - 1)
    )


@kernel
def remember_gap(vehicle: Record, start: Record, end: Record, trip: int, next_trip: int) -> None:
    """With no room left, the gap that could hold the least gives way."""
    gaps, at = vehicle["gaps"], vehicle["gap_count"] + 0
    horizon_ms = vehicle["settled_ms"] - HORIZON_MS
    if at == MAX_GAPS:
        at = 0
        for k in range(MAX_GAPS):
            if _room_ms(gaps[k]["start"], gaps[k]["end"], horizon_ms) < _room_ms(
                gaps[at]["start"], gaps[at]["end"], horizon_ms
            ):
                at = k
        if _room_ms(start, end, horizon_ms) < _room_ms(gaps[at]["start"], gaps[at]["end"], horizon_ms):
            return
    else:
        vehicle["gap_count"] += 1
    gap = gaps[at]
    gap["start"], gap["end"] = start, end
    gap["trip"], gap["next_trip"] = trip, next_trip


@kernel
def _room_ms(start: Record, end: Record, horizon_ms: int) -> int:
    return int(end["time_ms"] - max(start["time_ms"], horizon_ms))


@kernel
def take_gap(work: Record, time_ms: int) -> bool:
    """Moves the gap that holds a time, if there is one, from the vehicle's list to `work.gap`."""
    vehicle = work["vehicle"]
    gaps = vehicle["gaps"]
    for k in range(vehicle["gap_count"]):
        if gaps[k]["start"]["time_ms"] < time_ms < gaps[k]["end"]["time_ms"]:
            work["gap"] = gaps[k]
            vehicle["gap_count"] -= 1
            gaps[k] = gaps[vehicle["gap_count"]]
            return True
    return False

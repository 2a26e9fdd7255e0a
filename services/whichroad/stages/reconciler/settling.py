"""When the live lane's samples become final.

Every choice here looks only at samples in time order that have left the window of disorder. So neither the
size of the batches nor the order of arrival within that window can change a final route.
"""

from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.decoding import WITH_CAMERA
from whichroad.stages.reconciler.lane import (
    TRIP_GAP_MS,
    column_of,
    drop_first,
    forget_from,
    insert,
    is_anchor,
    last_fix,
    make_anchor,
    profile_at,
    restart,
    starts_trip,
)
from whichroad.stages.reconciler.memory import HORIZON_MS, NO_FIX, REORDER_SAMPLES, UNLISTED, WINDOW_SAMPLES
from whichroad.stages.reconciler.profile import reset_profile
from whichroad.stages.reconciler.spans import tell, tell_trips, work_out
from whichroad.stages.reconciler.terrain import Terrain

REORDER_MS = 60_000
SETTLE_EVERY_MS = 120_000
LONGEST_WAIT_MS = 600_000

_LEAST_LOOKAHEAD_MS = 20_000
_SECURE_NATS = 6.0


@kernel
def admit(work: Record, sample: Record) -> tuple[int, bool]:
    """Puts a sample into the live lane. Returns its index, and whether it is a duplicate."""
    lane, vehicle = work["live"], work["vehicle"]
    cursor = lane["cursor"]
    resumes = (
        cursor["place"]["lat"] != NO_FIX and sample["time_ms"] - cursor["place"]["time_ms"] <= TRIP_GAP_MS
    )
    if resumes and not cursor["under_way"] and not (lane["count"] and is_anchor(lane, 0)):
        make_anchor(work["anchor"], cursor["place"])  # the gap that ended the last trip was only a late block
        insert(lane, work["anchor"])
        vehicle["examined"] = 0
    index, duplicate = insert(lane, sample)
    if not index:
        _age_profile(work)
    vehicle["examined"] = min(vehicle["examined"], index)
    return index, duplicate


@kernel
def _age_profile(work: Record) -> None:
    """State expires after the horizon, and a route must not depend on whether it did."""
    lane = work["live"]
    if lane["count"] and lane["samples"][0]["time_ms"] - work["vehicle"]["settled_ms"] > HORIZON_MS:
        reset_profile(lane["origin"]["profile"], work["weights"])


@kernel
def settle(terrain: Terrain, work: Record) -> None:
    lane, vehicle = work["live"], work["vehicle"]
    while _is_mature(lane, vehicle["examined"]):
        index, samples = vehicle["examined"] + 0, lane["samples"]
        vehicle["examined"] += 1
        if index and starts_trip(lane, 0, index):
            close_trips(terrain, work, index)
        elif (
            index + 1 >= WINDOW_SAMPLES
            or samples[index]["time_ms"] - max(vehicle["tried_ms"], samples[0]["time_ms"]) >= SETTLE_EVERY_MS
        ):
            vehicle["tried_ms"] = samples[index]["time_ms"]
            _try_cut(terrain, work, index)


@kernel
def _is_mature(lane: Record, index: int) -> bool:
    """The clock is the last sample but one, so that a single time in the future moves nothing."""
    count, samples = lane["count"], lane["samples"]
    if index >= count - 2:
        return False
    return bool(
        count - index > REORDER_SAMPLES + 1
        or samples[count - 2]["time_ms"] - samples[index]["time_ms"] > REORDER_MS
    )


@kernel
def close_trips(terrain: Terrain, work: Record, stop: int) -> None:
    """Makes the first `stop` samples final, as whole trips."""
    lane, vehicle = work["live"], work["vehicle"]
    if not stop:
        return
    vehicle["settled_ms"] = lane["samples"][stop - 1]["time_ms"] + 1
    tell_trips(terrain, work, lane, stop, stop, True)
    lane["origin"]["profile"] = profile_at(lane, stop - 1)
    drop_first(lane, stop)
    restart(lane)
    vehicle["examined"] = 0
    _age_profile(work)


@kernel
def _try_cut(terrain: Terrain, work: Record, last: int) -> None:
    lane, vehicle = work["live"], work["vehicle"]
    full = last + 1 >= WINDOW_SAMPLES
    work_out(terrain, work, lane, 0, last, False)
    overdue = (
        lane["samples"][last]["time_ms"] - lane["samples"][0]["time_ms"] >= LONGEST_WAIT_MS - SETTLE_EVERY_MS
    )
    cut = last if last_fix(lane, last) < 0 else _choose_cut(work, last, full or overdue)
    if not cut:
        if full:
            _thin_views(work, last)
        return
    vehicle["settled_ms"] = lane["samples"][cut]["time_ms"]
    tell(terrain, work, lane, 0, cut, cut, False, True)
    if lane["samples"][cut]["lat"] != NO_FIX:
        lane["origin"] = column_of(lane, cut)["beam"]
        lane["cursor"]["hypothesis"] = work["verdicts"][cut]["chosen"][WITH_CAMERA]
    drop_first(lane, cut)
    vehicle["examined"] -= cut
    if vehicle["published_ms"] > vehicle["settled_ms"]:
        publish_tail(terrain, work, vehicle["published_ms"])  # since the cut went through what was published


@kernel
def _choose_cut(work: Record, last: int, must: bool) -> int:
    """The last fix that later ones are unlikely to move or, if one must do, the surest early one; or 0."""
    samples, verdicts = work["live"]["samples"], work["verdicts"]
    end_ms, surest = samples[work["last_placed"]]["time_ms"], 0
    for index in range(work["last_placed"] - 1, 0, -1):
        if not verdicts[index]["placed"]:
            continue
        if (
            verdicts[index]["margin"] >= _SECURE_NATS
            and end_ms - samples[index]["time_ms"] >= _LEAST_LOOKAHEAD_MS
        ):
            return index
        if (
            not surest
            or 3 * surest > last
            or (6 * index >= last and verdicts[index]["margin"] > verdicts[surest]["margin"])
        ):
            surest = index
    return (surest or work["last_placed"]) if must else 0


@kernel
def _thin_views(work: Record, last: int) -> None:
    """Makes room during a long time with views and no fix, by setting every second view aside."""
    lane, out, kept = work["live"], work["out"], 1
    for index in range(1, lane["count"]):
        sample = lane["samples"][index]
        if index > last or index % 2 == 0:
            lane["samples"][kept] = sample
            kept += 1
        elif sample["edge"] != UNLISTED:
            dropped = out["dropped_views"][out["used"]["dropped_views"]]
            dropped["vehicle"], dropped["time_ms"] = work["vehicle_number"], sample["time_ms"]
            out["used"]["dropped_views"] += 1
    work["vehicle"]["examined"] -= lane["count"] - kept
    lane["count"] = kept
    forget_from(lane, 1)


@kernel
def publish_tail(terrain: Terrain, work: Record, until_ms: int) -> None:
    """Tells the samples before a time as they stand, and changes nothing that a final route depends on."""
    lane, stop = work["live"], 0
    while stop < lane["count"] and lane["samples"][stop]["time_ms"] < until_ms:
        stop += 1
    if stop:
        work["kept_cursor"] = lane["cursor"]
        tell_trips(terrain, work, lane, stop, -1, False)
        lane["cursor"] = work["kept_cursor"]
        work["vehicle"]["published_ms"] = lane["samples"][stop - 1]["time_ms"] + 1

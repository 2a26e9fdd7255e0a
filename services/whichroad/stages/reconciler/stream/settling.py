"""When the live window's samples become final.

Every choice here looks only at samples in time order that have left the window of disorder. So neither the
size of the batches nor the order of arrival within that window can change a final route.
"""

from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.emit.spans import emit, emit_trips, work_out
from whichroad.stages.reconciler.hmm.viterbi import WITH_CAMERA
from whichroad.stages.reconciler.hmm.window import (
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
from whichroad.stages.reconciler.model.profile import reset_profile
from whichroad.stages.reconciler.model.records import (
    HORIZON_MS,
    NO_FIX,
    REORDER_SAMPLES,
    UNLISTED,
    WINDOW_SAMPLES,
)
from whichroad.stages.reconciler.terrain import Terrain

REORDER_MS = 60_000
SETTLE_EVERY_MS = 120_000
LONGEST_WAIT_MS = 600_000

_LEAST_LOOKAHEAD_MS = 20_000
_SECURE_NATS = 6.0


@kernel
def admit(work: Record, sample: Record) -> tuple[int, bool]:
    """Puts a sample into the live window. Returns its index, and whether it is a duplicate."""
    window, vehicle = work["live"], work["vehicle"]
    cursor = window["cursor"]
    resumes = (
        cursor["place"]["lat"] != NO_FIX and sample["time_ms"] - cursor["place"]["time_ms"] <= TRIP_GAP_MS
    )
    if resumes and not cursor["under_way"] and not (window["count"] and is_anchor(window, 0)):
        make_anchor(work["anchor"], cursor["place"])  # the gap that ended the last trip was only a late block
        insert(window, work["anchor"])
        vehicle["examined"] = 0
    index, duplicate = insert(window, sample)
    if not index:
        _age_profile(work)
    vehicle["examined"] = min(vehicle["examined"], index)
    return index, duplicate


@kernel
def _age_profile(work: Record) -> None:
    """State expires after the horizon, and a route must not depend on whether it did."""
    window = work["live"]
    if window["count"] and window["samples"][0]["time_ms"] - work["vehicle"]["settled_ms"] > HORIZON_MS:
        reset_profile(window["origin"]["profile"], work["weights"])


@kernel
def settle(terrain: Terrain, work: Record) -> None:
    window, vehicle = work["live"], work["vehicle"]
    while _is_mature(window, vehicle["examined"]):
        index, samples = vehicle["examined"] + 0, window["samples"]
        vehicle["examined"] += 1
        if index and starts_trip(window, 0, index):
            close_trips(terrain, work, index)
        elif (
            index + 1 >= WINDOW_SAMPLES
            or samples[index]["time_ms"] - max(vehicle["tried_ms"], samples[0]["time_ms"]) >= SETTLE_EVERY_MS
        ):
            vehicle["tried_ms"] = samples[index]["time_ms"]
            _try_cut(terrain, work, index)


@kernel
def _is_mature(window: Record, index: int) -> bool:
    """The clock is the last sample but one, so that a single time in the future moves nothing."""
    count, samples = window["count"], window["samples"]
    if index >= count - 2:
        return False
    return bool(
        count - index > REORDER_SAMPLES + 1
        or samples[count - 2]["time_ms"] - samples[index]["time_ms"] > REORDER_MS
    )


@kernel
def close_trips(terrain: Terrain, work: Record, stop: int) -> None:
    """Makes the first `stop` samples final, as whole trips."""
    window, vehicle = work["live"], work["vehicle"]
    if not stop:
        return
    vehicle["settled_ms"] = window["samples"][stop - 1]["time_ms"] + 1
    emit_trips(terrain, work, window, stop, stop, True)
    window["origin"]["profile"] = profile_at(window, stop - 1)
    drop_first(window, stop)
    restart(window)
    vehicle["examined"] = 0
    _age_profile(work)


@kernel
def _try_cut(terrain: Terrain, work: Record, last: int) -> None:
    window, vehicle = work["live"], work["vehicle"]
    full = last + 1 >= WINDOW_SAMPLES
    work_out(terrain, work, window, 0, last, False)
    overdue = (
        window["samples"][last]["time_ms"] - window["samples"][0]["time_ms"]
        >= LONGEST_WAIT_MS - SETTLE_EVERY_MS
    )
    cut = last if last_fix(window, last) < 0 else _choose_cut(work, last, full or overdue)
    if not cut:
        if full:
            _thin_views(work, last)
        return
    vehicle["settled_ms"] = window["samples"][cut]["time_ms"]
    emit(terrain, work, window, 0, cut, cut, False, True)
    if window["samples"][cut]["lat"] != NO_FIX:
        window["origin"] = column_of(window, cut)["beam"]
        window["cursor"]["hypothesis"] = work["verdicts"][cut]["chosen"][WITH_CAMERA]
    drop_first(window, cut)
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
    window, out, kept = work["live"], work["out"], 1
    for index in range(1, window["count"]):
        sample = window["samples"][index]
        if index > last or index % 2 == 0:
            window["samples"][kept] = sample
            kept += 1
        elif sample["edge"] != UNLISTED:
            dropped = out["dropped_views"][out["used"]["dropped_views"]]
            dropped["vehicle"], dropped["time_ms"] = work["vehicle_number"], sample["time_ms"]
            out["used"]["dropped_views"] += 1
    work["vehicle"]["examined"] -= window["count"] - kept
    window["count"] = kept
    forget_from(window, 1)


@kernel
def publish_tail(terrain: Terrain, work: Record, until_ms: int) -> None:
    """Tells the samples before a time as they stand, and changes nothing that a final route depends on."""
    window, stop = work["live"], 0
    while stop < window["count"] and window["samples"][stop]["time_ms"] < until_ms:
        stop += 1
    if stop:
        work["kept_cursor"] = window["cursor"]
        emit_trips(terrain, work, window, stop, -1, False)
        window["cursor"] = work["kept_cursor"]
        work["vehicle"]["published_ms"] = window["samples"][stop - 1]["time_ms"] + 1

"""The kernel's entry point: each vehicle's events in turn, between loading its state and saving it."""

import math

from whichroad.messages.observations import Kind
from whichroad.messages.routes import Status
from whichroad.messages.times import ROLLOVER_MS
from whichroad.roads.graph import Records
from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.emit.output import USABLE, is_filling_up
from whichroad.stages.reconciler.emit.spans import status_of
from whichroad.stages.reconciler.hmm.lattice import extend
from whichroad.stages.reconciler.hmm.viterbi import provisional_p_motorway
from whichroad.stages.reconciler.hmm.window import TRIP_GAP_MS, column_of, last_fix, profile_at
from whichroad.stages.reconciler.model.records import HORIZON_MS, NEVER, NO_FIX, OFF_ROAD, UNLISTED
from whichroad.stages.reconciler.stream.late import admit_late, emit_late, is_being_filled
from whichroad.stages.reconciler.stream.settling import admit, close_trips, publish_tail, settle
from whichroad.stages.reconciler.stream.state import begin, load, save
from whichroad.stages.reconciler.terrain import Terrain, position

_USUAL_INTERVAL_S = 12.0  # a vehicle that reports less often must be silent for longer to count as quiet
_MOST_QUIET_FACTOR = 6.0


def drive_vehicles(
    terrain: Terrain,
    works: Records,
    raw: Records,
    state_bytes: Records,
    events: Records,
    answers: Records,
    stored: Records,
    starts: Records,
    at: int,
) -> int:
    """Returns the first event not handled: the output must be emptied before the call that goes on from it.

    Events are grouped by vehicle. Vehicle v's state is `stored[starts[v]:starts[v + 1]]`.
    `raw` is `works` as bytes, and `state_bytes` is that table of its output.
    """
    work = works[0]
    while at < len(events) and not is_filling_up(work["out"]):
        event, number = events[at], events[at]["vehicle"]
        if not at or events[at - 1]["vehicle"] != number:
            work["vehicle_number"] = number
            if starts[number] < starts[number + 1]:
                load(work, raw, stored, starts[number])
            else:
                begin(work, event["received_ms"])
        _handle(terrain, work, event, answers[at])
        at += 1
        if at == len(events) or events[at]["vehicle"] != number:
            if work["late_changed"]:
                emit_late(terrain, work, -1)
            extend(terrain, work, work["live"], work["live"]["count"], False)
            save(work, raw, state_bytes)
    return at


@kernel
def _handle(terrain: Terrain, work: Record, event: Record, answer: Record) -> None:
    vehicle, window, kind = work["vehicle"], work["live"], event["kind"]
    answer["status"], answer["edge"], answer["p_motorway"] = Status.NO_FIX.value, OFF_ROAD, math.nan
    if kind == Kind.TICK:
        _tick(terrain, work, event["received_ms"])
        return
    vehicle["received_ms"], vehicle["unpublished"] = event["received_ms"], True
    if event["model"]:
        vehicle["model"] = event["model"]
    if kind == Kind.END and not is_being_filled(work["late"], event["sample"]["time_ms"]):
        close_trips(terrain, work, window["count"])
        window["cursor"]["place"]["lat"] = NO_FIX
    elif kind == Kind.SAMPLE:
        if event["status"] == USABLE or event["sample"]["edge"] == UNLISTED:
            _take_sample(terrain, work, event, answer)
        if event["status"] != USABLE:
            answer["status"], answer["edge"], answer["p_motorway"] = event["status"], OFF_ROAD, math.nan
    factor = min(max(window["origin"]["profile"]["interval_s"] / _USUAL_INTERVAL_S, 1.0), _MOST_QUIET_FACTOR)
    vehicle["due_ms"] = event["received_ms"] + int(factor * work["quiet_ms"])


@kernel
def _tick(terrain: Terrain, work: Record, now_ms: int) -> None:
    """The horizon counts from the tick that found the vehicle quiet, so a backlog expires nothing."""
    vehicle = work["vehicle"]
    if now_ms < vehicle["due_ms"]:
        return
    if vehicle["unpublished"]:
        publish_tail(terrain, work, -NEVER)
        vehicle["unpublished"], vehicle["due_ms"] = False, now_ms + HORIZON_MS
    else:
        close_trips(terrain, work, work["live"]["count"])
        vehicle["version"] = 0


@kernel
def _take_sample(terrain: Terrain, work: Record, event: Record, answer: Record) -> None:
    sample, window = event["sample"], work["live"]
    latest_ms = (
        window["samples"][window["count"] - 1]["time_ms"]
        if window["count"]
        else work["vehicle"]["settled_ms"]
    )
    for clock_ms in (latest_ms, event["received_ms"]):
        if abs(sample["time_ms"] + ROLLOVER_MS - clock_ms) < HORIZON_MS:
            sample["time_ms"] += ROLLOVER_MS
            answer["rolled_over"] = True
    is_late = sample["time_ms"] < work["vehicle"]["settled_ms"]
    index, duplicate = admit_late(terrain, work, sample) if is_late else admit(work, sample)
    if index < 0:
        answer["status"] = Status.TOO_LATE.value
    elif duplicate:
        answer["status"] = Status.DUPLICATE.value
    else:
        _answer(terrain, work, work["late"] if is_late else window, index, answer)
    settle(terrain, work)


@kernel
def _answer(terrain: Terrain, work: Record, window: Record, index: int, answer: Record) -> None:
    """A view with no fix gets the last fix's road."""
    sample, fix = window["samples"][index], last_fix(window, index)
    if index + 1 < window["reached"]:
        extend(terrain, work, window, index + 1, True)
    extend(terrain, work, window, index + 1, False)
    answer["camera"] = profile_at(window, index)["camera"]
    if fix < 0 or sample["time_ms"] - window["samples"][fix]["time_ms"] > TRIP_GAP_MS:
        return
    beam = column_of(window, fix)["beam"]
    best = beam["hypotheses"][0]
    answer["edge"], answer["p_motorway"] = (
        best["edge"],
        provisional_p_motorway(terrain.edges, work["weights"], beam),
    )
    if best["edge"] != OFF_ROAD:
        answer["lat"], answer["lon"] = position(terrain.edges, terrain.points, best["edge"], best["offset_m"])
    if fix == index:
        answer["status"] = (
            Status.JUMP.value if best["held_s"] else status_of(terrain.extent, sample, best["edge"])
        )
    if sample["edge"] != UNLISTED:
        sample["edge"] = best["edge"]

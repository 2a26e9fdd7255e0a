"""The kernel's entry point: each vehicle's events in turn, between loading its state and saving it."""

import math

from whichroad.messages.observations import Kind
from whichroad.messages.routes import Status
from whichroad.messages.steps import FASTEST_MPS
from whichroad.messages.times import DAY_MS, ROLLOVER_MS, is_rolled_over
from whichroad.stages.reconciler.compiled import Rows, kernel
from whichroad.stages.reconciler.emit.fixes import near_m, status_of
from whichroad.stages.reconciler.emit.output import Answer, is_filling_up
from whichroad.stages.reconciler.emit.path import position_of
from whichroad.stages.reconciler.hmm.viterbi import provisional_p_motorway
from whichroad.stages.reconciler.hmm.window import beam_at, insert, is_duplicate
from whichroad.stages.reconciler.model.outliers import MEMORY_S
from whichroad.stages.reconciler.model.receiver import MS_PER_S
from whichroad.stages.reconciler.model.records import NO_FIX, OFF_ROAD
from whichroad.stages.reconciler.model.transition import LONG_SILENCE_S
from whichroad.stages.reconciler.stream.records import NEVER, USABLE, Event, Workspace
from whichroad.stages.reconciler.stream.settling import build, close_route, publish_tail, settle
from whichroad.stages.reconciler.stream.state import begin, load, save
from whichroad.stages.reconciler.terrain import Terrain, is_within

kernel(is_rolled_over)

_USUAL_INTERVAL_S = 12.0  # a vehicle that reports less often must be silent for longer to count as quiet
_MOST_QUIET_FACTOR = 6.0


def drive_vehicles(
    terrain: Terrain,
    works: list[Workspace],
    raw: Rows,
    events: list[Event],
    answers: list[Answer],
    stored: Rows,
    starts: Rows,
    at: int,
) -> int:
    """Handles events from `at` on, and returns the first that it did not: the output must be emptied first.

    Events are grouped by vehicle. Vehicle v's state is `stored[starts[v]:starts[v + 1]]`, and has been
    checked. `works` holds the one workspace, and `raw` is the same memory as bytes.
    """
    work = works[0]
    while at < len(events) and not is_filling_up(work.out):
        event, number = events[at], events[at].vehicle
        if not at or events[at - 1].vehicle != number:
            work.heading.vehicle = number
            if starts[number] == starts[number + 1]:
                begin(work, raw, event.received_ms)
            elif at or not work.is_loaded:
                load(work, raw, stored, starts[number])
        _handle(terrain, work, event, answers[at])
        at += 1
        if at == len(events) or events[at].vehicle != number:
            build(terrain, work, work.window.count, False)
            save(work, raw)
    return at


@kernel
def _handle(terrain: Terrain, work: Workspace, event: Event, answer: Answer) -> None:
    vehicle, window, sample = work.vehicle, work.window, event.sample
    answer.status, answer.edge, answer.p_motorway = Status.NO_FIX.value, OFF_ROAD, math.nan
    if event.kind == Kind.TICK:
        _tick(terrain, work, event.received_ms)
        return
    vehicle.received_ms, vehicle.quiet_ticks = event.received_ms, 0
    if event.model:
        vehicle.model = event.model
    latest_ms = window.samples[window.count - 1].time_ms if window.count else NEVER
    if sample.time_ms and is_rolled_over(sample.time_ms, latest_ms):
        sample.time_ms += ROLLOVER_MS
        answer.rolled_over = True

    if event.kind == Kind.END:
        if 0 < sample.time_ms < latest_ms:  # a repeat, which must not split the trip that is under way
            answer.status = Status.TOO_LATE.value
        else:
            close_route(terrain, work)
            vehicle.cursor.has_ended = window.count > 0
    elif event.kind == Kind.SAMPLE:
        if event.status == USABLE or not sample.is_listed:
            _take_sample(terrain, work, event, answer)
        if event.status != USABLE:
            answer.status, answer.edge, answer.p_motorway = event.status, OFF_ROAD, math.nan
    factor = min(max(window.origin.profile.interval_s / _USUAL_INTERVAL_S, 1.0), _MOST_QUIET_FACTOR)
    vehicle.due_ms = event.received_ms + int(factor * work.quiet_ms)


@kernel
def _tick(terrain: Terrain, work: Workspace, now_ms: int) -> None:
    """A quiet vehicle's tail is published. A day later its route is made final, and a year later forgotten.

    Each wait counts from the tick before, so a backlog expires nothing.
    """
    vehicle = work.vehicle
    if now_ms < vehicle.due_ms:
        return
    vehicle.quiet_ticks += 1
    if vehicle.quiet_ticks == 1:
        publish_tail(terrain, work, -NEVER)
        vehicle.due_ms = now_ms + DAY_MS
    elif vehicle.quiet_ticks == 2:
        close_route(terrain, work)
        vehicle.due_ms = now_ms + MS_PER_S * MEMORY_S
    else:
        vehicle.version = 0


@kernel
def _take_sample(terrain: Terrain, work: Workspace, event: Event, answer: Answer) -> None:
    sample, window, vehicle = event.sample, work.window, work.vehicle
    if is_duplicate(window, sample):
        answer.status = Status.DUPLICATE.value
    elif sample.time_ms <= vehicle.tried_ms:
        answer.status = Status.TOO_LATE.value
    else:
        index, has_spare_fix = insert(window, sample)
        vehicle.examined = min(vehicle.examined, index)
        build(terrain, work, index + 1, False)
        _answer(terrain, work, index, answer)
        if has_spare_fix:
            answer.status = Status.DUPLICATE.value
        settle(terrain, work, False)


@kernel
def _answer(terrain: Terrain, work: Workspace, index: int, answer: Answer) -> None:
    """Gives a sample the best hypothesis of the last fix that was weighed, which may be its own."""
    sample, beam = work.window.samples[index], beam_at(work.window, index)
    last, best = beam.profile.fix, beam.hypotheses[0]
    answer.camera = beam.profile.camera.state
    if sample.lat != NO_FIX:
        answer.status = Status.JUMP.value
    if not beam.count or sample.time_ms - last.time_ms > MS_PER_S * LONG_SILENCE_S:
        return
    answer.edge = sample.provisional_edge = best.edge
    answer.p_motorway = provisional_p_motorway(terrain.edges, beam, work.weights)
    answer.lat, answer.lon = position_of(terrain, best)
    # A fix that was passed over may lie a stride further on than the hypothesis.
    reach_m = near_m(best.variance) + (0.0 if sample.is_weighed else FASTEST_MPS * work.weights.stride_s)
    if (
        sample.lat != NO_FIX
        and not best.held_s
        and is_within(sample.lat, sample.lon, answer.lat, answer.lon, reach_m)
    ):
        answer.status = status_of(terrain.extent, sample, best.edge)

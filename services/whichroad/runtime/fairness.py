"""Vehicles take turns in the reconciler, so that a costly track delays only the vehicle that sent it.

A fix takes microseconds to match, or milliseconds, and nothing tells which beforehand. So a vehicle with
many rows in a batch is matched a slice at a time, and the slices for which the turn has no time left are
queued in the partition's state. They are committed with the rest of the step, so a crash loses none. Each
vehicle keeps its order, and a stage's result does not depend on batch size, so no route changes.
"""

import time
from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import pairwise

import msgspec
import numpy as np

from whichroad.messages import wire
from whichroad.messages.effort import SLICE_EFFORT, cuts, effort
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.routes import Routes
from whichroad.messages.stage import Reject, Stage, State, Step
from whichroad.messages.times import ROLLOVER_MS
from whichroad.runtime.bus import QUEUE_START, Delivery
from whichroad.runtime.recent import Recent

TURN_CPU_S = 0.15  # after which no further slice is begun
MAX_QUEUED_BYTES = 32 * 2**20  # in a partition. Past it, a turn matches as many rows as it took in

# A slice's key is the prefix, the start of its delivery, its number there, and its vehicle. So keys sort in
# order of arrival, and none is a vehicle's name.
_SLICE_PREFIX = "\0slice "
_decode_records = msgspec.msgpack.Decoder(list[bytes]).decode
_NO_STEP = Step(Routes())


def slices(rows: Observations, late_before_ms: int | None = None) -> list[Observations]:
    """In order, each of bounded effort. A piece of a repair is such a slice already, so it goes alone.

    Late rows take no effort, since the reconciler only turns them away. It may mend a week rollover, though.
    """
    efforts = effort(rows)
    if late_before_ms:
        efforts[(late_before_ms - ROLLOVER_MS // 2 < rows.time_ms) & (rows.time_ms < late_before_ms)] = 0
    repairs = np.flatnonzero(rows.kind == Kind.REPAIR).tolist()
    edges = sorted({0, *cuts(efforts), *repairs, *(row + 1 for row in repairs), len(rows)})
    return [rows[first:end] for first, end in pairwise(edges)]


@dataclass
class Steps:
    """Several calls of the reconciler, each on the state that the last one left, joined as one step."""

    stage: Stage[Observations, Routes]
    state: dict[str, bytes] = field(default_factory=dict)
    _steps: list[Step[Routes]] = field(default_factory=list)

    def take(self, rows: Observations) -> Step[Routes]:
        if not len(rows):
            return _NO_STEP
        self._steps.append(step := self.stage(rows, self.state))
        step.apply_to(self.state)
        return step

    def joined(self) -> Step[Routes]:
        changes = {key: value for step in self._steps for key, value in step.state.items()}
        rejects: list[Reject] = [reject for step in self._steps for reject in step.rejects]
        return Step(Routes.concat([step.output for step in self._steps]), changes, rejects)


class _Queues:
    """Each vehicle's slices, oldest first: those in the state, and then those of this delivery."""

    def __init__(self, state: State, start: int) -> None:
        self.keys: dict[str, deque[str]] = defaultdict(deque)
        self._state, self._start = state, start
        self._fresh: dict[str, Observations] = {}
        self._done: list[str] = []
        stored = sorted(key for key in state if key.startswith(_SLICE_PREFIX))
        self.stored_bytes = sum(len(state[key]) for key in stored)
        for key in stored:
            self.keys[key.split(" ", 3)[3]].append(key)

    def add(self, vehicle: str, rows: Observations, late_before_ms: int | None) -> None:
        for number, piece in enumerate(slices(rows, late_before_ms)):
            key = f"{_SLICE_PREFIX}{self._start:020} {number:06} {vehicle}"
            self._fresh[key] = piece
            self.keys[vehicle].append(key)

    def pop(self, vehicle: str) -> Observations:
        key = self.keys[vehicle].popleft()
        if not self.keys[vehicle]:
            del self.keys[vehicle]
        if key in self._fresh:
            return self._fresh.pop(key)
        self._done.append(key)
        return wire.OBSERVATIONS.decode(_decode_records(self._state[key]))[0]

    def changes(self) -> dict[str, bytes | None]:
        changes: dict[str, bytes | None] = dict.fromkeys(self._done)
        for key, rows in self._fresh.items():
            changes[key] = msgspec.msgpack.encode(wire.OBSERVATIONS.encode(rows)[1])
        if self.keys:
            changes[QUEUE_START] = b"%d" % min(int(keys[0].split(" ")[1]) for keys in self.keys.values())
        elif QUEUE_START in self._state:
            changes[QUEUE_START] = None
        return changes


class TakingTurns:
    """Runs the reconciler on a delivery. It reads a clock, but only to choose which vehicle goes next."""

    def __init__(self, stage: Stage[Observations, Routes]) -> None:
        self._stage = stage
        self._spent_s: dict[int, dict[str, float]] = {}  # by partition, on each vehicle that is queued
        self._rested_s = 0.0  # until then, queued vehicles give way to any other
        self._final_ms = Recent[int]()  # where each vehicle's last final span ended

    def __call__(self, delivery: Delivery[Observations]) -> Step[Routes]:
        step = self._catch_up(delivery) if delivery.is_answered else self._turn(delivery)
        spans = step.output.spans
        self._final_ms.update(
            zip(spans.vehicle[spans.final], spans.end_ms[spans.final].tolist(), strict=True)
        )
        for vehicle in delivery.batch.vehicle[delivery.batch.kind == Kind.ERASE]:
            self._final_ms.pop(vehicle, None)
        return step

    def _catch_up(self, delivery: Delivery[Observations]) -> Step[Routes]:
        """These rows gave no span at first. Another map or release may give one, and that is news."""
        step, nothing = self._stage(delivery.batch, delivery.state), _NO_STEP.output
        spans = replace(
            step.output,
            observations=nothing.observations,
            answers=nothing.answers,
            set_aside=nothing.set_aside,
        )
        return Step(spans, step.state, step.rejects)

    def _turn(self, delivery: Delivery[Observations]) -> Step[Routes]:
        batch, state = delivery.batch, delivery.state
        is_tick = batch.kind == Kind.TICK
        efforts: dict[str, float] = defaultdict(float)
        for vehicle, its in zip(
            batch.vehicle[~is_tick].tolist(), effort(batch)[~is_tick].tolist(), strict=True
        ):
            efforts[vehicle] += its
        heavy = {vehicle for vehicle, total in efforts.items() if total > SLICE_EFFORT}
        heavy.update(batch.vehicle[batch.kind == Kind.REPAIR].tolist())
        if not heavy and QUEUE_START not in state:
            return self._stage(batch, state)

        queues = _Queues(state, delivery.start)
        waited = set(queues.keys)
        steps = Steps(self._stage, {key: value for key, value in state.items() if not key.startswith("\0")})
        is_sliced = np.zeros(len(batch), bool)
        for vehicle, rows in _rows_of(heavy | waited, batch).items():
            is_sliced[rows] = True
            queues.add(
                vehicle, _after_erasure(batch[np.array(rows)], queues, steps), self._final_ms.get(vehicle)
            )
        light = steps.take(batch[~(is_sliced | is_tick)])

        is_full = queues.stored_bytes > MAX_QUEUED_BYTES
        gives_way = not is_full and efforts.keys() - waited and time.monotonic() < self._rested_s
        self._work(delivery.partition, queues, steps, waited if gives_way else (), len(batch) * is_full)
        for vehicle in queues.keys:  # a tick must not find it quiet while its rows wait
            steps.state.pop(vehicle, None)
        ticked = steps.take(batch[is_tick])
        step = steps.joined()
        return Step(
            step.output,
            {**step.state, **queues.changes()},
            step.rejects,
            light.repeatable - ticked.state.keys(),
        )

    def _work(
        self, partition: int, queues: _Queues, steps: Steps, resting: Collection[str], least_rows: int
    ) -> None:
        """Always a slice of the vehicle that has had the least time so far."""
        known = self._spent_s.get(partition, {})
        spent_s = {vehicle: known.get(vehicle, 0.0) for vehicle in queues.keys}
        turn_s = 0.0
        while turn_s < TURN_CPU_S or least_rows > 0:
            vehicle = min(
                (it for it in queues.keys if it not in resting), key=spent_s.__getitem__, default=""
            )
            if not vehicle:
                break
            started_s, rows = time.thread_time(), queues.pop(vehicle)
            steps.take(rows)
            slice_s = time.thread_time() - started_s
            spent_s[vehicle] += slice_s
            turn_s += slice_s
            least_rows -= len(rows)
        self._spent_s[partition] = {vehicle: spent_s[vehicle] for vehicle in queues.keys}
        if turn_s >= TURN_CPU_S:
            self._rested_s = time.monotonic() + turn_s


def _rows_of(vehicles: set[str], batch: Observations) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, vehicle in enumerate(batch.vehicle.tolist()):
        if vehicle in vehicles:
            rows[vehicle].append(row)
    return rows


def _after_erasure(rows: Observations, queues: _Queues, steps: Steps) -> Observations:
    """One vehicle's rows after its last ERASE. All up to there goes in one call, which routes none of it."""
    erasures = np.flatnonzero(rows.kind == Kind.ERASE)
    if not len(erasures):
        return rows
    vehicle, after = rows.vehicle[0], erasures[-1] + 1
    queued = [queues.pop(vehicle) for _ in range(len(queues.keys.get(vehicle, ())))]
    steps.take(Observations.concat([*queued, rows[:after]]))
    return rows[after:]

"""The stages on every core, for input that comes vehicle by vehicle."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from whichroad.messages.observations import Observations, View
from whichroad.messages.routes import Routes
from whichroad.messages.stage import Reject, Stage, Step
from whichroad.runtime.pipeline import Pipeline

Camera = Sequence[Stage[Observations, Observations]]

# Reading runs this far ahead of matching, so that several long tracks can be matched at once.
_ROWS_AHEAD = 400_000
_ROWS_PER_FRAME = 200  # by memory


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def routes_of(
    batches: Iterable[Observations],
    camera: Camera,
    new_reconciler: Callable[[], Stage[Observations, Routes]],
    threads: int,
) -> Iterator[Step[Routes]]:
    """The routes and rejects of the batches, in their order. Each vehicle's rows must be consecutive.

    Views are refined on any thread. A vehicle is matched on one, in a lane with a reconciler of its own.
    """
    batches = iter(batches)
    lanes = [_Lane(new_reconciler)]
    vehicle = None
    # The first batch stays on this thread: a short job needs no other, and Ctrl-C can stop a compilation.
    for batch in batches:
        yield lanes[0].match(_refined(batch, camera))
        vehicle = batch.vehicle[-1]
        if threads > 1:
            break
    lanes += [_Lane(new_reconciler) for _ in range(threads - 1)]
    with ExitStack() as stack:
        pool = ThreadPoolExecutor(threads)
        for executor in (pool, *(lane.thread for lane in lanes)):
            stack.callback(executor.shutdown, cancel_futures=True)
        lane = lanes[0]
        waiting: deque[tuple[Future[Step[Routes]], int]] = deque()
        for batch in batches:
            for part in _split_after(vehicle, batch):
                if part.vehicle[0] != vehicle:
                    lane = min(lanes, key=_Lane.backlog)
                vehicle = part.vehicle[-1]
                weight = len(part) + _ROWS_PER_FRAME * int(np.count_nonzero(part.view == View.FRAME))
                waiting.append((lane.submit(pool.submit(_refined, part, camera), len(part)), weight))
            while waiting and (waiting[0][0].done() or sum(weight for _, weight in waiting) > _ROWS_AHEAD):
                yield waiting.popleft()[0].result()
        while waiting:
            yield waiting.popleft()[0].result()


class _Lane:
    def __init__(self, new_reconciler: Callable[[], Stage[Observations, Routes]]) -> None:
        self.thread = ThreadPoolExecutor(1)  # which starts with its first task
        self._new_reconciler = new_reconciler
        self._pipeline: Pipeline | None = None
        self._rows_given = self._rows_done = 0

    def backlog(self) -> int:
        return self._rows_given - self._rows_done

    def submit(self, refining: Future[Step[Observations]], rows: int) -> Future[Step[Routes]]:
        self._rows_given += rows
        return self.thread.submit(self._match_when_refined, refining)

    def match(self, refined: Step[Observations]) -> Step[Routes]:
        self._pipeline = self._pipeline or Pipeline([], self._new_reconciler())
        routes = self._pipeline.feed(refined.output)
        rejects = [*refined.rejects, *self._pipeline.rejects]
        self._pipeline.rejects.clear()
        return Step(routes, rejects=rejects)

    def _match_when_refined(self, refining: Future[Step[Observations]]) -> Step[Routes]:
        step = self.match(refining.result())
        self._rows_done += len(refining.result().output)
        return step


def _refined(batch: Observations, camera: Camera) -> Step[Observations]:
    rejects: list[Reject] = []
    for stage in camera:
        step = stage(batch, {})
        batch = step.output
        rejects += step.rejects
    return Step(batch, rejects=rejects)


def _split_after(vehicle: str | None, batch: Observations) -> list[Observations]:
    """The rows that continue `vehicle`, and the rest; whichever of them there are."""
    count = int(np.count_nonzero(batch.vehicle == vehicle))
    return [part for part in (batch[:count], batch[count:]) if len(part)]

"""`match`: the stages called directly, with no bus, on one core or on all."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from itertools import pairwise

import numpy as np

from whichroad.messages.observations import Observations, View
from whichroad.messages.routes import Routes
from whichroad.messages.stage import Reject, Stage, Step
from whichroad.roads import RoadMap
from whichroad.stages.reconciler import Reconciler

Camera = Mapping[str, Stage[Observations, Observations]]  # as `camera_stages` gives them
Refining = list[Future[Step[Observations]]]  # the pieces of one batch, on their way through those stages

# Reading runs this far ahead of matching, so that several long tracks can be matched at once.
_ROWS_AHEAD = 400_000
_ROWS_PER_FRAME = 1000
_FRAMES_A_TASK = 4  # few, so that a short clip uses every core, and Ctrl-C waits for little


def routes_of(
    batches: Iterable[Observations], camera: Camera, road_map: RoadMap, threads: int = 1
) -> Iterator[Step[Routes]]:
    """The routes and rejects of the batches, in their order.

    With several threads, each vehicle's rows must be consecutive. Views are refined on any thread, and a
    vehicle is matched on one, which has a reconciler of its own.
    """
    batches = iter(batches)
    matchers = [_MatchingThread(road_map) for _ in range(threads)]
    vehicle = None
    with ExitStack() as stack:
        pool = ThreadPoolExecutor(threads)
        for executor in (*(matcher.thread for matcher in matchers), pool):  # they stop in reverse order
            stack.callback(executor.shutdown, cancel_futures=True)

        def refine(batch: Observations) -> Refining:
            cuts = np.flatnonzero(batch.view == View.FRAME)[_FRAMES_A_TASK::_FRAMES_A_TASK].tolist()
            pieces = pairwise([0, *cuts, len(batch)])
            return [pool.submit(refined, batch[first:stop], camera) for first, stop in pieces]

        # The first batch is matched on this thread, where Ctrl-C can stop a compilation.
        for batch in batches:
            yield matchers[0].match(refine(batch))
            if threads > 1:
                vehicle = batch.vehicle[-1]
                break
        matcher = matchers[0]
        waiting: deque[tuple[Future[Step[Routes]], int]] = deque()
        for batch in batches:
            for part in _split_after(vehicle, batch):
                if part.vehicle[0] != vehicle:
                    matcher = min(matchers, key=_MatchingThread.backlog)
                vehicle = part.vehicle[-1]
                weight = len(part) + _ROWS_PER_FRAME * int(np.count_nonzero(part.view == View.FRAME))
                waiting.append((matcher.submit(refine(part), len(part)), weight))
            while waiting and (waiting[0][0].done() or sum(weight for _, weight in waiting) > _ROWS_AHEAD):
                yield waiting.popleft()[0].result()
        while waiting:
            yield waiting.popleft()[0].result()


class _MatchingThread:
    def __init__(self, road_map: RoadMap) -> None:
        self.thread = ThreadPoolExecutor(1)  # which starts with its first task
        self._reconciler = cache(lambda: Reconciler(road_map))
        self._state: dict[str, bytes] = {}
        self._rows_given = self._rows_done = 0

    def backlog(self) -> int:
        return self._rows_given - self._rows_done

    def submit(self, refining: Refining, rows: int) -> Future[Step[Routes]]:
        self._rows_given += rows
        return self.thread.submit(self._match_backlog, refining, rows)

    def match(self, refining: Refining) -> Step[Routes]:
        pieces = [piece.result() for piece in refining]
        step = self._reconciler()(Observations.concat([piece.output for piece in pieces]), self._state)
        step.apply_to(self._state)
        return Step(step.output, rejects=[reject for it in (*pieces, step) for reject in it.rejects])

    def _match_backlog(self, refining: Refining, rows: int) -> Step[Routes]:
        step = self.match(refining)
        self._rows_done += rows
        return step


def refined(batch: Observations, camera: Camera) -> Step[Observations]:
    rejects: list[Reject] = []
    for stage in camera.values():
        step = stage(batch, {})
        batch = step.output
        rejects += step.rejects
    return Step(batch, rejects=rejects)


def _split_after(vehicle: str | None, batch: Observations) -> list[Observations]:
    """The rows that continue `vehicle`, and the rest; whichever of them there are."""
    count = int(np.count_nonzero(batch.vehicle == vehicle))
    return [part for part in (batch[:count], batch[count:]) if len(part)]

"""The stages chained over memory buses, for work in one process."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from whichroad.messages.observations import Observations
from whichroad.messages.routes import Routes
from whichroad.messages.stage import Reject, Stage
from whichroad.runtime.memory import MemoryBus
from whichroad.runtime.worker import Worker


class Pipeline:
    """Observations in, routes out. `rejects` gathers what any stage could not use."""

    def __init__(
        self, camera: Sequence[Stage[Observations, Observations]], reconciler: Stage[Observations, Routes]
    ) -> None:
        self.rejects: list[Reject] = []
        self._observations: deque[Observations] = deque()
        self._workers: list[Worker[Observations, Any]] = []
        queue: deque[Any] = self._observations
        for stage in (*camera, reconciler):
            bus: MemoryBus[Observations, Any] = MemoryBus(inbox=queue, rejects=self.rejects)
            self._workers.append(Worker(stage, bus))
            queue = bus.outbox
        self._routes: deque[Routes] = queue

    def feed(self, batch: Observations) -> Routes:
        self._observations.append(batch)
        for worker in self._workers:
            worker.drain()
        return self._routes.popleft()

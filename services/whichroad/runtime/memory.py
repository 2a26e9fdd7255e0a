"""The bus of a single process: batches pass from queue to queue unencoded."""

from collections import deque
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from whichroad.messages.stage import Reject, Step
from whichroad.runtime.bus import Delivery

In = TypeVar("In")
Out = TypeVar("Out")


@dataclass
class MemoryBus(Generic[In, Out]):
    inbox: deque[In] = field(default_factory=deque)
    outbox: deque[Out] = field(default_factory=deque)
    rejects: list[Reject] = field(default_factory=list)
    state: dict[str, bytes] = field(default_factory=dict)
    position: int = 0

    def poll(self) -> list[Delivery[In]]:
        return [Delivery(self.inbox[0], self.state, self.position + 1)] if self.inbox else []

    def commit(self, delivery: Delivery[In], step: Step[Out]) -> None:
        self.inbox.popleft()
        self.position = delivery.position
        self.outbox.append(step.output)
        self.rejects.extend(step.rejects)
        apply_state(self.state, step)


def apply_state(state: dict[str, bytes], step: Step[object]) -> None:
    for key, value in step.state.items():
        if value is None:
            state.pop(key, None)
        else:
            state[key] = value

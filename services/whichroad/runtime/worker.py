"""The one loop that drives any stage over any bus."""

from dataclasses import dataclass
from threading import Event
from typing import Generic, TypeVar

from whichroad.messages.stage import Stage
from whichroad.runtime.bus import Bus

In = TypeVar("In")
Out = TypeVar("Out")


@dataclass
class Worker(Generic[In, Out]):
    stage: Stage[In, Out]
    bus: Bus[In, Out]

    def turn(self) -> bool:
        """Process what one poll brings. False if it brought nothing."""
        deliveries = self.bus.poll()
        for delivery in deliveries:
            self.bus.commit(delivery, self.stage(delivery.batch, delivery.state))
        return bool(deliveries)

    def drain(self) -> None:
        while self.turn():
            pass

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            self.turn()

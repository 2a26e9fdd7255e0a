"""A memory of vehicles that cannot grow without end."""

from collections import OrderedDict
from typing import TypeVar

Value = TypeVar("Value")

MOST_VEHICLES = 2**17


class Recent(OrderedDict[str, Value]):
    """Forgets the vehicle that was set longest ago, so it is only for what can be done without."""

    def __setitem__(self, vehicle: str, value: Value) -> None:
        super().__setitem__(vehicle, value)
        self.move_to_end(vehicle)
        if len(self) > MOST_VEHICLES:
            self.popitem(last=False)

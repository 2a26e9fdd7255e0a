"""The unit of a sender's speeds, where it names none."""

from collections import OrderedDict
from dataclasses import dataclass, field

import numpy as np

from whichroad.ingest.gateway.phones import Fix
from whichroad.ingest.tracks.options import SpeedUnit
from whichroad.ingest.tracks.speed_units import STEP_MS, unit_of

MAX_VEHICLES = 50_000
_WINDOW_FIXES = 10


def usual_unit(method: str, user_agent: str, fields: dict[str, str]) -> SpeedUnit:
    """Traccar's apps send knots in the field in which the OsmAnd app sends metres a second.

    On Android both give the system's name, Dalvik. But only OsmAnd sends GET with its time in milliseconds,
    and Traccar's always send `batt`.
    """
    is_like_osmand = method == "GET" and ("batt" not in fields or len(fields.get("timestamp", "")) == 13)
    is_osmand = user_agent.startswith("OsmAnd") or (user_agent.startswith("Dalvik") and is_like_osmand)
    return SpeedUnit.MPS if is_osmand else SpeedUnit.KNOTS


@dataclass(slots=True)
class _Sender:
    usual: SpeedUnit
    unit: SpeedUnit
    window: list[tuple[float, ...]] = field(default_factory=list)  # time, lat, lon and speed, while moving


class SenderUnits:
    """Starts from the protocol's unit, and goes over to another once a window of fixes shows it.

    What is learned lives in memory only, since a minute or two of steady driving shows it again.
    """

    def __init__(self) -> None:
        self._senders: OrderedDict[str, _Sender] = OrderedDict()

    def of(self, vehicle: str, fix: Fix, speed: float, usual: SpeedUnit) -> SpeedUnit:
        """The unit of `speed`, which came with `fix`."""
        sender = self._senders.pop(vehicle, None)
        if sender is None or sender.usual is not usual:  # another app has taken over
            sender = _Sender(usual, usual)
        self._senders[vehicle] = sender
        if len(self._senders) > MAX_VEHICLES:
            self._senders.popitem(last=False)
        if speed > 0 and (not sender.window or abs(fix.time_ms - sender.window[-1][0]) >= STEP_MS):
            sender.window.append((fix.time_ms, fix.lat, fix.lon, speed))
        if len(sender.window) == _WINDOW_FIXES:
            rows, sender.window = np.array(sorted(sender.window)), []
            sender.unit = unit_of(np.zeros(len(rows)), rows[:, 0], rows[:, 1:3], rows[:, 3]) or sender.unit
        return sender.unit

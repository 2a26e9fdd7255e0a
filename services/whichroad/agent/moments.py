"""When to observe. All times are the receiver's, since a vehicle's computer may not know the time."""

import math
import time
from collections.abc import Iterable, Iterator
from threading import Event

from whichroad.agent.gps import Receiver, no_fix
from whichroad.ingest.tracks.nmea import NmeaFix

LONGEST_BLIND_MS = 30 * 60_000  # the longest road tunnels take about this long
_SILENT_MS = 2500  # a receiver speaks each second, so after this it has stopped
_JITTER = 0.9


def sampled(fixes: Iterable[NmeaFix], interval_ms: int) -> Iterator[NmeaFix]:
    """One for each interval. A moment with no position counts only soon after one that had it."""
    last_ms = located_ms = -math.inf
    for fix in fixes:
        if not math.isnan(fix.lat):
            located_ms = fix.time_ms
        is_due = abs(fix.time_ms - last_ms) >= _JITTER * interval_ms
        if is_due and 0 <= fix.time_ms - located_ms <= LONGEST_BLIND_MS:
            last_ms = fix.time_ms
            yield fix


def filled(fixes: Iterable[NmeaFix], interval_ms: int) -> Iterator[NmeaFix]:
    """A recording's fixes, with moments for the camera where the receiver said nothing."""
    last_ms = None
    for fix in fixes:
        if last_ms is not None and _SILENT_MS < fix.time_ms - last_ms <= LONGEST_BLIND_MS:
            yield from map(no_fix, range(last_ms + interval_ms, fix.time_ms - interval_ms + 1, interval_ms))
        last_ms = fix.time_ms
        yield fix


def paced(fixes: Iterable[NmeaFix], stop: Event) -> Iterator[NmeaFix]:
    """A recording's fixes at the speed at which they were made, to go with a live camera."""
    offset_s = None
    for fix in fixes:
        offset_s = time.monotonic() - fix.time_ms / 1000 if offset_s is None else offset_s
        if stop.wait(fix.time_ms / 1000 + offset_s - time.monotonic()):
            return
        yield fix


def heard(receiver: Receiver, interval_ms: int, stop: Event) -> Iterator[NmeaFix]:
    """A receiver's fixes. While it is silent, moments with no fix are counted on from its last one."""
    last_ms, last_s = None, 0.0
    while not (stop.is_set() or receiver.ended):
        if received := receiver.next(min(interval_ms / 1000, 0.5)):
            fix, last_s = received
            last_ms = fix.time_ms
            yield fix
        elif last_ms is not None and (silent_ms := round((time.monotonic() - last_s) * 1000)) > _SILENT_MS:
            yield no_fix(last_ms + silent_ms - silent_ms % interval_ms)

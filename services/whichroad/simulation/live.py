"""An endless simulated fleet, for live demonstrations and load tests."""

import math
from collections.abc import Callable
from threading import Event

import numpy as np

from whichroad.messages.observations import Observations
from whichroad.runtime import clock
from whichroad.simulation.drives import Conditions, drive, vehicle_name
from whichroad.simulation.routes import Leg, random_route

_FEED_EVERY_S = 0.25
_AHEAD_MS = 20_000
_LONGEST_BREAK_MS = 10_000


class LiveFleet:
    """`vehicles` on the road from `start_ms` on.

    Each starts somewhere along a trip. The next sets out from where that ends. The rows depend on the seed
    alone, not on when they are asked for.
    """

    def __init__(
        self, vehicles: int, start_ms: int, seed: int = 1, conditions: Conditions | None = None
    ) -> None:
        self._conditions = conditions
        self._rngs = [np.random.default_rng([seed, slot]) for slot in range(vehicles)]
        self._routes: list[list[Leg]] = [[] for _ in range(vehicles)]
        self._trips = [self._under_way(slot, start_ms) for slot in range(vehicles)]
        self._ready = Observations.of()
        self._ready_until_ms = start_ms

    def until(self, now_ms: int) -> Observations:
        """What happened before `now_ms` since the last call, in time order, with `received_ms` unset."""
        if now_ms > self._ready_until_ms:
            self._prepare(now_ms + _AHEAD_MS)
        due, self._ready = _cut(self._ready, now_ms)
        return due

    def feed(
        self, publish: Callable[[Observations], object], stop: Event, duration_s: float | None = None
    ) -> int:
        """Publish rows as the clock reaches them, until `stop` or for `duration_s`. Returns their number."""
        end_ms = math.inf if duration_s is None else clock.now_ms() + 1000 * duration_s
        sent = 0
        while not stop.wait(_FEED_EVERY_S) and clock.now_ms() < end_ms:
            if len(due := self.until(clock.now_ms())):
                publish(clock.received_now(due))
                sent += len(due)
        return sent

    def _prepare(self, until_ms: int) -> None:
        parts = [self._ready]
        for slot, trip in enumerate(self._trips):
            while trip.time_ms[-1] < until_ms:
                parts.append(trip)
                trip = self._next_trip(slot, int(trip.time_ms[-1]))
            due, self._trips[slot] = _cut(trip, until_ms)
            parts.append(due)
        ready = Observations.concat(parts)
        self._ready, self._ready_until_ms = ready[np.argsort(ready.time_ms, kind="stable")], until_ms

    def _next_trip(self, slot: int, after_ms: int) -> Observations:
        rng = self._rngs[slot]
        route = self._routes[slot] = random_route(rng, self._routes[slot])
        start_ms = after_ms + 1 + int(rng.integers(_LONGEST_BREAK_MS))
        return drive(vehicle_name(slot), start_ms, rng, self._conditions, route=route)[0]

    def _under_way(self, slot: int, now_ms: int) -> Observations:
        trip = self._next_trip(slot, 0)
        elapsed_ms = int(self._rngs[slot].random() * trip.time_ms[-1])
        return _cut(trip.with_columns(time_ms=trip.time_ms + now_ms - elapsed_ms), now_ms)[1]


def _cut(rows: Observations, time_ms: int) -> tuple[Observations, Observations]:
    count = int(np.searchsorted(rows.time_ms, time_ms))
    return rows[:count], rows[count:]

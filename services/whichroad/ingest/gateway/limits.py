"""What one sender may use, so that it cannot crowd out the others. Each gateway counts for itself."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from whichroad.ingest.gateway.intake import Intake, try_later
from whichroad.ingest.gateway.rows import Rows, count_images
from whichroad.runtime.recent import Recent
from whichroad.web.tokens import Role

# For each vehicle, in a day or at once. Distance is limited too, since a route costs by its length.
DAILY = {"observations": 2_000_000, "images": 200_000, "km": 30_000}
TRUSTED_FACTOR = 10  # for the tokens of a fleet and of the operator, which load history
PIECE_ROWS = 1000
MAX_WAITING_BACKLOGS = 64  # requests of one vehicle

_DAY_S = 86_400
_LIVE_ROWS_PER_S = 100  # a vehicle that sends faster is sending a backlog
_ROWS_PER_IMAGE = 500  # as describing one can take a quarter of a second
_KM_PER_DEGREE = 111.2
# So that a wild fix costs little, and live traffic can never use up the distance.
_FASTEST_KM_PER_MS = 250 / 3_600_000
_LONGEST_HOP_KM = 30

# Holds back a piece of backlog until the stages have room for it.
Room = Callable[[Rows], AbstractAsyncContextManager[None]]


class Bucket:
    """For each vehicle, an amount that is spent and that fills again evenly. It can be overdrawn once."""

    def __init__(self, size: float, fill_s: float) -> None:
        self._fill_s, self._s_per_unit = fill_s, fill_s / size
        self._full_at_s: dict[str, float] = {}
        self._prune_at = 1000

    def wait_s(self, vehicle: str) -> float:
        wait_s = self._full_at_s.get(vehicle, -math.inf) - self._fill_s - time.monotonic()
        return wait_s if wait_s > 0 else 0

    def spend(self, vehicle: str, amount: float) -> None:
        now_s = time.monotonic()
        self._full_at_s[vehicle] = max(self._full_at_s.get(vehicle, now_s), now_s) + amount * self._s_per_unit
        if len(self._full_at_s) > self._prune_at:
            self._full_at_s = {name: at_s for name, at_s in self._full_at_s.items() if at_s > now_s}
            self._prune_at = 1000 + 2 * len(self._full_at_s)


class Lines:
    """Each sender's requests wait in a line of their own, so one at most is in front of anyone else's."""

    def __init__(self, longest: int, what: str) -> None:
        self._longest, self._what = longest, what
        self._lengths: Counter[str] = Counter()
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def turn(self, sender: str) -> AsyncIterator[None]:
        """Raises a 429 if the sender's line is full."""
        if self._lengths[sender] >= self._longest:
            raise try_later(429, f"this sender has {self._longest} {self._what} waiting")
        self._lengths[sender] += 1
        try:
            async with self._locks[sender]:
                yield
        finally:
            self._lengths[sender] -= 1
            if not self._lengths[sender]:
                del self._lengths[sender], self._locks[sender]

    def __contains__(self, sender: str) -> bool:
        return sender in self._lengths


class Admission:
    """Lets each vehicle's rows in within its allowance: live ones at once, and a backlog piece by piece."""

    def __init__(self, room: Room) -> None:
        self._room = room
        self._daily = {unit: Bucket(amount, _DAY_S) for unit, amount in DAILY.items()}
        self._live = Bucket(PIECE_ROWS, PIECE_ROWS / _LIVE_ROWS_PER_S)
        self._backlogs = Lines(MAX_WAITING_BACKLOGS, "requests")
        self._newest = Recent[tuple[float, float, float]]()  # each vehicle's fix: time, lat and lon

    async def submit(self, intake: Intake, rows: Rows, role: Role) -> bool:
        """As `Intake.submit`. After a refusal some pieces may be stored; sent again, they count once."""
        vehicle, factor = rows[0].vehicle, 1 if role is Role.VEHICLE else TRUSTED_FACTOR
        if len(rows) <= PIECE_ROWS and not self._live.wait_s(vehicle) and vehicle not in self._backlogs:
            self._check(vehicle, factor)
            self._live.spend(vehicle, len(rows) + _ROWS_PER_IMAGE * count_images(rows))
            return await self._store(intake, rows, factor)
        is_new = False
        async with self._backlogs.turn(vehicle):
            self._check(vehicle, factor)  # once, or the last pieces of a large request might never get in
            for first in range(0, len(rows), PIECE_ROWS):
                piece = rows[first : first + PIECE_ROWS]
                async with self._room(piece):
                    is_new |= await self._store(intake, piece, factor)
        return is_new

    def _check(self, vehicle: str, factor: int) -> None:
        for unit, bucket in self._daily.items():
            if wait_s := bucket.wait_s(vehicle):
                problem = f"this vehicle is past its {factor * DAILY[unit]:,} {unit} a day"
                raise try_later(429, problem, math.ceil(wait_s))

    async def _store(self, intake: Intake, rows: Rows, factor: int) -> bool:
        if is_new := await intake.submit(rows):  # an outage is not charged, nor a repeat that is known as one
            vehicle, images = rows[0].vehicle, count_images(rows)
            for unit, amount in (("observations", len(rows)), ("images", images), ("km", self._km(rows))):
                if amount:
                    self._daily[unit].spend(vehicle, amount / factor)
        return is_new

    def _km(self, rows: Rows) -> float:
        """Roughly, from fix to fix."""
        vehicle = rows[0].vehicle
        fixes = sorted([(row.time_ms, row.lat, row.lon) for row in rows if math.isfinite(row.lat + row.lon)])
        if not fixes:
            return 0
        newest = self._newest.get(vehicle, fixes[0])
        self._newest[vehicle] = max(newest, fixes[-1])
        total_km, before = 0.0, min(newest, fixes[0])
        for fix in fixes:
            east = (fix[2] - before[2]) * math.cos(math.radians(fix[1]))
            hop_km = _KM_PER_DEGREE * math.hypot(fix[1] - before[1], east)
            total_km += min(hop_km, _FASTEST_KM_PER_MS * (fix[0] - before[0]), _LONGEST_HOP_KM)
            before = fix
        return total_km

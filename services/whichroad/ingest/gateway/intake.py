"""From many requests to few durable writes: whatever arrives during one write shares the next."""

import asyncio
import hashlib
import logging
import struct
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from itertools import compress
from typing import NamedTuple

import numpy as np
from fastapi import HTTPException

from whichroad.ingest.gateway.rows import Row, Rows, rows_of, table_of
from whichroad.messages.observations import Kind, Observations
from whichroad.runtime.clock import now_ms, until_next_tick_s

RETRY_AFTER_S = 5
MAX_WAITING_BYTES = 16 * 2**20
# A write costs as much CPU as several requests. So after one that was shared the next waits for more to share
# it, by so much for each request. A lone sender never waits.
_GATHER_S_PER_REQUEST, _LONGEST_GATHER_S = 0.0005, 0.01
_ROW_BYTES = 100  # what a row costs besides its payload
_RECEIPT_BYTES = 8
_RECEIPTS_KEPT = 16  # a sender repeats only the requests that it still has open

log = logging.getLogger(__name__)

Receipts = Mapping[str, bytes | None]
# Makes the rows durable, with the changed receipts if it can keep those, or raises StoreError.
Store = Callable[[Observations, Receipts], Awaitable[None]]


class StoreError(Exception):
    """Nothing can be stored for now. Senders see the message."""


def try_later(status: int, problem: str, after_s: int = RETRY_AFTER_S) -> HTTPException:
    return HTTPException(status, f"{problem}; send it again later", {"Retry-After": str(after_s)})


class _Request(NamedTuple):
    rows: Rows
    received_ms: int
    stored: asyncio.Future[bool]


class Intake:
    """`receipts` holds digests of each vehicle's latest requests, by which one sent again is known.

    Pass None where erasures do not come through this intake, or an erased track could not be sent again.
    """

    def __init__(self, store: Store, receipts: Mapping[str, bytes] | None = None) -> None:
        self.problem = ""  # why the latest write failed
        self._store = store
        self._receipts, self._keeps_receipts = dict(receipts or {}), receipts is not None
        self._waiting: list[_Request] = []
        self._waiting_bytes = 0
        self._writer: asyncio.Task[None] | None = None

    async def submit(self, rows: Rows) -> bool:
        """Return once one vehicle's rows are durable: False if they already were. Raises a 429 or a 503."""
        if self._waiting_bytes >= MAX_WAITING_BYTES:
            raise try_later(429, "too much is waiting to be stored")
        request = _Request(rows, now_ms(), asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        for row in rows:
            self._waiting_bytes += _ROW_BYTES + len(row.payload or b"")
        if self._writer is None:
            self._writer = asyncio.create_task(self._write_while_waiting())
        return await request.stored

    async def submit_table(self, rows: Observations) -> bool:
        return await self.submit(rows_of(rows))

    @asynccontextmanager
    async def ticking(self, _: object = None) -> AsyncIterator[None]:
        """A lifespan that tells the reconciler the time, and so also keeps `problem` up to date."""
        ticks = asyncio.create_task(self._tick())
        try:
            yield
        finally:
            ticks.cancel()
            if self._writer:
                await self._writer

    async def _tick(self) -> None:
        while True:
            with suppress(HTTPException):
                await self.submit([Row(kind=Kind.TICK)])
            await asyncio.sleep(until_next_tick_s())

    async def _write_while_waiting(self) -> None:
        clock = asyncio.get_running_loop().time
        while self._waiting:
            group, self._waiting, self._waiting_bytes = self._waiting, [], 0
            due_s = clock() + min(_GATHER_S_PER_REQUEST * (len(group) - 1), _LONGEST_GATHER_S)
            outcomes, problem = [], ""
            try:
                outcomes = await self._write(group)
            except StoreError as error:
                problem = str(error)
            except Exception:
                log.exception("Could not store a group of requests")
                problem = "the server could not store it"
            self._note(problem)
            for k, request in enumerate(group):
                if request.stored.cancelled():
                    continue
                if problem:
                    request.stored.set_exception(try_later(503, problem))
                else:
                    request.stored.set_result(outcomes[k])
            if (wait_s := due_s - clock()) > 0:
                await asyncio.sleep(wait_s)
        self._writer = None

    async def _write(self, group: list[_Request]) -> list[bool]:
        changed: dict[str, bytes | None] = {}
        is_new = [self._receive(request.rows, changed) for request in group]
        if any(is_new):
            await self._store(_joined(list(compress(group, is_new))), changed)
        elif self.problem:
            raise StoreError(self.problem)
        for vehicle, receipts in changed.items():
            if receipts is None:
                self._receipts.pop(vehicle, None)
            else:
                self._receipts[vehicle] = receipts
        return is_new

    def _receive(self, rows: Rows, changed: dict[str, bytes | None]) -> bool:
        vehicle, kind = rows[0].vehicle, rows[0].kind
        if kind == Kind.ERASE:
            changed[vehicle] = None
        elif kind != Kind.TICK and self._keeps_receipts:
            kept, receipt = changed.get(vehicle, self._receipts.get(vehicle)) or b"", _receipt(rows)
            if receipt in kept:
                return False
            changed[vehicle] = (receipt + kept)[: _RECEIPT_BYTES * _RECEIPTS_KEPT]
        return True

    def _note(self, problem: str) -> None:
        if problem and problem != self.problem:
            log.error("Refusing data: %s", problem)
        elif self.problem and not problem:
            log.warning("Taking data again")
        self.problem = problem


def _joined(requests: list[_Request]) -> Observations:
    """Rows that have no time of arrival get that of their request."""
    table = table_of([row for request in requests for row in request.rows])
    arrived_ms = [request.received_ms for request in requests for _ in request.rows]
    return table.with_columns(received_ms=np.where(table.received_ms, table.received_ms, arrived_ms))


def _receipt(rows: Rows) -> bytes:
    """By content, not by sequence number: a sender that starts counting afresh must lose nothing."""
    kinds, times_ms, lats, lons = zip(*[(it.kind, it.time_ms, it.lat, it.lon) for it in rows], strict=True)
    count = len(rows)
    fixes = struct.pack(f"<{count}B{count}q{2 * count}d", *kinds, *times_ms, *lats, *lons)
    content = b"".join([fixes, *[row.payload for row in rows if row.payload]])
    return hashlib.blake2b(content, digest_size=_RECEIPT_BYTES).digest()

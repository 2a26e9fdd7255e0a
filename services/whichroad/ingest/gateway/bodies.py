"""Request bodies, within a size and a share of memory. web/connections.py limits their time."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request

from whichroad.ingest.gateway.intake import try_later

MAX_SENDER_BYTES = 64 * 2**20
MAX_HELD_BYTES = 512 * 2**20


class Bodies:
    """Counts the bytes that have come, not the requests, so an upload that hangs keeps out no other."""

    def __init__(self) -> None:
        self._by_sender: dict[str, int] = {}
        self._total = 0

    async def read(self, request: Request, limit_bytes: int) -> bytes:
        """A body that says it is too large is refused unread, and any other as soon as it proves to be."""
        too_large = f"the body is over this route's limit of {limit_bytes // 1024} KiB"
        if int(request.headers.get("content-length", 0)) > limit_bytes:
            raise HTTPException(413, too_large)
        sender, chunks, size = request.state.sender, [], 0
        try:
            while (message := await request.receive())["type"] == "http.request":
                chunks.append(chunk := message.get("body", b""))
                size += len(chunk)
                self._add(sender, len(chunk))
                if size > limit_bytes:
                    raise HTTPException(413, too_large)
                if chunk and (self._by_sender[sender] > MAX_SENDER_BYTES or self._total > MAX_HELD_BYTES):
                    raise try_later(429, "too much is coming in at once")
                if not message.get("more_body"):
                    return b"".join(chunks)
            raise HTTPException(408, "the body did not arrive whole")
        finally:
            self._add(sender, -size)

    @asynccontextmanager
    async def held(self, request: Request, limit_bytes: int) -> AsyncIterator[bytes]:
        """As `read`, for a body that must wait: it counts until the block ends."""
        body, sender = await self.read(request, limit_bytes), request.state.sender
        self._add(sender, len(body))
        try:
            yield body
        finally:
            self._add(sender, -len(body))

    def _add(self, sender: str, size: int) -> None:
        self._total += size
        if held := self._by_sender.pop(sender, 0) + size:
            self._by_sender[sender] = held


async def read_body(request: Request, limit_bytes: int) -> bytes:
    """For a body that is parsed at once. The request must have been authorised."""
    headers = dict(request.scope["headers"])
    if headers.get(b"content-length", b"0") == b"0" and b"transfer-encoding" not in headers:
        return b""  # as most phones' requests have none
    bodies: Bodies = request.app.state.bodies
    return await bodies.read(request, limit_bytes)

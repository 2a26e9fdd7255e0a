"""Request bodies, within a size and a time."""

import asyncio

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

BODY_TIMEOUT_S = 120


async def read_body(request: Request, limit_bytes: int) -> bytes:
    """A body that says it is too large is refused unread, and any other as soon as it proves to be."""
    body = bytearray()
    if int(request.headers.get("content-length", 0)) <= limit_bytes:
        try:
            async with asyncio.timeout(BODY_TIMEOUT_S):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > limit_bytes:
                        break
                else:
                    return bytes(body)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, "the body did not arrive whole") from None
    raise HTTPException(413, f"the body is over this route's limit of {limit_bytes // 1024} KiB")

"""Limits on a connection, which hold before any token is seen.

uvicorn has none for a client that is silent or slow, and its fast parser has none for headers. Its other
parser and Hypercorn limit headers, but take a third and four fifths more CPU for a phone's request.
Neither would make room for a new connection by closing a silent one.
"""

import asyncio
import sys
from collections.abc import MutableMapping
from contextlib import suppress
from http import HTTPStatus
from itertools import islice
from typing import Any, ClassVar, cast
from urllib.parse import unquote

import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from whichroad.runtime import metrics

MAX_HEAD_BYTES = 256 * 1024  # the request line and headers; an OSRM trace of 2,000 points is in the URL
MAX_BODY_BYTES = 17 * 2**20  # above every route's own limit, but see `allow_upload`
MAX_CONNECTIONS = 20_000
FIRST_REQUEST_S = 20
IDLE_S = 75  # longer than the gaps between a vehicle's requests
TRANSFER_S = 120  # for a body to arrive, or for the client to take more of an answer

_USUAL_HEAD_BYTES = 16 * 1024
_MAX_LONG_HEADS = 256  # arriving at once, which bounds their memory
_LONGEST_PARSED_URL = 65_535  # httptools keeps offsets in 16 bits
_UPLOAD_BYTES = "whichroad.upload_bytes"  # a key of the ASGI scope


def allow_upload(scope: MutableMapping[str, Any], limit_bytes: int) -> None:
    """Once its token has passed, a request may send a longer body, for as long as that keeps coming."""
    scope[_UPLOAD_BYTES] = limit_bytes + MAX_BODY_BYTES  # so that the route's own limit is met first


def make_room_for_connections() -> None:
    """Raise the limit on open files, and keep a quarter of them for databases, Kafka and the like."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = MAX_CONNECTIONS * 4 // 3
        if soft != resource.RLIM_INFINITY and soft < wanted:
            with suppress(ValueError, OSError):  # macOS may allow less than it says
                raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
                resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
                soft = raised
            Connection.most = soft * 3 // 4


class Connection(HttpToolsProtocol):
    """Has a deadline whenever it is the client's move. Where room is short, the longest silent one goes."""

    most: ClassVar[int] = MAX_CONNECTIONS
    # Ordered sets, oldest first.
    _awaited: ClassVar[dict["Connection", None]] = {}
    _long_heads: ClassVar[dict["Connection", None]] = {}

    _timer: asyncio.TimerHandle | None = None
    _head_bytes = 0  # since the parser last gave anything, which also bounds a chunked body's trailers
    _body_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_client(FIRST_REQUEST_S)
        if len(self.connections) > self.most:
            next(iter(self._awaited))._drop("crowded")

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._body_bytes > MAX_BODY_BYTES and self._body_bytes > self._upload_bytes():
            self._drop("long_body", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        elif self._head_bytes > MAX_HEAD_BYTES:
            self._drop("long_head", HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
        elif self._head_bytes > _USUAL_HEAD_BYTES:
            self._long_heads[self] = None
            for oldest in list(islice(self._long_heads, max(len(self._long_heads) - _MAX_LONG_HEADS, 0))):
                oldest._drop("crowded")

    def on_headers_complete(self) -> None:
        if self._head_bytes > MAX_HEAD_BYTES and self._head_length() > MAX_HEAD_BYTES:
            self._drop("long_head", HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
            raise ConnectionAbortedError  # stops the parser
        self._head_bytes = self._body_bytes = 0
        self._long_heads.pop(self, None)
        self._await_client(TRANSFER_S)
        if len(self.url) <= _LONGEST_PARSED_URL:
            super().on_headers_complete()
        else:
            (path, _, query), self.url = self.url.partition(b"?"), b"/"
            super().on_headers_complete()  # the task that it starts has not yet seen the scope
            self.scope.update(
                {"path": unquote(path.decode("ascii")), "raw_path": path, "query_string": query}
            )

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._body_bytes += len(body)
        if self._upload_bytes():
            self._await_client(TRANSFER_S)
        elif self in self._awaited:
            self._awaited[self] = self._awaited.pop(self)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not (self.cycle.response_complete or self.flow.write_paused):
            self._await_server()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._await_client(IDLE_S)
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._await_client(TRANSFER_S)
        super().pause_writing()

    def resume_writing(self) -> None:
        if not (self.cycle.response_complete or self.cycle.more_body):
            self._await_server()
        super().resume_writing()

    def _upload_bytes(self) -> int:
        return cast(int, self.scope.get(_UPLOAD_BYTES, 0))

    def _head_length(self) -> int:
        return len(self.url) + sum(len(name) + len(value) + 4 for name, value in self.headers)

    def _await_client(self, seconds: float) -> None:
        self._await_server()
        self._awaited[self] = None
        self._timer = self.loop.call_later(seconds, self._time_out)

    def _await_server(self) -> None:
        self._awaited.pop(self, None)
        if self._timer:
            self._timer.cancel()

    def _time_out(self) -> None:
        if self._head_bytes or (self.cycle and not self.cycle.response_complete):
            self._drop("slow", HTTPStatus.REQUEST_TIMEOUT)
        else:
            self._drop("idle")

    def _drop(self, reason: str, status: HTTPStatus | None = None) -> None:
        if not self.transport.is_closing():
            metrics.DROPPED_CONNECTIONS.labels(reason).inc()
            is_answering = self.cycle and self.cycle.response_started and not self.cycle.response_complete
            if status and not is_answering:
                self.transport.write(_answer(status))
        self._forget()
        self.connections.discard(self)
        self.transport.abort()  # `close` would wait for a client that does not read

    def _forget(self) -> None:
        self._await_server()
        self._long_heads.pop(self, None)


def _answer(status: HTTPStatus) -> bytes:
    body = msgspec.json.encode({"detail": status.phrase})
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nconnection: close\r\ncontent-type: application/json"
    return f"{head}\r\ncontent-length: {len(body)}\r\n\r\n".encode() + body

"""Counts each vehicle's unusable fixes and refused requests, and passes the counts on to the archive."""

import logging
import secrets
from collections.abc import Callable, Coroutine
from functools import partial
from itertools import count
from threading import Event, Lock
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from whichroad.errors import InputError, Unavailable
from whichroad.messages.refusals import Refusal, What
from whichroad.runtime import metrics
from whichroad.runtime.clock import now_ms
from whichroad.web.server import NoToken

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_SEND_EVERY_S = 1.0
_MAX_KEYS = 100_000  # bounds memory while the counts cannot be sent
_REASONS = {
    401: "bad_token",
    403: "not_allowed",
    408: "incomplete",
    413: "too_large",
    429: "over_limit",
    503: "unavailable",
}

log = logging.getLogger(__name__)


class Tally:
    """`send` stores counts durably, or raises Unavailable or ConnectionError and then gets them again."""

    def __init__(self, send: Callable[[list[Refusal]], object]) -> None:
        self._send = send
        self._counts: dict[tuple[str, What, str], tuple[int, int, int]] = {}  # times, first and last
        self._lock = Lock()

    def add(self, vehicle: str, what: What, reason: str, times: int = 1) -> None:
        key, time_ms = (vehicle, what, reason), now_ms()
        with self._lock:
            if key in self._counts or len(self._counts) < _MAX_KEYS:
                earlier, first_ms, _ = self._counts.get(key, (0, time_ms, 0))
                self._counts[key] = earlier + times, first_ms, time_ms

    def keep_sending(self, stop: Event) -> None:
        """Until `stop` is set, and then once more."""
        source = secrets.randbits(63)
        unsent: list[Refusal] = []
        for serial in count():
            is_last = stop.wait(_SEND_EVERY_S)
            if not unsent:
                with self._lock:
                    counts, self._counts = self._counts, {}
                unsent = [Refusal(*key, *value, source, serial) for key, value in counts.items()]
            try:
                if unsent:
                    self._send(unsent)
                unsent = []
            except (Unavailable, ConnectionError) as error:
                log.debug("The counts of refusals wait: %s", error)  # the outage itself is logged elsewhere
            if is_last:
                return


class TalliedRoute(APIRoute):
    """Counts a refusal against `request.state.sender`: the vehicle once it is known, or the token's name.

    Without a token of ours it is "". A name that a stranger merely claims must not reach the operator's list.
    """

    def get_route_handler(self) -> Handler:
        return partial(tallied, super().get_route_handler())


async def tallied(handle: Handler, request: Request) -> Response:
    try:
        return await handle(request)
    except (HTTPException, InputError, RequestValidationError) as error:
        reason = _REASONS.get(getattr(error, "status_code", 400), "malformed")
        count_refusal(request, "no_token" if isinstance(error, NoToken) else reason)
        raise


def count_refusal(request: Request, reason: str) -> None:
    metrics.GATEWAY_REFUSALS.labels(reason).inc()
    request.app.state.tally.add(getattr(request.state, "sender", ""), "request", reason)

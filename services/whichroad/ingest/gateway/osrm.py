"""OSRM's match service, so that its clients can switch by URL. A trace is matched and nothing is stored."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

from whichroad.ingest.gateway import openapi
from whichroad.ingest.gateway.bodies import read_body
from whichroad.ingest.gateway.limits import Lines
from whichroad.ingest.gateway.osrm_answer import answer
from whichroad.ingest.gateway.osrm_request import MatchRequest, OsrmError, read_posted, read_request
from whichroad.messages.observations import Kind, Observations
from whichroad.runtime.fairness import Steps, slices
from whichroad.web.server import authorise
from whichroad.web.tokens import Role

if TYPE_CHECKING:
    from whichroad.stages.reconciler import Reconciler

MAX_WAITING = 64  # traces of one token
MAX_BODY_BYTES = 2**20
_NOT_DRIVING = re.compile("foot|walk|hik|bik|cycl")  # OSRM takes any name for its one profile
_PATH = "/match/v1/{profile}"
_JSON_BODY = openapi.with_body("application/json")


@dataclass
class Osrm:
    reconciler: "Reconciler | None"
    _lines: Lines = field(default_factory=lambda: Lines(MAX_WAITING, "traces"))
    _matching: asyncio.Lock = field(default_factory=asyncio.Lock)

    def routes(self) -> APIRouter:
        router = APIRouter(tags=["OSRM"], responses=openapi.OSRM_ANSWERS)
        # The second is for clients that take only a base URL, and put their own path and query after it.
        for base, listed in (("", True), ("/osrm/{token}", False)):
            path, traced = base + _PATH, base + _PATH + "/{coordinates:path}"
            router.get(traced, openapi_extra=openapi.OSRM, include_in_schema=listed)(self.match)
            router.post(path, openapi_extra=_JSON_BODY, include_in_schema=listed)(self.match)
            router.post(path + "/", include_in_schema=False)(self.match)
            router.options(path + "{rest:path}", include_in_schema=False)(_allow_browsers)
        return router

    async def match(self, request: Request, profile: str, coordinates: str = "") -> Response:
        """Match a trace as OSRM does, and store nothing.

        `coordinates` is `lon,lat;lon,lat;...`, `polyline(...)` or `polyline6(...)`.
        A POST gives them and the options as JSON, with arrays for lists.
        """
        sender = authorise(request, Role.MATCH).name
        try:
            if _NOT_DRIVING.search(profile):
                raise OsrmError("InvalidUrl", "Only the profile driving is supported")
            options = dict(request.query_params)
            if request.method == "POST":
                coordinates, posted = read_posted(await read_body(request, MAX_BODY_BYTES))
                options |= posted
            async with self._lines.turn(sender):
                return _json(await self._answer(read_request(coordinates, options)))
        except OsrmError as error:
            return _json({"code": error.code, "message": str(error)}, 400)
        except HTTPException as refusal:
            code = "TooBusy" if refusal.status_code == 429 else "InvalidQuery"
            return _json({"code": code, "message": refusal.detail}, refusal.status_code, refusal.headers)

    async def _answer(self, asked: MatchRequest) -> dict[str, Any]:
        """A slice at a time, so that the senders take turns."""
        if self.reconciler is None:
            raise OsrmError("NotImplemented", "This gateway was started without --map")
        trace, steps = asked.trace, Steps(self.reconciler)
        end = Observations.of(1, vehicle=trace.vehicle[0], kind=Kind.END, time_ms=trace.time_ms[-1])
        for piece in slices(Observations.concat([trace, end])):
            async with self._matching:
                await asyncio.to_thread(steps.take, piece)
        return await asyncio.to_thread(answer, asked, steps.joined().output, self.reconciler.road_map)


async def _allow_browsers() -> Response:
    """A browser asks, with no token, before it posts JSON or sends a token in a header."""
    allowed = {
        "Origin": "*",
        "Methods": "GET, POST",
        "Headers": "Authorization, Content-Type, X-Requested-With",
    }
    return Response(None, 204, {f"Access-Control-Allow-{name}": value for name, value in allowed.items()})


def _json(content: dict[str, Any], status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # As OSRM does, for maps in a browser. No cookie is involved: the caller's token is all that counts.
    headers = {"Access-Control-Allow-Origin": "*", **(headers or {})}
    return Response(msgspec.json.encode(content), status, headers, "application/json")

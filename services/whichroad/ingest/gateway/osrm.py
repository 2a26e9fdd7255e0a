"""OSRM's match service, so that its clients can switch by URL. A trace is matched and nothing is stored."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response

from whichroad.ingest.gateway import openapi
from whichroad.ingest.gateway.intake import RETRY_AFTER_S
from whichroad.ingest.gateway.osrm_answer import answer
from whichroad.ingest.gateway.osrm_request import MatchRequest, OsrmError, read_request
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.routes import Routes
from whichroad.messages.stage import Stage
from whichroad.web.server import authorise
from whichroad.web.tokens import Role

MAX_WAITING = 64
_PROFILES = ("driving", "car")
_PATH = "/match/v1/{profile}/{coordinates:path}"


@dataclass
class Osrm:
    reconciler: Stage[Observations, Routes] | None
    _waiting: int = 0
    _matching: asyncio.Lock = field(default_factory=asyncio.Lock)

    def routes(self) -> APIRouter:
        router = APIRouter(tags=["OSRM"])
        router.get(_PATH, openapi_extra=openapi.OSRM)(self.match)
        # For clients that take only a base URL, and put their own path and query after it.
        router.get("/osrm/{token}" + _PATH, include_in_schema=False)(self.match)
        return router

    async def match(self, request: Request, profile: str, coordinates: str) -> Response:
        """`coordinates` is `lon,lat;lon,lat;...`, `polyline(...)` or `polyline6(...)`."""
        authorise(request, Role.MATCH)
        if self._waiting >= MAX_WAITING:
            busy = {"code": "TooBusy", "message": "Too many traces are waiting"}
            return _json(busy, 429, {"Retry-After": str(RETRY_AFTER_S)})
        self._waiting += 1
        try:
            if profile not in _PROFILES:
                raise OsrmError("InvalidUrl", "Only the profile driving is supported")
            asked = read_request(coordinates, request.query_params)
            async with self._matching:
                return _json(await asyncio.to_thread(self._match, asked))
        except OsrmError as error:
            return _json({"code": error.code, "message": str(error)}, 400)
        finally:
            self._waiting -= 1

    def _match(self, asked: MatchRequest) -> dict[str, Any]:
        if self.reconciler is None:
            raise OsrmError("NotImplemented", "This gateway was started without --map")
        trace = asked.trace
        end = Observations.of(1, vehicle=trace.vehicle[0], kind=Kind.END, time_ms=trace.time_ms[-1])
        return answer(asked, self.reconciler(Observations.concat([trace, end]), {}).output)


def _json(content: dict[str, Any], status: int = 200, headers: dict[str, str] | None = None) -> Response:
    # As OSRM does, for maps in a browser. No cookie is involved: the caller's token is all that counts.
    headers = {"Access-Control-Allow-Origin": "*"} | (headers or {})
    return Response(msgspec.json.encode(content), status, headers, "application/json")

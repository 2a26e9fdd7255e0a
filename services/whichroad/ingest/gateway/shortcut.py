"""A way round FastAPI's routing and dependencies, which cost a third as much again as storing a fix."""

from collections.abc import Sequence
from inspect import signature

from fastapi import HTTPException, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.routing import APIRoute
from starlette.routing import BaseRoute, Match, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from whichroad.errors import InputError
from whichroad.ingest.gateway.tally import tallied


class Shortcut:
    """Middleware that itself serves those of `routes` whose endpoint takes nothing but the request."""

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self._app = app
        self._routes = [
            Route(route.path, route.endpoint, methods=route.methods)
            for route in routes
            if isinstance(route, APIRoute)
            and not route.dependencies
            and list(signature(route.endpoint).parameters) == ["request"]
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route in self._routes if scope.get("method") in ("GET", "POST") else ():
            match, found = route.matches(scope)
            if match is Match.FULL:
                scope.update(found)
                request = Request(scope, receive)
                try:
                    response = await tallied(route.endpoint, request)
                except InputError as error:
                    response = await http_exception_handler(request, HTTPException(400, str(error)))
                except HTTPException as error:
                    response = await http_exception_handler(request, error)
                return await response(scope, receive, send)
        return await self._app(scope, receive, send)

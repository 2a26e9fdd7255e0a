"""A way round FastAPI's middleware, routing and dependencies, which cost nearly as much as storing a fix."""

from collections.abc import Sequence
from inspect import signature

from fastapi import FastAPI, HTTPException, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.routing import APIRoute
from starlette.routing import BaseRoute
from starlette.types import Receive, Scope, Send

from whichroad.errors import InputError
from whichroad.ingest.gateway.tally import tallied


class Shortcut:
    """Stands before an app, and serves those of `routes` whose endpoint takes nothing but the request."""

    def __init__(self, app: FastAPI, routes: Sequence[BaseRoute]) -> None:
        self._app = app
        self._routes = [
            route
            for route in routes
            if isinstance(route, APIRoute)
            and not route.dependencies
            and list(signature(route.endpoint).parameters) == ["request"]
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method = scope.get("method")
        for route in self._routes:
            if method in (route.methods or ()) and (match := route.path_regex.match(scope["path"])):
                scope["app"], scope["path_params"] = self._app, match.groupdict()
                request = Request(scope, receive)
                try:
                    response = await tallied(route.endpoint, request)
                except InputError as error:
                    response = await http_exception_handler(request, HTTPException(400, str(error)))
                except HTTPException as error:
                    response = await http_exception_handler(request, error)
                return await response(scope, receive, send)
        return await self._app(scope, receive, send)

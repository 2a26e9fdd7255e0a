"""What the gateway and the archive share as HTTP servers: the token check, start-up and shutdown."""

import base64
import ipaddress
import signal
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from threading import Event
from typing import Annotated, Literal

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi_offline import FastAPIOffline

from whichroad.errors import InputError
from whichroad.runtime.process import collect_less_garbage
from whichroad.web.connections import IDLE_S, Connection, make_room_for_connections
from whichroad.web.schemas import Answer, complete_docs
from whichroad.web.tokens import Holder, Role, Tokens

MIN_EXPOSED_TOKEN_LENGTH = 16
SHUTDOWN_GRACE_S = 10

_bearer = HTTPBearer(scheme_name="token", auto_error=False)
# For `openapi_extra` of the routes that call `authorise` themselves.
NEEDS_TOKEN: dict[str, object] = {"security": [{"token": []}]}
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class Healthy(Answer):
    status: Literal["ok"]


class NoToken(HTTPException):
    """Told apart from a wrong token, since the remedy differs."""


def create_app(tokens: Tokens) -> FastAPI:
    """An app with only /healthz and /docs so far. An InputError becomes a 400 with it as `detail`."""
    # The stock /docs would run a CDN's script on the origin where the page keeps the operator's token.
    app = FastAPIOffline(
        title="whichroad",
        version=version("whichroad"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.tokens = tokens
    app.state.front = app  # what `run` gives each request to
    complete_docs(app)

    @app.exception_handler(InputError)
    async def bad_input(_: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 400)

    @app.get("/healthz", tags=["operations"])
    async def alive() -> Healthy:
        """Whether the process is alive."""
        return Healthy(status="ok")

    return app


def authorise(request: Request, *roles: Role) -> Holder:
    """The caller, who must be the operator or have one of `roles`.

    A client that can be given nothing but a URL may send the token in it, or as a Basic password.
    """
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            token = base64.b64decode(token).decode().partition(":")[2]
        except ValueError:
            token = ""
    elif scheme.lower() != "bearer":
        token = request.path_params.get("token") or request.query_params.get("token", "")
    return _holder(request, token.strip(), roles)


async def _operator(
    request: Request, header: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> None:
    _holder(request, header.credentials if header else "", ())


# For a route's or router's `dependencies`: only the operator's token passes, and only as a Bearer header.
OPERATOR_ONLY = Depends(_operator)


def _holder(request: Request, token: str, roles: tuple[Role, ...]) -> Holder:
    tokens: Tokens = request.app.state.tokens
    holder = tokens.holder(token)
    known = holder or tokens.issued_to(token)[0]
    state = request.state
    state.sender = known.name if known else ""  # against whom limits and refusals count
    if not token:
        raise NoToken(401, "send a token as `Authorization: Bearer TOKEN`", _CHALLENGE)
    if holder is None:
        raise HTTPException(401, "the token is wrong or revoked", _CHALLENGE)
    if holder.role is not Role.OPERATOR and holder.role not in roles:
        raise HTTPException(403, f"a {holder.role} token is not enough for this route")
    state.role = holder.role
    return holder


def listen(host: str, port: int, tokens: Tokens) -> socket.socket:
    """Bind before the slow part of start-up, so that a taken port is reported at once. Port 0 picks one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}:{port} ({error}); change --host or --port") from error
    if not is_loopback(listener) and len(tokens.operator) < MIN_EXPOSED_TOKEN_LENGTH:
        listener.close()
        raise InputError(
            f"WHICHROAD_TOKEN: too short for a server that others can reach; "
            f"use at least {MIN_EXPOSED_TOKEN_LENGTH} characters, or unset it to have one made"
        )
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: FastAPI, listener: socket.socket, *loops: Callable[[Event], object]) -> None:
    """Serve until SIGTERM or SIGINT, with each of `loops` in a thread until its event is set.

    A loop that ends stops the server, and its exception is raised here.
    """
    make_room_for_connections()
    collect_less_garbage()
    config = uvicorn.Config(
        app.state.front,
        http=Connection,
        access_log=False,  # a URL may hold a token, and a position
        log_config=None,
        log_level="warning",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_S,
        timeout_graceful_shutdown=SHUTDOWN_GRACE_S,
    )
    app.state.server = server = uvicorn.Server(config)

    def shut_down(*_: object) -> None:
        server.should_exit = True

    # uvicorn raises the signal again once it has stopped, which would cut the loops short.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, shut_down)
    stop = Event()
    with ThreadPoolExecutor(max(len(loops), 1)) as threads:
        running = [threads.submit(loop, stop) for loop in loops]
        for future in running:
            future.add_done_callback(shut_down)
        try:
            server.run([listener])
        finally:
            stop.set()
    for future in running:
        future.result()

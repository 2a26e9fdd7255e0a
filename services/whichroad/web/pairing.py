"""Adding a vehicle: its token, and what to enter in each app that can send for it."""

import io
import ipaddress
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import quote, urlencode, urlsplit

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from whichroad.errors import InputError
from whichroad.messages.observations import check_vehicle
from whichroad.messages.times import iso_second
from whichroad.runtime.clock import now_ms
from whichroad.web.schemas import Answer
from whichroad.web.server import OPERATOR_ONLY
from whichroad.web.tokens import Role, Tokens

USUAL_GATEWAY_PORT = 5055

# No quote or brace, which OsmAnd's templates would take for their own.
_ADDRESS = re.compile(
    r"https?://(?:[\w.-]{1,253}|\[[\da-f:.]{2,45}\])(?::\d{1,5})?(?:/[\w.~%/-]{0,200})?", re.I
)
# OsmAnd's {3}, which its own example calls hdop, is the accuracy in metres.
_OSMAND_QUERY = "lat={0}&lon={1}&timestamp={2}&accuracy={3}&speed={5}&bearing={6}&speed_unit=mps"
# By default Traccar Client does without GPS, and on Android reports at most every 30 s.
_TRACCAR_SETTINGS = {
    "accuracy": "high",
    "distance": 50,
    "interval": 10,
    "fastest_interval": 5,
    "buffer": "true",
}


@dataclass(frozen=True)
class Gateway:
    """Where vehicles reach it. With no `url`, that is taken from the request for a token."""

    url: str = ""
    is_elsewhere: bool = False  # than the server that is asked


class NewVehicle(BaseModel):
    model_config = ConfigDict(extra="forbid")

    vehicle: str = Field(description="Its name.")
    gateway: str = Field(
        "", description="Where it reaches the gateway, if not at the server's --gateway-url."
    )


class Setup(Answer):
    app: str
    address: str = Field(description="To copy into the app; for the agent, its command.")
    steps: list[str]
    qr_svg: str | None = Field(description="An SVG image for the phone to scan.")


class Issued(Answer):
    name: str
    role: str
    token: str
    issued: str = Field(description="By the server's clock, for `from` in /api/refusals.")
    vehicle: str | None = Field(description="The name, if the token is a vehicle's.")
    gateway: str
    warnings: list[str] = Field(description="Why a vehicle might not reach that gateway, or not safely.")
    apps: list[Setup]


def routes(tokens: Tokens, gateway: Gateway) -> APIRouter:
    router = APIRouter(tags=["operations"], dependencies=[OPERATOR_ONLY])

    @router.post("/api/tokens")
    def issue_token(
        request: Request,
        response: Response,
        new: NewVehicle | None = None,
        name: Annotated[str, Query(description="Instead of a body: whose token it is.")] = "",
        role: Literal["vehicle", "fleet", "match"] = "vehicle",
    ) -> Issued:
        """Make a token, with the setup of each app.

        By `role` it writes that vehicle, writes any vehicle, or only calls the OSRM endpoint.
        """
        name = check_vehicle(new.vehicle if new else name)
        stated = checked_address(new.gateway, "gateway") if new and new.gateway else gateway.url
        url, token = stated or _as_asked(request, gateway), tokens.issue(Role(role), name)
        response.headers["Cache-Control"] = "no-store"
        return Issued(
            name=name,
            role=role,
            token=token,
            issued=iso_second(now_ms()),
            vehicle=name if role == "vehicle" else None,
            gateway=url,
            warnings=_warnings(url, is_guess=gateway.is_elsewhere and not stated),
            apps=_setups(url, name, token) if role == "vehicle" else [],
        )

    return router


def checked_address(url: str, option: str) -> str:
    if not (url.isascii() and _ADDRESS.fullmatch(url := url.strip())):
        raise InputError(f"{option}: give the gateway's address alone, such as https://fleet.example.com")
    return url.rstrip("/")


def _as_asked(request: Request, gateway: Gateway) -> str:
    """Behind a proxy, only a browser's Origin still has the scheme and host that the outside uses."""
    origin = request.headers.get("origin", "")
    url = checked_address(origin if _ADDRESS.fullmatch(origin) else str(request.base_url), "Host")
    return f"{re.sub(r':[0-9]+$', '', url)}:{USUAL_GATEWAY_PORT}" if gateway.is_elsewhere else url


def _warnings(url: str, is_guess: bool) -> list[str]:
    warnings = []
    if is_guess:
        warnings.append(f"{url} is a guess. Give the gateway's address here, or in WHICHROAD_GATEWAY_URL.")
    if _is_this_machine(urlsplit(url).hostname or ""):
        warnings.append(
            f"A phone cannot reach {url}, which works only on the server itself. Let it in through a proxy "
            "with TLS, or with --host 0.0.0.0, and give that address here or in --gateway-url."
        )
    elif urlsplit(url).scheme == "http":
        warnings.append("Without https, anyone on the way can read the token and the positions.")
    return warnings


def _is_this_machine(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host.rpartition(".")[2] == "localhost"


def _setups(gateway: str, vehicle: str, token: str) -> list[Setup]:
    address = f"{gateway}/osmand/{token}"
    # From a scan, Traccar Client takes the address without its query, and the query as its settings.
    settings = urlencode({"id": vehicle, **_TRACCAR_SETTINGS}, quote_via=quote)
    traccar = [
        "In Traccar Client, open Settings and scan the code with the button at the top.",
        f"Or enter the address as Server URL and {vehicle} as Device identifier, and choose high accuracy.",
        "Turn tracking on, and let the app use the location all the time.",
    ]
    osmand = [
        "In OsmAnd, turn on the Trip recording plugin, and Online tracking in its settings.",
        "Scan the code with the phone's camera, copy its text, and paste all of it as Web address.",
        "Choose the longest Time buffer, as OsmAnd drops what it could not send in that time.",
        "Start recording a trip. OsmAnd sends only while it records.",
    ]
    agent = [
        "On the vehicle's computer, in a copy of whichroad: "
        "pip install -r deploy/requirements-vehicle.txt && pip install --no-deps .",
        "Run the command. With no camera, leave out --camera. With no gpsd, give --gps a serial device.",
    ]
    command = f"WHICHROAD_TOKEN={token} whichroad agent --gateway {shlex.quote(gateway)} --camera /dev/video0"
    template = f"{address}?{_OSMAND_QUERY}"
    return [
        Setup(app="Traccar Client", address=address, steps=traccar, qr_svg=_qr(f"{address}?{settings}")),
        Setup(app="OsmAnd", address=template, steps=osmand, qr_svg=_qr(template)),
        Setup(app="whichroad agent", address=f"{command} --gps gpsd", steps=agent, qr_svg=None),
    ]


def _qr(text: str) -> str:
    import segno  # which few processes ever need

    image = io.BytesIO()
    segno.make_qr(text).save(image, "svg", xmldecl=False, omitsize=True, light="white", nl=False)
    return image.getvalue().decode()

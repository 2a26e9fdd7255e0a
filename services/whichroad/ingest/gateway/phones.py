"""The protocols that fleets already speak: OsmAnd, Traccar Client and a Traccar server's forwarding."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from whichroad.errors import InputError
from whichroad.messages.times import parse_time

MPS_PER_UNIT = {"knots": 1852 / 3600, "mps": 1.0, "kmh": 1 / 3.6, "mph": 0.44704}
_FASTEST_MPS = 350
_WIDEST_ACCURACY_M = 1e6


class UnusableError(ValueError):
    """A fix that will never be of use, however often it is sent. The message is a metric's label."""


class Fix(NamedTuple):
    time_ms: int
    lat: float
    lon: float
    speed_mps: float
    heading_deg: float
    accuracy_m: float


class Report(NamedTuple):
    """What one request said: its fixes, and the reason for each that is of no use."""

    vehicle: str
    fixes: list[Fix]
    unusable: list[str]


def from_fields(fields: Mapping[str, str], mps_per_unit: float, now_ms: int) -> Report:
    """A query string or a form."""
    lat, _, lon = fields.get("location", "").partition(",")
    report = Report(fields.get("id") or fields.get("deviceid", ""), [], [])
    try:
        if fields.get("valid", "true").lower() not in ("true", "1"):
            raise UnusableError("no_fix")
        report.fixes.append(
            _fix(
                read_time_ms(fields.get("timestamp") or now_ms),
                fields.get("lat", lat),
                fields.get("lon", lon),
                _unless_zero(fields.get("speed")) * mps_per_unit,
                _unless_zero(fields.get("bearing") or fields.get("heading")),
                fields.get("accuracy"),
            )
        )
    except UnusableError as error:
        report.unusable.append(str(error))
    return report


def from_client_json(body: bytes, now_ms: int) -> Report:
    """Traccar Client 9: `location` is one fix, or a list of them."""
    message = _json_object(body)
    report = Report(_name(message.get("device_id")), [], [])
    locations = message.get("location")
    for location in map(_object, locations if isinstance(locations, list) else [locations]):
        coords = _object(location.get("coords"))
        try:
            report.fixes.append(
                _fix(
                    read_time_ms(location.get("timestamp") or now_ms),
                    *map(coords.get, ("latitude", "longitude", "speed", "heading", "accuracy")),
                )
            )
        except UnusableError as error:
            report.unusable.append(str(error))
    return report


def from_forwarded_json(body: bytes) -> Report:
    """A Traccar server's `forward.type=json`. The vehicle is the device's identifier, not its row number."""
    message = _json_object(body)
    position = _object(message.get("position"))
    report = Report(_name(_object(message.get("device")).get("uniqueId")), [], [])
    try:
        if position.get("valid") is False:
            raise UnusableError("no_fix")
        report.fixes.append(
            _fix(
                read_time_ms(position.get("fixTime")),
                position.get("latitude"),
                position.get("longitude"),
                _unless_zero(position.get("speed")) * MPS_PER_UNIT["knots"],
                _unless_zero(position.get("course")),
                position.get("accuracy"),
            )
        )
    except UnusableError as error:
        report.unusable.append(str(error))
    return report


def read_time_ms(value: object) -> int:
    with suppress(InputError):
        if (time_ms := parse_time(str(value), "time")) > 0:
            return time_ms
    raise UnusableError("bad_time")


def _fix(time_ms: int, *values: object) -> Fix:
    lat, lon, speed_mps, heading_deg, accuracy_m = map(_number, values)
    if values[0] in (None, "") or values[1] in (None, "") or lat == lon == 0:
        raise UnusableError("no_fix")
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise UnusableError("bad_position")
    return Fix(
        time_ms,
        lat,
        lon,
        speed_mps if 0 <= speed_mps <= _FASTEST_MPS else math.nan,
        heading_deg if 0 <= heading_deg <= 360 else math.nan,
        accuracy_m if 0 < accuracy_m <= _WIDEST_ACCURACY_M else math.nan,
    )


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _unless_zero(value: object) -> float:
    """These senders write 0 for a speed or a course that they do not know."""
    return _number(value) or math.nan


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body, type=dict[str, Any])
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise UnusableError("malformed") from None


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _name(value: object) -> str:
    return str(value) if isinstance(value, str | int) else ""

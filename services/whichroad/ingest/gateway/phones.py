"""The protocols that fleets already speak: OsmAnd, Traccar Client and a Traccar server's forwarding."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import msgspec

from whichroad.errors import InputError
from whichroad.ingest.tracks.options import SpeedUnit
from whichroad.messages.times import parse_time

MAX_LOCATIONS = 20_000  # more than a body has room for, unless they are hollow

_FASTEST_MPS = 350
_WIDEST_ACCURACY_M = 1e6
_LATITUDE_OR_NMEA = re.compile(r"(?i)(latitude\w{0,9}|(?<![a-z])lat)': \W{0,3}\d|(rmc|gga),")
_DEGREES = re.compile(r"(?<![\d:.])\d{1,3}\.\d{4}")
_CLIENT_LAYOUT = (
    'JSON must be {"device_id": ..., "location": {"timestamp": ..., "coords": {"latitude": ..., '
    '"longitude": ...}}}, where `location` may be a list'
)
_FORWARDED_LAYOUT = (
    'the body must be {"device": {"uniqueId": ...}, "position": {"fixTime": ..., "latitude": ..., '
    '"longitude": ...}}; set Traccar\'s forward.type to json'
)


class LayoutError(InputError):
    """A request that may hold good fixes in a form that is not read. Its sender must keep it."""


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


def from_fields(fields: Mapping[str, str], now_ms: int) -> Report:
    """A query string or a form. The fix has no speed yet, as its unit depends on the sender."""
    lat, _, lon = fields.get("location", "").partition(",")
    if not has_position(fields) and _mentions_position(fields):
        raise LayoutError("give the position as `lat` and `lon`, with `id` and `timestamp`")
    report = Report(fields.get("id") or fields.get("deviceid", ""), [], [])
    with noting_unusable(report):
        if fields.get("valid", "true").lower() not in ("true", "1"):
            raise UnusableError("no_fix")
        time_ms = read_time_ms(fields.get("timestamp") or _time_by_hand(fields) or now_ms)
        heading = unless_zero(fields.get("bearing") or fields.get("heading"))
        place = fields.get("lat", lat), fields.get("lon", lon)
        report.fixes.append(checked_fix(time_ms, *place, None, heading, fields.get("accuracy")))
    return report


def _time_by_hand(fields: Mapping[str, str]) -> int | None:
    """People who write a URL by hand call it `time`, and may spell it in any way."""
    try:
        return read_time_ms(fields["time"]) if fields.get("time") else None
    except UnusableError:
        raise LayoutError("give `lat` and `lon` with a `timestamp` in epoch seconds or ISO 8601") from None


def has_position(fields: Mapping[str, str]) -> bool:
    return fields.keys() >= {"lat", "lon"} or "location" in fields


def from_client_json(body: bytes, now_ms: int) -> Report:
    """Traccar Client 9: `location` is one fix, or a list of them, which may be called `locations`."""
    message = _json_object(body, _CLIENT_LAYOUT)
    report = Report(name_of(message.get("device_id")), [], [])
    locations = message.get("location") or message.get("locations")
    is_heartbeat = message.keys() <= {"device_id", "location", "locations"}
    if not locations and not is_heartbeat:
        raise LayoutError(_CLIENT_LAYOUT)
    locations = locations if isinstance(locations, list) and locations else [locations]
    if len(locations) > MAX_LOCATIONS:
        raise LayoutError(f"send at most {MAX_LOCATIONS:,} locations at a time")
    for location in locations:
        coords, time = _object(_object(location).get("coords")), _object(location).get("timestamp")
        is_read = coords.keys() >= {"latitude", "longitude"} and (time or len(locations) == 1)
        if not is_read and location and (not isinstance(location, dict) or _mentions_position(location)):
            raise LayoutError(_CLIENT_LAYOUT)
        with noting_unusable(report):
            values = map(coords.get, ("latitude", "longitude", "speed", "heading", "accuracy"))
            report.fixes.append(checked_fix(read_time_ms(time or now_ms), *values))
    return report


def from_forwarded_json(body: bytes) -> Report:
    """A Traccar server's `forward.type=json`. The vehicle is the device's identifier, not its row number."""
    message = _json_object(body, _FORWARDED_LAYOUT)
    position = _object(message.get("position"))
    is_event_alone = "event" in message and not position
    if not (is_event_alone or position.keys() >= {"fixTime", "latitude", "longitude"}):
        raise LayoutError(_FORWARDED_LAYOUT)
    report = Report(name_of(_object(message.get("device")).get("uniqueId")), [], [])
    with noting_unusable(report):
        if is_event_alone or position.get("valid") is False:
            raise UnusableError("no_fix")
        report.fixes.append(
            checked_fix(
                read_time_ms(position["fixTime"]),
                position["latitude"],
                position["longitude"],
                unless_zero(position.get("speed")) * SpeedUnit.KNOTS.in_mps,
                unless_zero(position.get("course")),
                position.get("accuracy"),
            )
        )
    return report


@contextmanager
def noting_unusable(report: Report) -> Iterator[None]:
    try:
        yield
    except UnusableError as error:
        report.unusable.append(str(error))


def _mentions_position(content: object) -> bool:
    """What tells a position under other names from a heartbeat: a latitude, a pair of degrees, or NMEA."""
    try:
        text = str(content)
    except RecursionError:
        return True
    return bool(_LATITUDE_OR_NMEA.search(text)) or len(_DEGREES.findall(text)) >= 2


def read_time_ms(value: object) -> int:
    with suppress(InputError):
        if (time_ms := parse_time(str(value), "time")) > 0:
            return time_ms
    raise UnusableError("bad_time")


def plausible_speed(speed_mps: float) -> float:
    return speed_mps if 0 <= speed_mps <= _FASTEST_MPS else math.nan


def checked_fix(time_ms: int, *values: object) -> Fix:
    lat, lon, speed_mps, heading_deg, accuracy_m = map(number_of, values)
    if values[0] in (None, "") or values[1] in (None, "") or lat == lon == 0:
        raise UnusableError("no_fix")
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise UnusableError("bad_position")
    return Fix(
        time_ms,
        lat,
        lon,
        plausible_speed(speed_mps),
        heading_deg if 0 <= heading_deg <= 360 else math.nan,
        accuracy_m if 0 < accuracy_m <= _WIDEST_ACCURACY_M else math.nan,
    )


def number_of(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def unless_zero(value: object) -> float:
    """These senders write 0 for a speed or a course that they do not know."""
    return number_of(value) or math.nan


def _json_object(body: bytes, layout: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body, type=dict[str, Any])
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise LayoutError(layout) from None


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def name_of(value: object) -> str:
    return str(value) if isinstance(value, str | int) else ""

"""A request to OSRM's match service, read into observations."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import polyline

from whichroad.messages.observations import Observations
from whichroad.messages.row_order import own_times
from whichroad.messages.steps import nominal_ms, steps_m
from whichroad.messages.table import Column

MAX_POINTS = 2000
_TOO_MANY = f"Too many trace coordinates; the limit is {MAX_POINTS}"
ANNOTATIONS = ("distance", "duration", "speed", "weight", "nodes", "datasources")

_UNTIMED_START_MS = 1_600_000_000_000

_CHOICES = {  # the first is the default
    "geometries": ("polyline", "polyline6", "geojson"),
    "overview": ("simplified", "full", "false", "by_legs"),
    "skip_waypoints": ("false", "true"),
    "steps": ("false", "true"),
    "gaps": ("split", "ignore"),
    "snapping": ("default", "any"),
    "tidy": ("false", "true"),
    "generate_hints": ("true", "false"),
}
_OTHERS = ("timestamps", "radiuses", "bearings", "annotations", "waypoints", "hints", "approaches", "token")
_decode_object = msgspec.json.Decoder(dict[str, object]).decode
# No coordinate takes over 7 characters, and decoding a longer number would take quadratic time.
_POLYLINE = re.compile(r"polyline(6?)\(((?:[_-~]{0,6}[?-^])++)\)")


class OsrmError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class MatchRequest:
    trace: Observations
    choices: Mapping[str, str]
    annotations: tuple[str, ...]
    waypoints: Sequence[int]  # the points at which legs end


def read_posted(body: bytes) -> tuple[str, dict[str, str]]:
    """The coordinates and options of OSRM's POST form, spelt as in a URL."""
    try:
        options = {name: _spelt(name, value) for name, value in _decode_object(body).items()}
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise OsrmError("InvalidQuery", f"The body must be a JSON object with coordinates: {error}") from None
    return options.pop("coordinates", ""), options


def _spelt(name: str, value: object) -> str:
    if isinstance(value, list):
        return ("," if name in ("annotations", "") else ";").join(_spelt("", item) for item in value)
    return "" if value is None else str(value)


def read_request(coordinates: str, options: Mapping[str, str]) -> MatchRequest:
    options = {name: value.lower() for name, value in options.items() if value}  # Python spells it True
    for name, value in options.items():
        if name not in _CHOICES and name not in _OTHERS:
            raise OsrmError("InvalidOptions", f"The option {name[:40]} is not supported")
        if name in _CHOICES and value not in _CHOICES[name]:
            allowed = " or ".join(_CHOICES[name])
            raise OsrmError("InvalidOptions", f"{name}={value[:40]} is not supported; use {allowed}")
    lat, lon = _positions(coordinates.removesuffix(".json"))
    trace = Observations.of(
        len(lat),
        vehicle="trace",
        time_ms=_times_ms(options, lat, lon),
        lat=lat,
        lon=lon,
        accuracy_m=_per_point(options, "radiuses", len(lat), 1e6),
        heading_deg=_per_point(options, "bearings", len(lat), 360),
    )
    choices = {name: options.get(name, allowed[0]) for name, allowed in _CHOICES.items()}
    return MatchRequest(trace, choices, _annotations(options), _waypoints(options, len(lat)))


def _annotations(options: Mapping[str, str]) -> tuple[str, ...]:
    wanted = options.get("annotations", "false")
    annotations = {"false": (), "true": ANNOTATIONS}.get(wanted, tuple(dict.fromkeys(wanted.split(","))))
    if not set(annotations) <= set(ANNOTATIONS):
        known = ",".join(ANNOTATIONS)
        raise OsrmError("InvalidOptions", f"annotations={wanted[:40]} is not supported; use true or {known}")
    return annotations


def _waypoints(options: Mapping[str, str], count: int) -> Sequence[int]:
    if "waypoints" not in options:
        return range(count)
    chosen = [
        int(cell) if re.fullmatch("[0-9]{1,9}", cell) else -1 for cell in options["waypoints"].split(";")
    ]
    if min(chosen) != 0 or max(chosen) != count - 1:
        raise OsrmError(
            "InvalidValue", "waypoints must be indexes that include the first and last coordinate"
        )
    return sorted(set(chosen))


def _positions(text: str) -> tuple[Column, Column]:
    if len(text) > 64 * MAX_POINTS:  # more than any point takes, so it need not be read
        raise OsrmError("TooBig", _TOO_MANY)
    try:
        if encoded := _POLYLINE.fullmatch(text):
            pairs = polyline.decode(encoded[2], int(encoded[1] or 5), geojson=True)
        else:
            pairs = [(float(lon), float(lat)) for lon, lat in (pair.split(",") for pair in text.split(";"))]
    except (ValueError, IndexError, OverflowError):
        raise OsrmError("InvalidQuery", "Coordinates must be lon,lat;lon,lat;... or polyline(...)") from None
    if len(pairs) < 2:
        raise OsrmError("InvalidOptions", "Number of coordinates needs to be at least two")
    if len(pairs) > MAX_POINTS:
        raise OsrmError("TooBig", _TOO_MANY)
    lon, lat = np.array(pairs, float).T
    if not ((np.abs(lat) <= 90) & (np.abs(lon) <= 180)).all():
        raise OsrmError("InvalidValue", "Invalid coordinate value")
    return lat, lon


def _times_ms(options: Mapping[str, str], lat: Column, lon: Column) -> Column:
    if "timestamps" not in options:
        return np.cumsum(np.append(_UNTIMED_START_MS, nominal_ms(steps_m(np.column_stack([lat, lon])))))
    seconds = _per_point(options, "timestamps", len(lat), 2**32)
    if not (np.diff(seconds) >= 0).all():
        raise OsrmError("InvalidValue", "timestamps must all be given, and must not decrease")
    return np.sort(own_times(np.zeros(len(lat)), np.rint(1000 * seconds).astype(np.int64), lat, lon))


def _per_point(options: Mapping[str, str], name: str, count: int, largest: float) -> Column:
    """NaN where a value is left out. A bearing's range is not needed, since a heading is only evidence."""
    cells = options[name].split(";") if name in options else [""] * count
    if len(cells) != count:
        raise OsrmError("InvalidOptions", f"{name} has {len(cells)} values for {count} coordinates")
    try:
        values = np.array([math.nan if c in ("", "unlimited") else float(c.split(",")[0]) for c in cells])
    except ValueError:
        raise OsrmError("InvalidQuery", f"{name} must be numbers with ; between them") from None
    if ((values < 0) | (values > largest)).any():
        raise OsrmError("InvalidValue", f"{name} must be between 0 and {largest:.0f}")
    return values

"""A request to OSRM's match service, read into observations."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polyline

from whichroad.messages.observations import Observations
from whichroad.messages.table import Column
from whichroad.roads.geodesy import UNITS_PER_DEGREE, metres_per_unit

MAX_POINTS = 2000
ANNOTATIONS = ("distance", "duration", "speed")

# A trace with no times is matched by its shape, as if driven at a steady speed with no break.
_UNTIMED_MPS = 50 / 3.6
_UNTIMED_STEP_MS = (1000, 240_000)
_UNTIMED_START_MS = 1_600_000_000_000

_CHOICES = {  # the first is the default
    "geometries": ("polyline", "polyline6", "geojson"),
    "overview": ("simplified", "full", "false"),
    "skip_waypoints": ("false", "true"),
    "steps": ("false",),
    "gaps": ("split",),
    "snapping": ("default",),
    "tidy": ("false", "true"),
    "generate_hints": ("true", "false"),
}
_OTHERS = ("timestamps", "radiuses", "bearings", "annotations", "hints", "token")
_POLYLINE = re.compile(r"polyline(6?)\(([?-~]+)\)")


class OsrmError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class MatchRequest:
    trace: Observations
    choices: Mapping[str, str]
    annotations: tuple[str, ...]


def read_request(coordinates: str, options: Mapping[str, str]) -> MatchRequest:
    for name, value in options.items():
        if name not in _CHOICES and name not in _OTHERS:
            raise OsrmError("InvalidOptions", f"The option {name} is not supported")
        if name in _CHOICES and value not in _CHOICES[name]:
            allowed = " or ".join(_CHOICES[name])
            raise OsrmError("InvalidOptions", f"{name}={value} is not supported; use {allowed}")
    wanted = options.get("annotations", "false")
    annotations = () if wanted == "false" else tuple(wanted.split(","))
    if not set(annotations) <= set(ANNOTATIONS):
        raise OsrmError(
            "InvalidOptions", f"annotations={wanted} is not supported; use {','.join(ANNOTATIONS)}"
        )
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
    return MatchRequest(trace, {name: options.get(name, ok[0]) for name, ok in _CHOICES.items()}, annotations)


def offsets_m(origins: Column, places: Column) -> Column:
    """Metres (north, east) from each of (n, 2) origins, in degrees (lat, lon), to a place near it."""
    east, north = metres_per_unit(origins[:, 0] * UNITS_PER_DEGREE)
    degrees = (places - origins + 180) % 360 - 180
    return np.asarray(degrees * UNITS_PER_DEGREE * np.column_stack([north, east]))


def _positions(text: str) -> tuple[Column, Column]:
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
        raise OsrmError("TooBig", f"Too many trace coordinates; the limit is {MAX_POINTS}")
    lon, lat = np.array(pairs, float).T
    if not ((np.abs(lat) <= 90) & (np.abs(lon) <= 180)).all():
        raise OsrmError("InvalidValue", "Invalid coordinate value")
    return lat, lon


def _times_ms(options: Mapping[str, str], lat: Column, lon: Column) -> Column:
    if "timestamps" not in options:
        places = np.column_stack([lat, lon])
        steps_ms = np.hypot(*offsets_m(places[:-1], places[1:]).T) / _UNTIMED_MPS * 1000
        return _UNTIMED_START_MS + np.append(0, np.cumsum(steps_ms.clip(*_UNTIMED_STEP_MS))).astype(np.int64)
    seconds = _per_point(options, "timestamps", len(lat), 2**32)
    if not (np.diff(seconds) >= 0).all():
        raise OsrmError("InvalidValue", "timestamps must all be given, and must not decrease")
    # Whole seconds are all that OSRM takes, so fixes that share one are spread across it.
    first, last = np.searchsorted(seconds, seconds), np.searchsorted(seconds, seconds, "right")
    return np.asarray(np.rint(1000 * (seconds + (np.arange(len(lat)) - first) / (last - first))), np.int64)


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

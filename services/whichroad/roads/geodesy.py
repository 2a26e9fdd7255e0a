"""Metres from degrees on the WGS 84 ellipsoid. The scale is taken at each place, so a map has no origin."""

from typing import Any

import numpy as np

UNITS_PER_DEGREE = 10_000_000  # OSM's own resolution, about 1 cm
RADIANS_PER_UNIT = np.pi / 180 / UNITS_PER_DEGREE

_EQUATOR_RADIUS_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 6.69437999014e-3


def metres_per_unit(lat: Any) -> tuple[Any, Any]:
    """Metres east and north in one unit at a latitude given in units. Takes numbers or arrays."""
    cos = np.cos(lat * RADIANS_PER_UNIT)
    flattening = 1 - _ECCENTRICITY_SQUARED * (1 - cos * cos)
    across = _EQUATOR_RADIUS_M * RADIANS_PER_UNIT / np.sqrt(flattening)
    return across * cos, across * (1 - _ECCENTRICITY_SQUARED) / flattening


def metres_between(lat: Any, lon: Any, to_lat: Any, to_lon: Any) -> Any:
    """Of positions in degrees that lie near each other."""
    east_scale, north_scale = metres_per_unit((lat + to_lat) / 2 * UNITS_PER_DEGREE)
    return UNITS_PER_DEGREE * np.hypot(
        ((to_lon - lon + 180) % 360 - 180) * east_scale, (to_lat - lat) * north_scale
    )


def to_units(degrees: Any) -> Any:
    return np.rint(np.asarray(degrees, np.float64) * UNITS_PER_DEGREE).astype(np.int64)


def offsets_m(origins: Any, places: Any) -> Any:
    """Metres (north, east) from each of (n, 2) origins, in degrees (lat, lon), to a place near it."""
    east, north = metres_per_unit(origins[:, 0] * UNITS_PER_DEGREE)
    degrees = (places - origins + 180) % 360 - 180
    return degrees * UNITS_PER_DEGREE * np.column_stack([north, east])


def project(offsets: Any, steps: Any) -> tuple[Any, Any]:
    """For (n, 2) steps and places as offsets from their starts: the share along each, and the metres off."""
    share = np.clip((steps * offsets).sum(1) / np.maximum((steps * steps).sum(1), 1e-9), 0, 1)
    return share, np.hypot(*(offsets - share[:, None] * steps).T)

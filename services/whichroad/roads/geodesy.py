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


def to_units(degrees: Any) -> Any:
    return np.rint(np.asarray(degrees, np.float64) * UNITS_PER_DEGREE).astype(np.int64)

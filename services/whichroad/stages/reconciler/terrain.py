"""The map as the kernels see it, and positions on its edges."""

import math
from typing import NamedTuple

import numpy as np

from whichroad.roads import RoadMap
from whichroad.roads.geodesy import UNITS_PER_DEGREE, metres_per_unit
from whichroad.roads.graph import MOTORWAY
from whichroad.stages.reconciler.compiled import Rows, as_argument, kernel
from whichroad.stages.reconciler.marks import CANDIDATE_SLOTS, EDGE_SLOTS, PATH_SLOTS, EdgeMark, RoadMark

kernel(metres_per_unit)

_LONGEST_UNIT_M = 0.0112
_HALF_TURN = 180 * UNITS_PER_DEGREE


class Terrain(NamedTuple):
    """A `Graph`'s arrays, and the tables of marks on them."""

    edges: Rows
    turns: Rows
    points: Rows
    extent: Rows
    rows: Rows
    cells: Rows
    segments: Rows
    originals: Rows
    edge_marks: list[EdgeMark]
    candidate_marks: list[RoadMark]
    path_marks: list[RoadMark]


def terrain_of(road_map: RoadMap) -> Terrain:
    tables = (EDGE_SLOTS, EdgeMark), (CANDIDATE_SLOTS, RoadMark), (PATH_SLOTS, RoadMark)
    return Terrain(*road_map.graph, *(as_argument(np.zeros(slots, kind.dtype)) for slots, kind in tables))


@kernel
def distance_m(lat: int, lon: int, to_lat: int, to_lon: int) -> float:
    east_scale, north_scale = metres_per_unit(0.5 * lat + 0.5 * to_lat)
    east = ((float(to_lon) - lon + _HALF_TURN) % (2 * _HALF_TURN) - _HALF_TURN) * east_scale
    return math.sqrt(east**2 + ((float(to_lat) - lat) * north_scale) ** 2)


@kernel
def is_within(lat: int, lon: int, to_lat: int, to_lon: int, metres: float) -> bool:
    """As `distance_m(...) <= metres`, but most often with no trigonometry."""
    most_m = _LONGEST_UNIT_M * (abs(float(to_lat) - lat) + abs(float(to_lon) - lon))
    return most_m <= metres or distance_m(lat, lon, to_lat, to_lon) <= metres


@kernel
def is_motorway(edges: Rows, edge: int) -> bool:
    return bool(edge >= 0 and edges[edge]["flags"] & MOTORWAY != 0)


@kernel
def way_of(edges: Rows, edge: int) -> int:
    """A number for an edge's way and direction. A negative edge, which is no road, stands for itself."""
    return 2 * int(edges[edge]["way"]) + (edge & 1) if edge >= 0 else edge


@kernel
def real_road(terrain: Terrain, edge: int) -> int:
    """An edge's road, or the one of which that is a copy."""
    copy = (edge >> 1) - (len(terrain.edges) // 2 - 1 - len(terrain.originals))
    return int(terrain.originals[copy]) if copy >= 0 else edge >> 1


@kernel
def is_on_map(extents: Rows, lat: int, lon: int) -> bool:
    extent = extents[0]
    return bool(extent["south"] <= lat <= extent["north"] and extent["west"] <= lon <= extent["east"])


@kernel
def position(edges: Rows, points: Rows, edge: int, offset_m: float) -> tuple[int, int]:
    """Latitude and longitude at a distance from an edge's start."""
    along_m = edges[edge]["length_m"] - offset_m if edge & 1 else offset_m
    point, last = edges[edge]["first_point"] + 1, edges[edge + 2]["first_point"] - 1
    while point < last and points[point]["offset_m"] < along_m:
        point += 1
    a, b = points[point - 1], points[point]
    share = min(max((along_m - a["offset_m"]) / max(b["offset_m"] - a["offset_m"], 1e-6), 0.0), 1.0)
    return round(a["lat"] + share * (b["lat"] - a["lat"])), round(a["lon"] + share * (b["lon"] - a["lon"]))

"""The map as the kernels see it, and positions on its edges."""

import math
from typing import NamedTuple

import numpy as np

from whichroad.roads import RoadMap
from whichroad.roads.geodesy import UNITS_PER_DEGREE, metres_per_unit
from whichroad.roads.graph import MOTORWAY, Records
from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.workspace import MARK, ROAD_MARK

kernel(metres_per_unit)

_HALF_TURN = 180 * UNITS_PER_DEGREE


class Terrain(NamedTuple):
    """A `Graph`'s arrays, and marks for searching it."""

    edges: Records
    turns: Records
    points: Records
    extent: Records
    rows: Records
    cells: Records
    segments: Records
    marks: Records
    road_marks: Records


def terrain_of(road_map: RoadMap) -> Terrain:
    edges = len(road_map.graph.edges)
    return Terrain(*road_map.graph, np.zeros(edges, MARK), np.zeros(edges // 2, ROAD_MARK))


@kernel
def distance_m(lat: int, lon: int, to_lat: int, to_lon: int) -> float:
    east_scale, north_scale = metres_per_unit(0.5 * lat + 0.5 * to_lat)
    east = ((to_lon - lon + _HALF_TURN) % (2 * _HALF_TURN) - _HALF_TURN) * east_scale
    return math.sqrt(east**2 + ((to_lat - lat) * north_scale) ** 2)


@kernel
def is_motorway(edges: Records, edge: int) -> bool:
    return bool(edge >= 0 and edges[edge]["flags"] & MOTORWAY != 0)


@kernel
def way_of(edges: Records, edge: int) -> int:
    return int(edges[edge]["way"]) if edge >= 0 else -1


@kernel
def is_on_map(extent: Record, lat: int, lon: int) -> bool:
    return bool(extent["south"] <= lat <= extent["north"] and extent["west"] <= lon <= extent["east"])


@kernel
def position(edges: Records, points: Records, edge: int, offset_m: float) -> tuple[int, int]:
    """Latitude and longitude at a distance from an edge's start."""
    along_m = edges[edge]["length_m"] - offset_m if edge & 1 else offset_m
    point, last = edges[edge]["first_point"] + 1, edges[edge + 2]["first_point"] - 1
    while point < last and points[point]["offset_m"] < along_m:
        point += 1
    a, b = points[point - 1], points[point]
    share = min(max((along_m - a["offset_m"]) / max(b["offset_m"] - a["offset_m"], 1e-6), 0.0), 1.0)
    return round(a["lat"] + share * (b["lat"] - a["lat"])), round(a["lon"] + share * (b["lon"] - a["lon"]))

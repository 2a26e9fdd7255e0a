"""An open map, and the questions that others ask of it."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from whichroad.messages.routes import RoadClass
from whichroad.roads import graph
from whichroad.roads.geodesy import UNITS_PER_DEGREE, metres_per_unit, to_units
from whichroad.roads.graph import Graph, MapArrays, Records
from whichroad.roads.grid import roads_in_box
from whichroad.roads.ragged import ranges


class Bounds(NamedTuple):
    south: float
    west: float
    north: float
    east: float


class Lines(NamedTuple):
    """Line k is the next `point_count[k]` of `lat` and `lon`, in degrees."""

    lat: Records
    lon: Records
    point_count: Records
    road_class: Records
    way_id: Records
    tunnel: Records


@dataclass(frozen=True, eq=False)
class RoadMap:
    """Read-only, so threads may share it. `id` is the same wherever the same file is opened."""

    id: str
    date: str  # of the extract, or else of its last edit to a road, in ISO 8601; empty if it has neither
    graph: Graph
    arrays: MapArrays

    @property
    def bounds(self) -> Bounds:
        return Bounds(*(int(self.graph.extent[0][side]) / UNITS_PER_DEGREE for side in Bounds._fields))

    def lines(
        self, south: float, west: float, north: float, east: float, least: RoadClass = RoadClass.FERRY
    ) -> Lines:
        """The roads in or just beside a box, down to the class `least`, each from junction to junction."""
        edges = self.graph.edges
        edge = 2 * roads_in_box(self.graph, *to_units(np.clip([south, west, north, east], -180, 180)))
        edge = edge[self.arrays.ways["road_class"][edges["way"][edge]] <= least]
        ways = self.arrays.ways[edges["way"][edge]]
        first = edges["first_point"][edge]
        counts = edges["first_point"][edge + 2] - first
        points = self.graph.points[ranges(first, counts)]
        lat, lon = points["lat"] / UNITS_PER_DEGREE, points["lon"] / UNITS_PER_DEGREE
        return Lines(lat, lon, counts, ways["road_class"], ways["id"], graph.are_tunnels(ways["flags"]))

    def names(self, numbers: Records) -> Records:
        """The text of each number, such as a way's `name`."""
        distinct, index = np.unique(numbers, return_inverse=True)
        text, starts = self.arrays.name_bytes.data, self.arrays.name_starts
        spans = zip(starts[distinct].tolist(), starts[distinct + 1].tolist(), strict=True)
        return np.array([str(text[start:stop], "utf-8") for start, stop in spans], object)[index]

    def name_of(self, way_id: int) -> str:
        """Of a way that is on the map."""
        ways = self.arrays.ways
        return str(self.names(ways["name"][[bisect_left(ways["id"], way_id)]])[0])

    def toll_points_before(self, edges: Records) -> Records:
        """The `graph.TOLL_POINT` at the start of each edge, which must have one."""
        is_backward, points = edges & 1, self.arrays.toll_points
        nodes = self.arrays.node_ids[self.graph.edges["first_point"][edges + 2 * is_backward] - is_backward]
        return np.asarray(points[np.searchsorted(points["node"], nodes)])

    def is_tunnel(self, way_ids: ArrayLike) -> Records:
        return self._has_flag(way_ids, graph.TUNNEL)

    def may_look_like_highway(self, way_ids: ArrayLike) -> Records:
        """True for fast dual carriageways that are not motorways."""
        return self._has_flag(way_ids, graph.HIGHWAY_LOOK)

    def metres_to_toll_booth(self, lat: ArrayLike, lon: ArrayLike) -> Records:
        """From each position to the nearest booth; infinite with no booth or no position."""
        north, east = (np.asarray(degrees, np.float64) * UNITS_PER_DEGREE for degrees in (lat, lon))
        east_scale, north_scale = metres_per_unit(north)
        nearest = np.full(north.shape, np.inf)
        points = self.arrays.toll_points
        for booth_lat, booth_lon in points[points["flags"] & graph.TOLL_BOOTH != 0][["lat", "lon"]].tolist():
            metres = np.hypot((north - booth_lat) * north_scale, (east - booth_lon) * east_scale)
            nearest = np.fmin(nearest, metres)
        return nearest

    def _has_flag(self, way_ids: ArrayLike, flag: int) -> Records:
        ways = self.arrays.ways
        wanted = np.asarray(way_ids, np.int64)
        found = ways[np.searchsorted(ways["id"], wanted).clip(max=len(ways) - 1)]
        return np.asarray((found["id"] == wanted) & (found["flags"] & flag != 0))

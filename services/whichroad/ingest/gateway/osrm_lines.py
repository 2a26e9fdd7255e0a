"""A route's stretches as unbroken lines, which OSRM calls matchings. A place is (lat, lon) in degrees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from whichroad.messages.routes import Fixes, Routes, Stretches
from whichroad.messages.table import Column
from whichroad.roads import RoadMap
from whichroad.roads.geodesy import offsets_m, project
from whichroad.roads.nearby import nodes_around
from whichroad.roads.ragged import ranges

JOINED_M = 50.0  # where a vehicle stood, its route may start again a little aside
_SILENCE_MS = 60_000  # at which OSRM splits a trace
_SAME_PLACE_M = 0.5
_NO_LENGTH_M = 0.05


@dataclass(frozen=True)
class Line:
    """Places with the distance along to each. The other fields have a row for each segment between two."""

    places: Column
    along_m: Column
    steps_m: Column  # north and east
    stretches: Stretches
    nodes: Column  # OSM's, behind and ahead
    corners_m: Column  # where it passes a node or turns back

    @classmethod
    def through(cls, road_map: RoadMap, places: Column, stretches: Stretches) -> Self:
        """`stretches` has the stretch of each place."""
        moves = np.append(True, apart_m(places[:-1], places[1:]) > _NO_LENGTH_M)
        kept = np.flatnonzero(moves) if moves[1:].any() else np.zeros(2, int)
        places, stretches = places[kept], stretches[kept[1:]]
        steps_m = offsets_m(places[:-1], places[1:])
        along_m = np.append(0, np.cumsum(np.hypot(*steps_m.T)))
        nodes = nodes_around(road_map, places[:-1], places[1:], stretches.way_id)
        is_corner = np.diff(nodes, axis=0).any(axis=1) | (nodes[1:, 0] == 0)
        return cls(places, along_m, steps_m, stretches, nodes, along_m[1:-1][is_corner])

    @classmethod
    def standing(cls, road_map: RoadMap, fixes: Fixes, name: str) -> Self:
        """Of no length, for fixes of a vehicle that did not move."""
        stretch = Stretches.of(1, way_id=fixes.way_id[0], name=name)
        return cls.through(road_map, np.array([[fixes.road_lat[0], fixes.road_lon[0]]]), stretch)

    def locate_m(self, time_ms: int, place: Column, least_m: float) -> float:
        """How far along a matched fix lies. Its time says which pass is meant where the line doubles back."""
        starts_ms = self.stretches.start_ms
        stop = np.searchsorted(starts_ms, max(time_ms, starts_ms[0]), "right")
        first = min(
            np.searchsorted(self.stretches.end_ms, time_ms), starts_ms.searchsorted(starts_ms[stop - 1])
        )
        segments = slice(max(first, self.along_m.searchsorted(least_m) - 1), stop)
        if segments.start >= stop:
            return least_m
        share, miss_m = project(offsets_m(self.places[segments], place), self.steps_m[segments])
        best = np.argmax(miss_m <= miss_m.min() + _SAME_PLACE_M)
        start_m, end_m = self.along_m[segments.start + best :][:2]
        return max(least_m, float(start_m + share[best] * (end_m - start_m)))

    def cuts_m(self, start_m: float, end_m: float) -> Column:
        """The two ends, and the corners between them."""
        first, last = np.searchsorted(self.corners_m, [start_m + _NO_LENGTH_M, end_m - _NO_LENGTH_M])
        return np.concatenate([[start_m], self.corners_m[first:last], [end_m]])

    def places_at(self, along_m: Column) -> Column:
        segment = self.segment_at(along_m)
        start_m, start, end = self.along_m[segment], self.places[segment], self.places[segment + 1]
        share = (along_m - start_m) / np.maximum(self.along_m[segment + 1] - start_m, _NO_LENGTH_M)
        return np.asarray(start + share[:, None] * (end - start))

    def segment_at(self, along_m: Column) -> Column:
        return np.searchsorted(self.along_m[1:-1], along_m)


def apart_m(origins: Column, places: Column) -> Column:
    """From each of (n, 2) origins, in degrees (lat, lon), to a place near it."""
    return np.asarray(np.hypot(*offsets_m(origins, places).T))


def lines_of(routes: Routes, road_map: RoadMap, times_ms: Column, *, split_at_gaps: bool) -> Iterator[Line]:
    """A line ends off the roads and, if asked, at a silence in `times_ms` that ends a trip."""
    stretches, counts = routes.stretches, routes.stretches.point_count
    first = np.cumsum(counts + stretches.rival_point_count) - counts - stretches.rival_point_count
    places = np.column_stack([routes.points.lat, routes.points.lon])
    rows = np.flatnonzero((stretches.way_id != 0) & (counts > 0))
    if not len(rows):
        return
    hole_m = apart_m(places[(first + counts - 1)[rows[:-1]]], places[first[rows[1:]]])
    trips = routes.spans.trip[routes.span_of_stretches()][rows]
    resumed_ms = times_ms[1:][np.diff(times_ms) > _SILENCE_MS]
    silences_before = np.searchsorted(resumed_ms, [stretches.end_ms[rows[:-1]], trips[1:]], "right")
    ends_trip = (np.diff(trips) != 0) & (silences_before[0] < silences_before[1])
    breaks = (np.diff(rows) > 1) | (hole_m > JOINED_M) | (ends_trip & split_at_gaps)
    for own in np.split(rows, np.flatnonzero(breaks) + 1):
        yield Line.through(
            road_map, places[ranges(first[own], counts[own])], stretches[own.repeat(counts[own])]
        )

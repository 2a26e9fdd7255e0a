"""Which of the map's segments lie near places, for many places at once. A place is (lat, lon) in degrees."""

from typing import NamedTuple

import numpy as np

from whichroad.roads.geodesy import UNITS_PER_DEGREE, offsets_m, project, to_units
from whichroad.roads.graph import Graph, Records
from whichroad.roads.ragged import ranges
from whichroad.roads.road_map import RoadMap


class _Pairs(NamedTuple):
    """A row for each place and each segment near it."""

    place: Records
    segment: Records
    way_id: Records
    distance_m: Records
    step_m: Records  # the segment, north and east


def other_ways_near(road_map: RoadMap, places: Records, way_ids: Records, within_m: Records) -> Records:
    """For each place, how many ways besides its own pass within its distance, or the grid's 80 m."""
    near = _pairs(road_map, places, reach=1)
    counts = (near.distance_m <= within_m[near.place]) & (near.way_id != way_ids[near.place])
    distinct = np.unique(np.column_stack([near.place, near.way_id])[counts], axis=0)
    return np.bincount(distinct[:, 0], minlength=len(places))


def nodes_around(road_map: RoadMap, starts: Records, ends: Records, way_ids: Records) -> Records:
    """(n, 2): the OSM nodes behind and ahead of each step along a way; 0 for a step that is not on it."""
    nodes, middles = np.zeros((len(starts), 2), np.int64), (starts + ends) / 2
    for reach in (0, 1):  # the place's own cell nearly always has the segment
        left = np.flatnonzero(nodes[:, 0] == 0)
        near = _pairs(road_map, middles[left], reach)
        own = np.flatnonzero(near.way_id == way_ids[left[near.place]])
        own = own[np.argsort(near.distance_m[own], kind="stable")]
        nearest = own[np.unique(near.place[own], return_index=True)[1]]
        step = left[near.place[nearest]]
        is_against = (near.step_m[nearest] * offsets_m(starts[step], ends[step])).sum(axis=1) < 0
        points = near.segment[nearest, None] + np.column_stack([is_against, ~is_against])
        nodes[step] = road_map.arrays.node_ids[points]
    return nodes


def _pairs(road_map: RoadMap, places: Records, reach: int) -> _Pairs:
    graph = road_map.graph
    place, segment = _in_cells(graph, to_units(places[:, 0]), to_units(places[:, 1]), reach)
    start, end = (
        np.column_stack([points["lat"], points["lon"]]) / UNITS_PER_DEGREE
        for points in (graph.points[segment], graph.points[segment + 1])
    )
    step_m = offsets_m(start, end)
    way_id = road_map.arrays.ways["id"][graph.edges["way"][2 * graph.points["road"][segment]]]
    return _Pairs(place, segment, way_id, project(offsets_m(start, places[place]), step_m)[1], step_m)


def _in_cells(graph: Graph, lat: Records, lon: Records, reach: int) -> tuple[Records, Records]:
    """Each place with each segment of the grid's cells within `reach` cells of its own."""
    extent = graph.extent[0]
    row = (lat - extent["south"]) // extent["cell_height"]
    column = (lon - extent["west"]) // extent["cell_width"]
    by_row = np.argsort(row)
    sorted_rows, rows = row[by_row], np.unique(row[:, None] + np.arange(-reach, reach + 1))
    found = [np.zeros((3, 0), np.int64)]
    for number in rows[(rows >= 0) & (rows < len(graph.rows) - 1)]:
        near = by_row[slice(*np.searchsorted(sorted_rows, [number - reach, number + reach + 1]))]
        cells = graph.cells[graph.rows[number] : graph.rows[number + 1] + 1]  # and one more, to end the last
        sides = np.searchsorted(cells["column"][:-1], [column[near] - reach, column[near] + reach + 1])
        found.append(np.vstack([near, cells["first_segment"][sides]]))
    place, first, stop = np.hstack(found)
    return np.repeat(place, stop - first), graph.segments[ranges(first, stop - first)]

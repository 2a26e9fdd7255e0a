"""Cuts an extract's ways into roads and joins them by turns."""

from dataclasses import dataclass

import numpy as np

from whichroad.messages.routes import RoadClass
from whichroad.roads import graph
from whichroad.roads.geodesy import metres_per_unit
from whichroad.roads.graph import Graph, MapArrays, Records
from whichroad.roads.grid import build_grid
from whichroad.roads.osm import Extract, Restriction
from whichroad.roads.ragged import ranges

# A fix has one nearest point on each road, so a road must not curl back past itself.
_MAX_CURL = np.radians(80)
_BEND_STEPS = np.radians([25, 55, 145])


@dataclass(frozen=True)
class _Segments:
    """In the order of the ways. `row` is the extract's row of the first end."""

    row: Records
    length_m: Records
    bearing: Records


def build_graph(extract: Extract) -> tuple[Graph, MapArrays]:
    segments = _segments(extract)
    starts_road = _road_starts(extract, segments)
    first = np.flatnonzero(starts_road)
    last = np.append(first[1:], len(starts_road)) - 1
    point_rows = np.insert(segments.row + 1, first, segments.row[first])
    points = _points(extract, segments, point_rows, first, last)

    def by_edge(along: Records, against: Records) -> Records:
        return np.column_stack([along, against]).ravel()

    start_row = by_edge(segments.row[first], segments.row[last] + 1)
    end_row = by_edge(segments.row[last] + 1, segments.row[first])
    all_edges = np.zeros(len(start_row) + 2, graph.EDGE)
    all_edges["first_point"] = np.repeat(np.append(first + np.arange(len(first)), len(points)), 2)
    edges = all_edges[:-2]
    edges["way"] = extract.way[start_row]
    ways = extract.ways[edges["way"]]
    edges["length_m"] = points["offset_m"][all_edges["first_point"][2:] - 1]
    edges["road_class"] = ways["road_class"]
    edges["free_flow_s"] = edges["length_m"] / ways["speed_mps"]
    edges["end_lat"], edges["end_lon"] = extract.lat[end_row], extract.lon[end_row]
    closed = ways["flags"] & np.tile([graph.NO_FORWARD, graph.NO_BACKWARD], len(first)) != 0
    at_booth = np.isin(extract.node, extract.toll_booths[:, 0])
    has_booth = np.logical_or.reduceat(at_booth[segments.row] | at_booth[segments.row + 1], first)
    edges["flags"] = ways["flags"] | graph.WRONG_WAY * closed | graph.TOLL_BOOTH * np.repeat(has_booth, 2)

    source, target = _pairs(extract.node[start_row], extract.node[end_row])
    leaving = by_edge(segments.bearing[first], segments.bearing[last] + np.pi)
    arriving = by_edge(segments.bearing[last], segments.bearing[first] + np.pi)
    turns = np.zeros(len(source), graph.TURN)
    turns["edge"] = target
    turns["kind"] = _turn_kinds(edges, ways, source, target, _angle(leaving[target] - arriving[source]))
    all_edges["first_turn"] = np.searchsorted(source, np.arange(len(all_edges)))
    _forbid(extract.restrictions, all_edges, turns, ways["id"], extract.node[end_row])

    names = [name.encode() for name in extract.names]
    rest = MapArrays(
        extract.ways,
        np.frombuffer(b"".join(names), np.uint8),
        np.cumsum([0, *map(len, names)]),
        np.ascontiguousarray(extract.toll_booths[:, 1:]),
        extract.node[point_rows],
    )
    return Graph(all_edges, turns, points, *build_grid(points)), rest


def _angle(radians: Records) -> Records:
    """The size of a change of direction, from 0 to pi."""
    return np.asarray(np.abs((radians + np.pi) % (2 * np.pi) - np.pi))


def _segments(extract: Extract) -> _Segments:
    row = np.flatnonzero(extract.follows) - 1
    east_scale, north_scale = metres_per_unit((extract.lat[row] + extract.lat[row + 1]) / 2)
    east = (extract.lon[row + 1] - extract.lon[row]) * east_scale
    north = (extract.lat[row + 1] - extract.lat[row]) * north_scale
    return _Segments(row, np.hypot(east, north), np.arctan2(east, north))


def _road_starts(extract: Extract, segments: _Segments) -> Records:
    _, node, uses = np.unique(extract.node, return_inverse=True, return_counts=True)
    cut = ~extract.follows[segments.row] | (uses[node[segments.row]] > 1)
    curl = np.cumsum(np.where(cut, 0, _angle(np.diff(segments.bearing, prepend=0))))
    curl -= np.maximum.accumulate(np.where(cut, curl, 0))
    return np.asarray(cut | (np.diff(curl // _MAX_CURL, prepend=0) > 0))


def _points(extract: Extract, segments: _Segments, rows: Records, first: Records, last: Records) -> Records:
    travelled = np.cumsum(np.insert(segments.length_m, first, 0))
    road = np.repeat(np.arange(len(first)), last - first + 2)
    points = np.zeros(len(rows), graph.POINT)
    points["lat"], points["lon"], points["road"] = extract.lat[rows], extract.lon[rows], road
    points["offset_m"] = travelled - travelled[first + np.arange(len(first))][road]
    return points


def _pairs(start_node: Records, end_node: Records) -> tuple[Records, Records]:
    """Every edge with every edge that leaves its end, other than its own reverse."""
    order = np.argsort(start_node, kind="stable")
    low, high = (np.searchsorted(start_node[order], end_node, side) for side in ("left", "right"))
    source, target = np.repeat(np.arange(len(end_node)), high - low), order[ranges(low, high - low)]
    onward = target != source ^ 1
    return source[onward], target[onward]


def _turn_kinds(edges: Records, ways: Records, source: Records, target: Records, angle: Records) -> Records:
    before, after = edges["flags"][source], edges["flags"][target]
    gained = after & ~before
    # Where a road merely bends, the driver has chosen nothing.
    choices = np.bincount(source, after & (graph.WRONG_WAY | graph.RESTRICTED) == 0, len(edges))[source]
    bend = np.searchsorted(_BEND_STEPS, angle)
    free = ((choices <= 1) & (bend < graph.HAIRPIN)) | (np.bincount(source)[source] == 1)
    rank = np.minimum(ways["road_class"], RoadClass.SERVICE_OTHER)
    return np.asarray(
        np.where(free, graph.STRAIGHT, bend)
        | graph.FORBIDDEN * (gained & graph.WRONG_WAY != 0)
        | graph.CROSSES_MOTORWAY_EDGE * ((before ^ after) & graph.MOTORWAY != 0)
        | graph.ENTERS_RESTRICTED * (gained & graph.RESTRICTED != 0)
        | graph.CHANGES_RANK * (rank[source] != rank[target])
        | graph.CHANGES_WAY * ((edges["way"][source] != edges["way"][target]) & (choices > 1))
    )


def _forbid(
    rules: list[Restriction], edges: Records, turns: Records, way_id: Records, end_node: Records
) -> None:
    arriving: dict[tuple[int, int], list[int]] = {}
    for edge in np.flatnonzero(np.isin(end_node, [rule.via_node for rule in rules])).tolist():
        arriving.setdefault((int(way_id[edge]), int(end_node[edge])), []).append(edge)
    for rule in rules:
        for edge in arriving.get((rule.from_way, rule.via_node), ()):
            its_turns = turns[edges["first_turn"][edge] : edges["first_turn"][edge + 1]]
            named = np.array([way in rule.to_ways for way in way_id[its_turns["edge"]].tolist()], bool)
            # A rule whose target was clipped off says nothing, nor does a ban on U-turns about going on.
            if named.any() and (rule.only or rule.from_way not in rule.to_ways):
                its_turns["kind"][named != rule.only] |= graph.FORBIDDEN

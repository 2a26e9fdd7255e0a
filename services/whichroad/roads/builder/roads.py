"""Cuts a batch of ways into roads: at junctions, at toll points, and where they curl."""

from typing import NamedTuple

import numpy as np

from whichroad.roads import graph
from whichroad.roads.builder.scratch import records
from whichroad.roads.builder.turns import EXIT, angle
from whichroad.roads.geodesy import metres_per_unit
from whichroad.roads.graph import Records

# A fix has one nearest point on each road, so a road must not curl back past itself.
_MAX_CURL = np.radians(80)


class Roads(NamedTuple):
    """Their numbers of ways, roads, edges and points count from the batch's own first."""

    edges: Records
    exits: Records  # one for each edge
    points: Records
    node_ids: Records


def cut_roads(ways: Records, nodes: Records, is_junction: Records, toll_points: Records) -> Roads:
    node, lat, lon = nodes["id"], nodes["lat"].astype(np.int64), nodes["lon"].astype(np.int64)
    row = np.flatnonzero(nodes["follows"]) - 1  # of each segment's first node
    east_scale, north_scale = metres_per_unit((lat[row] + lat[row + 1]) / 2)
    east, north = (lon[row + 1] - lon[row]) * east_scale, (lat[row + 1] - lat[row]) * north_scale
    bearing = np.arctan2(east, north)
    is_cut = ~nodes["follows"] | is_junction | np.isin(node, toll_points["node"])
    first = np.flatnonzero(_with_curls(is_cut[row], bearing))
    last = np.append(first, len(row))[1:] - 1
    first_point, last_point = first + np.arange(len(first)), last + np.arange(len(first)) + 1

    point_rows = np.insert(row + 1, first, row[first])
    travelled = np.cumsum(np.insert(np.hypot(east, north), first, 0))
    road = np.repeat(np.arange(len(first)), last - first + 2)
    offset_m = travelled - travelled[first_point][road]
    points = records(graph.POINT, lat=lat[point_rows], lon=lon[point_rows], road=road, offset_m=offset_m)

    start, end = _by_edge(row[first], row[last] + 1), _by_edge(row[last] + 1, row[first])
    way = nodes["way"][start]
    its_way, length_m = ways.take(way), np.repeat(points["offset_m"][last_point], 2)
    edges = records(
        graph.EDGE,
        length_m=length_m,
        free_flow_s=length_m / its_way["speed_mps"],
        end_lat=lat[end],
        end_lon=lon[end],
        first_point=np.repeat(first_point, 2),
        way=way,
        flags=_edge_flags(its_way["flags"], node[start], toll_points),
        road_class=its_way["road_class"],
    )
    exits = records(
        EXIT,
        node=node[start],
        way_id=its_way["id"],
        bearing=_by_edge(bearing[first], bearing[last] + np.pi),
        edge=np.arange(len(edges)),
        flags=edges["flags"],
        back_flags=_reversed(edges["flags"]),
        road_class=edges["road_class"],
    )
    return Roads(edges, exits, points, node[point_rows])


def _by_edge(along: Records, against: Records) -> Records:
    return np.column_stack([along, against]).ravel()


def _reversed(by_edge: Records) -> Records:
    return _by_edge(by_edge[1::2], by_edge[::2])


def _with_curls(is_cut: Records, bearing: Records) -> Records:
    """Which segments start a road: those that must, and those at which it has turned too far."""
    curl = np.cumsum(np.where(is_cut, 0, angle(np.diff(bearing, prepend=0))))
    curl -= np.maximum.accumulate(np.where(is_cut, curl, 0))
    return np.asarray(is_cut | (np.diff(np.floor(curl / _MAX_CURL), prepend=0) > 0))


def _edge_flags(way_flags: Records, start_node: Records, toll_points: Records) -> Records:
    against = np.tile(np.array([graph.NO_FORWARD, graph.NO_BACKWARD], np.uint16), len(way_flags) // 2)
    flags: Records = way_flags | graph.WRONG_WAY * (way_flags & against != 0)
    edge = np.flatnonzero(np.isin(start_node, toll_points["node"]))
    point = toll_points[np.searchsorted(toll_points["node"], start_node[edge])]
    flags[edge[point["flags"] & against[edge] == 0]] |= graph.AFTER_TOLL_POINT
    at_booth = edge[point["flags"] & graph.TOLL_BOOTH != 0]
    flags[np.append(at_booth, at_booth ^ 1)] |= graph.TOLL_BOOTH
    return flags

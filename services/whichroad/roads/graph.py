"""The arrays of a map.

A road is a piece of one OSM way with no junction inside it. Edges 2r and 2r + 1 run along road r and against
it. Both always exist, since vehicles do drive against one-ways: what is forbidden is marked, not left out.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Records = NDArray[Any]

# Flags of ways and edges.
MOTORWAY = 1
HIGHWAY_LOOK = 2  # not a motorway, but a camera may well take it for one
TUNNEL = 4  # or anything else that hides the sky
BRIDGE = 8
TOLL = 16  # so a booth is likely on it; `RULE` says who pays and when
RESTRICTED = 32  # service roads and private or closed ones: driven, but seldom as a short cut
FERRY = 64
NO_FORWARD = 128  # ways only
NO_BACKWARD = 256  # ways only
WRONG_WAY = 512  # edges only
TOLL_BOOTH = 1024  # edges only: there is one at either end
AFTER_TOLL_POINT = 2048  # edges only: it starts at a booth or gantry
PASSAGE = 4096  # with TUNNEL: it only passes under a building or a roof

# Flags of turns. Their lowest two bits hold the bend.
STRAIGHT, VEER, CORNER, HAIRPIN = range(4)
BEND = 3
FORBIDDEN = 4
CROSSES_MOTORWAY_EDGE = 8
ENTERS_RESTRICTED = 16
CHANGES_RANK = 32
CHANGES_WAY = 64
TURN_KINDS = 128

DAY_MINUTES = 24 * 60
WEEK_MINUTES = 7 * DAY_MINUTES

WAY = np.dtype(
    [
        ("id", "i8"),
        ("name", "i4"),  # these three are numbers of texts
        ("ref", "i4"),
        ("zone", "i4"),  # of time, if a rule is timed
        ("forward_rule", "i4"),
        ("backward_rule", "i4"),
        ("speed_mps", "f4"),
        ("flags", "u2"),
        ("road_class", "u1"),
    ],
    align=True,
)
# Rule 0 says nothing. A timed rule holds from Monday 00:00, and those for the rest of the week follow it.
RULE = np.dtype(
    [
        (
            "key",
            "i8",
        ),  # the row of Monday's rule times WEEK_MINUTES, plus the minute at which this one begins
        ("limit_kmh", "u1", 3),  # these three go by `VehicleClass`
        ("limit_source", "u1", 3),
        ("toll", "?", 3),
        ("closed_to", "u1"),
        ("is_timed", "?"),
    ],
    align=True,
)
# Its flags are TOLL_BOOTH unless it is a gantry, and NO_FORWARD or NO_BACKWARD if it is for one direction.
TOLL_POINT = np.dtype([("node", "i8"), ("lat", "i4"), ("lon", "i4"), ("name", "i4"), ("flags", "u4")])
EDGE = np.dtype(
    [
        ("length_m", "f4"),
        ("free_flow_s", "f4"),
        ("end_lat", "i4"),
        ("end_lon", "i4"),
        ("first_turn", "i4"),  # the next edge's is one past the last, so a blank edge ends the array
        ("first_point", "i4"),  # of the road; edge + 2 has one past the last
        ("way", "i4"),
        ("flags", "u2"),
        ("road_class", "u1"),
    ],
    align=True,
)
TURN = np.dtype([("edge", "i4"), ("kind", "i4")], align=True)
POINT = np.dtype([("lat", "i4"), ("lon", "i4"), ("offset_m", "f4"), ("road", "i4")], align=True)
CELL = np.dtype([("column", "i4"), ("first_segment", "i4")], align=True)
EXTENT = np.dtype([(name, "i8") for name in ("south", "west", "north", "east", "cell_height", "cell_width")])


class Graph(NamedTuple):
    """Positions are in units of 1e-7 degrees. A segment is named by its first point."""

    edges: Records
    turns: Records
    points: Records
    extent: Records  # one row
    rows: Records  # the first cell of each row of the grid
    cells: Records  # those that hold a segment, row by row
    segments: Records  # cell by cell
    originals: Records  # of the last roads, which are copies made for turn restrictions

    @property
    def road_count(self) -> int:
        """Without the copies."""
        return len(self.edges) // 2 - 1 - len(self.originals)


class MapArrays(NamedTuple):
    """What the matcher's inner loops do not read."""

    ways: Records
    name_bytes: Records
    name_starts: Records
    rules: Records
    toll_points: Records  # in the order of their nodes
    node_ids: Records  # OSM's, for each of the graph's points


DTYPES: dict[str, DTypeLike] = {
    "edges": EDGE, "turns": TURN, "points": POINT, "extent": EXTENT, "rows": "i4", "cells": CELL,
    "segments": "i4", "originals": "i4", "ways": WAY, "name_bytes": "u1", "name_starts": "i8", "rules": RULE,
    "toll_points": TOLL_POINT, "node_ids": "i8",
}  # fmt: skip


def are_tunnels(flags: Records) -> Records:
    return np.asarray(flags & (TUNNEL | PASSAGE) == TUNNEL)

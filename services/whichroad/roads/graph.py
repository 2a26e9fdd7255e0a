"""The arrays of a map.

A road is a piece of one OSM way with no junction inside it. Edges 2r and 2r + 1 run along road r and against
it. Both always exist, since vehicles do drive against one-ways: what is forbidden is marked, not left out.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]

# Flags of ways and edges.
MOTORWAY = 1
HIGHWAY_LOOK = 2  # not a motorway, but a camera may well take it for one
TUNNEL = 4
BRIDGE = 8
TOLL = 16
RESTRICTED = 32  # service roads and private or closed ones: driven, but seldom as a short cut
FERRY = 64
NO_FORWARD = 128  # ways only
NO_BACKWARD = 256  # ways only
WRONG_WAY = 512  # edges only
TOLL_BOOTH = 1024  # edges only

# Flags of turns. Their lowest two bits hold the bend.
STRAIGHT, VEER, CORNER, HAIRPIN = range(4)
BEND = 3
FORBIDDEN = 4
CROSSES_MOTORWAY_EDGE = 8
ENTERS_RESTRICTED = 16
CHANGES_RANK = 32
CHANGES_WAY = 64
TURN_KINDS = 128

WAY = np.dtype(
    [
("id", "i8"), ("name", "i4"), ("speed_mps", "f4"), ("flags", "u2"), ("road_class", "u1"), ("limit_kmh", "u1"),
],
    align=True,
)  # fmt: skip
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


class MapArrays(NamedTuple):
    """What the matcher's inner loops do not read."""

    ways: Records
    name_bytes: Records
    name_starts: Records
    toll_booths: Records  # (n, 2): lat, lon
    node_ids: Records  # OSM's, for each of the graph's points

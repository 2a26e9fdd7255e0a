"""Looks roads up in the spatial index: a sparse grid whose cells list the segments that cross them."""

import numpy as np

from whichroad.roads.graph import Graph, Records
from whichroad.roads.ragged import ranges


def roads_in_box(graph: Graph, south: int, west: int, north: int, east: int) -> Records:
    """The roads that cross the cells of a box, in rising order and without their copies."""
    extent = graph.extent[0]
    low, high = ((side - extent["south"]) // extent["cell_height"] for side in (south, north))
    left, right = ((side - extent["west"]) // extent["cell_width"] for side in (west, east))
    first, stop = graph.rows[np.clip([low, high + 1], 0, len(graph.rows) - 1)]
    column = graph.cells["column"][first:stop]
    cells = first + np.flatnonzero((column >= left) & (column <= right))
    starts = graph.cells["first_segment"]
    segments = graph.segments[ranges(starts[cells], starts[cells + 1] - starts[cells])]
    roads = np.unique(graph.points["road"][segments])
    return roads[roads < graph.road_count]

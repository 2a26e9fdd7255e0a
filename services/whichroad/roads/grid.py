"""The spatial index: a sparse grid whose cells list the segments that cross them."""

import numpy as np

from whichroad.roads.geodesy import metres_per_unit
from whichroad.roads.graph import CELL, EXTENT, Graph, Records
from whichroad.roads.ragged import ranges, ranks_within

_CELL_M = 80


def build_grid(points: Records) -> tuple[Records, Records, Records, Records]:
    """A graph's `extent`, `rows`, `cells` and `segments`."""
    lat, lon = points["lat"].astype(np.int64), points["lon"].astype(np.int64)
    south, west, north, east = lat.min(), lon.min(), lat.max(), lon.max()
    east_scale, north_scale = metres_per_unit(np.clip((south + north) / 2, -8e8, 8e8))
    height, width = round(_CELL_M / north_scale), round(_CELL_M / east_scale)
    y, x = (lat - south) / height, (lon - west) / width
    columns = (east - west) // width + 1

    # Pieces no longer than a cell, so that each touches at most the cells of its box's four corners.
    segment = np.flatnonzero(np.diff(points["road"]) == 0)
    dy, dx = np.diff(y)[segment], np.diff(x)[segment]
    pieces = np.maximum(np.abs(dy), np.abs(dx)).astype(np.int64) + 1
    owner, rank = np.repeat(np.arange(len(segment)), pieces), ranks_within(pieces)
    shares = [(rank + end) / pieces[owner] for end in (0, 1)]
    ys = [(y[segment][owner] + share * dy[owner]).astype(np.int64) for share in shares]
    xs = [(x[segment][owner] + share * dx[owner]).astype(np.int64) for share in shares]
    tall, wide = ys[0] != ys[1], xs[0] != xs[1]
    corners = [(0, 0, np.ones_like(tall)), (0, 1, wide), (1, 0, tall), (1, 1, tall & wide)]
    cell = np.concatenate([ys[i][used] * columns + xs[j][used] for i, j, used in corners])
    member = np.concatenate([segment[owner[used]] for _, _, used in corners])
    order = np.lexsort((member, cell))
    cell, member = cell[order], member[order]
    distinct = (np.diff(cell, prepend=-1) != 0) | (np.diff(member, prepend=-1) != 0)
    cell, member = cell[distinct], member[distinct]

    first = np.flatnonzero(np.diff(cell, prepend=-1))
    cells = np.zeros(len(first) + 1, CELL)
    cells["column"][:-1] = cell[first] % columns
    cells["first_segment"] = np.append(first, len(cell))
    rows = np.searchsorted(cell[first] // columns, np.arange((north - south) // height + 2))
    extent = np.array([(south, west, north, east, height, width)], EXTENT)
    return extent, rows.astype(np.int32), cells, member.astype(np.int32)


def roads_in_box(graph: Graph, south: int, west: int, north: int, east: int) -> Records:
    """The roads that cross the cells of a box, in rising order."""
    extent = graph.extent[0]
    low, high = ((side - extent["south"]) // extent["cell_height"] for side in (south, north))
    left, right = ((side - extent["west"]) // extent["cell_width"] for side in (west, east))
    first, stop = graph.rows[np.clip([low, high + 1], 0, len(graph.rows) - 1)]
    column = graph.cells["column"][first:stop]
    cells = first + np.flatnonzero((column >= left) & (column <= right))
    starts = graph.cells["first_segment"]
    segments = graph.segments[ranges(starts[cells], starts[cells + 1] - starts[cells])]
    return np.unique(graph.points["road"][segments])

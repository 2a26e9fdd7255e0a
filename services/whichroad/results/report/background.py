"""The roads around the routes."""

import numpy as np

from whichroad.messages.routes import RoadClass
from whichroad.messages.table import Column
from whichroad.results.lines import UNITS_PER_DEGREE, Lines
from whichroad.roads import RoadMap

POINT_BUDGET = 400_000
_MOST_CELLS = 200
_SMALLEST_CELL_UNITS = 20_000  # about 2 km


def roads_around(road_map: RoadMap | None, points: Column) -> tuple[Lines, Column]:
    """The roads near (n, 2) `points`, and their classes. Small roads are left out if there are too many."""
    if road_map is None or not len(points):
        return Lines(np.empty((0, 2), np.int32), np.empty(0, np.int64)), np.empty(0, np.uint8)
    found = [road_map.lines(south, west, north, east) for south, west, north, east in _boxes(points)]
    lat, lon, counts, road_class, way_id, _ = map(np.concatenate, zip(*found, strict=True))
    lines = Lines.of_degrees(lat, lon, counts)
    first, whole_point = counts.cumsum() - counts, lines.points.view(np.int64).ravel()
    identity = (whole_point[first + 1], whole_point[first], way_id)
    order = np.lexsort(identity)
    repeated = np.all([key[order[1:]] == key[order[:-1]] for key in identity], axis=0)
    kept = np.ones(len(counts), bool)
    kept[order[1:][repeated]] = False
    points_down_to = np.bincount(road_class[kept], counts[kept], len(RoadClass)).cumsum()
    kept &= (points_down_to <= POINT_BUDGET)[road_class]
    return Lines(lines.points[np.repeat(kept, counts)], counts[kept]), road_class[kept]


def _boxes(points: Column) -> list[list[float]]:
    """South, west, north and east of a few squares that cover the points with a margin."""
    cells, size = points, 1
    for factor in (_SMALLEST_CELL_UNITS, *[2] * 12):
        size *= factor
        cells = np.unique((cells // factor).view(np.int64)).view(np.int32).reshape(-1, 2)
        if len(cells) <= _MOST_CELLS:
            break
    margin = _SMALLEST_CELL_UNITS / 4
    boxes = np.column_stack([cells * size - margin, (cells + 1) * size + margin]) / UNITS_PER_DEGREE
    return list(boxes.tolist())

"""The roads near a fix, each with its nearest point."""

import math

from whichroad.stages.reconciler.compiled import Rows, kernel
from whichroad.stages.reconciler.hmm.records import MAX_CANDIDATES, Expansion
from whichroad.stages.reconciler.marks import RoadMark, slot_of
from whichroad.stages.reconciler.model.records import Candidate, Leg
from whichroad.stages.reconciler.terrain import Terrain

_TINY_M2 = 1e-9  # a segment may have no length


@kernel
def find_candidates(terrain: Terrain, expansion: Expansion, east_m: float, north_m: float) -> None:
    """Fills `expansion.candidates`, and marks their roads.

    It looks round a point so far from the fix: where the vehicle is if the GPS error is as expected.
    """
    leg, candidates, extent, cells = expansion.leg, expansion.candidates, terrain.extent[0], terrain.cells
    candidates.count = 0
    candidates.leg_stamp += 1
    y = (leg.lat - extent["south"] + north_m / leg.north_scale) / extent["cell_height"]
    x = (leg.lon - extent["west"] + east_m / leg.east_scale) / extent["cell_width"]
    half_height = leg.radius_m / leg.north_scale / extent["cell_height"]
    half_width = leg.radius_m / leg.east_scale / extent["cell_width"]
    left, right = math.floor(x - half_width), math.floor(x + half_width)
    top = min(math.floor(y + half_height), len(terrain.rows) - 2)
    for row in range(max(math.floor(y - half_height), 0), top + 1):
        first = _first_cell(cells, terrain.rows[row], terrain.rows[row + 1], left)
        stop = first
        while stop < terrain.rows[row + 1] and cells[stop]["column"] <= right:
            stop += 1
        for entry in range(cells[first]["first_segment"], cells[stop]["first_segment"]):
            _consider(
                terrain.points, terrain.candidate_marks, expansion, terrain.segments[entry], east_m, north_m
            )
    for k in range(candidates.count):
        _describe(terrain.points, leg, candidates.found[k])


@kernel
def _first_cell(cells: Rows, low: int, high: int, column: int) -> int:
    """A binary search for the first cell of a row of the grid that is not left of `column`."""
    while low < high:
        middle = (low + high) >> 1
        if cells[middle]["column"] < column:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _consider(
    points: Rows, marks: list[RoadMark], expansion: Expansion, point: int, east_m: float, north_m: float
) -> None:
    """Makes the segment from `point` its road's candidate, if it is in reach and the nearest so far."""
    leg, candidates, a, b = expansion.leg, expansion.candidates, points[point], points[point + 1]
    x = (a["lon"] - leg.lon) * leg.east_scale - east_m
    y = (a["lat"] - leg.lat) * leg.north_scale - north_m
    dx, dy = (b["lon"] - a["lon"]) * leg.east_scale, (b["lat"] - a["lat"]) * leg.north_scale
    share = min(max(-(x * dx + y * dy) / (dx * dx + dy * dy + _TINY_M2), 0.0), 1.0)
    distance2 = (x + share * dx) ** 2 + (y + share * dy) ** 2
    if distance2 > leg.radius_m**2:
        return
    mark = marks[slot_of(marks, a["road"], candidates.leg_stamp)]
    if mark.stamp != candidates.leg_stamp:
        if candidates.count == MAX_CANDIDATES:
            expansion.overflows.candidates += 1
            return
        mark.stamp, mark.owner, mark.candidate = candidates.leg_stamp, a["road"], candidates.count
        candidates.count += 1
    elif distance2 >= candidates.found[mark.candidate].distance2:
        return
    found = candidates.found[mark.candidate]
    found.road, found.point, found.share, found.distance2 = a["road"], point, share, distance2


@kernel
def _describe(points: Rows, leg: Leg, found: Candidate) -> None:
    a, b, share = points[found.point], points[found.point + 1], found.share
    dx, dy = (b["lon"] - a["lon"]) * leg.east_scale, (b["lat"] - a["lat"]) * leg.north_scale
    length_m = math.sqrt(dx * dx + dy * dy)
    found.east_m = (a["lon"] - leg.lon) * leg.east_scale + share * dx
    found.north_m = (a["lat"] - leg.lat) * leg.north_scale + share * dy
    found.offset_m = a["offset_m"] + share * (b["offset_m"] - a["offset_m"])
    found.to_east, found.to_north = (dx / length_m, dy / length_m) if length_m > 0 else (1.0, 0.0)

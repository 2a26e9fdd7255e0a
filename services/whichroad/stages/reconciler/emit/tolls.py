"""Notes each booth or gantry that the route passes, once, on the stretch that begins there.

A vehicle has passed one when it has come from `_CLEAR_M` before it and is as far beyond it, on another road
than it came by. So GPS error charges neither a drive that starts or ends there, nor a wait there twice. If a
span ends within that distance, the first stretch of the next one bears the note.
"""

from whichroad.roads.graph import AFTER_TOLL_POINT
from whichroad.stages.reconciler.compiled import Rows, kernel
from whichroad.stages.reconciler.emit.output import Output
from whichroad.stages.reconciler.emit.path import point_of
from whichroad.stages.reconciler.emit.records import Passage, Path
from whichroad.stages.reconciler.model.records import OFF_ROAD
from whichroad.stages.reconciler.terrain import Terrain, distance_m

_CLEAR_M = 10.0


@kernel
def forget_passage(passage: Passage) -> None:
    passage.edge = passage.before = passage.after = OFF_ROAD
    passage.driven_m = 0.0


@kernel
def crosses_toll_point(edges: Rows, out: Output, path: Path, passage: Passage, edge: int) -> bool:
    """Moves on to the edge of the route's next part. If it returns True, that part must open a stretch."""
    last, passage.edge = passage.edge, edge
    if min(last, edge) < 0 or last >> 1 == edge >> 1:
        return False
    if not _end_together(edges, last, edge ^ 1):
        passage.after, passage.driven_m = OFF_ROAD, 0.0
        return False
    if passage.after < 0 or not _end_together(edges, last, passage.before):
        if not edges[edge]["flags"] & AFTER_TOLL_POINT or passage.driven_m < _CLEAR_M:
            return False
        _conclude(edges, out, path, passage)
        passage.before = last
    passage.after, path.pen.toll_row = edge, out.used.stretches
    return True


@kernel
def drive_on(
    terrain: Terrain, out: Output, path: Path, passage: Passage, number: int, from_m: float, to_m: float
) -> None:
    """Follows a part of piece `number`, which has been drawn."""
    passage.driven_m = min(passage.driven_m + to_m - from_m, _CLEAR_M)
    if passage.after >= 0:
        lat, lon = point_of(terrain, path, number, to_m)
        before = terrain.edges[passage.before]
        if distance_m(lat, lon, before["end_lat"], before["end_lon"]) >= _CLEAR_M:
            _conclude(terrain.edges, out, path, passage)


@kernel
def _conclude(edges: Rows, out: Output, path: Path, passage: Passage) -> None:
    after, passage.after = passage.after, OFF_ROAD
    is_beyond = after >= 0 and after != passage.before ^ 1 and edges[after]["flags"] & AFTER_TOLL_POINT != 0
    if is_beyond and path.pen.toll_row < out.used.stretches:
        out.stretches[path.pen.toll_row].toll_edge = after


@kernel
def _end_together(edges: Rows, edge: int, other: int) -> bool:
    a, b = edges[edge], edges[other]
    return bool(a["end_lat"] == b["end_lat"] and a["end_lon"] == b["end_lon"])

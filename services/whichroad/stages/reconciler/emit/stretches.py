"""Cuts the path into stretches, one for each run one way along a way."""

from whichroad.messages.routes import Evidence
from whichroad.roads.graph import TUNNEL
from whichroad.stages.reconciler.compiled import Rows, kernel
from whichroad.stages.reconciler.emit.lines import draw_part, draw_rival
from whichroad.stages.reconciler.emit.output import Output, Stretch, add_point, add_stretch
from whichroad.stages.reconciler.emit.path import next_placed, point_of
from whichroad.stages.reconciler.emit.records import GAP, Cursor, Path
from whichroad.stages.reconciler.emit.tolls import crosses_toll_point, drive_on
from whichroad.stages.reconciler.hmm.records import MAX_SAMPLES, Column, Window
from whichroad.stages.reconciler.hmm.viterbi import NO_HYPOTHESIS, chosen_transition
from whichroad.stages.reconciler.hmm.window import column_of, last_weighed
from whichroad.stages.reconciler.model.records import OFF_ROAD
from whichroad.stages.reconciler.terrain import Terrain, is_motorway, way_of

LEAST_PART_M = 0.01


@kernel
def emit_stretches(
    terrain: Terrain,
    out: Output,
    path: Path,
    window: Window,
    cursor: Cursor,
    first: int,
    last: int,
    from_ms: int,
) -> None:
    """Adds the stretches from sample `first` to sample `last`, and updates `cursor.way`.

    None starts before `from_ms`. None crosses an end of a gap, so that what is inferred is counted exactly.
    None crosses a toll point.
    """
    spots, samples, pen, pieces = path.spots, window.samples, path.pen, path.pieces
    pen.is_open, pen.toll_row = False, out.used.stretches
    behind = max(first, path.first_placed)
    ahead = next_placed(path, behind, last)
    while ahead >= 0:
        column = column_of(window, ahead)
        is_gap = chosen_transition(column).is_gap
        start_ms, end_ms = samples[behind].time_ms, samples[ahead].time_ms
        start_m, end_m = spots[behind].along_m, spots[ahead].along_m
        for number in range(spots[behind].piece, spots[ahead].piece + 1):
            from_m = max(pieces[number].along_m, start_m)
            to_m = end_m if number == spots[ahead].piece else pieces[number + 1].along_m
            if to_m - from_m < LEAST_PART_M:
                continue
            way = way_of(terrain.edges, pieces[number].edge)
            is_cut = crosses_toll_point(terrain.edges, out, path, cursor.passage, pieces[number].edge)
            if is_cut or not pen.is_open or way != cursor.way or is_gap != pen.is_gap:
                time_ms = start_ms + int((end_ms - start_ms) * (from_m - start_m) / (end_m - start_m))
                time_ms = max(min(time_ms, end_ms - 1), from_ms)
                if pen.is_open:
                    _current(out).end_ms = time_ms
                _close(terrain, out, path, window)
                _open(terrain, out, path, number, from_m, time_ms)
                _current(out).continues, cursor.way, pen.is_gap = (
                    way == cursor.way and way != GAP,
                    way,
                    is_gap,
                )
            draw_part(terrain, out, path, number, from_m, to_m)
            drive_on(terrain, out, path, cursor.passage, number, from_m, to_m)
            share = ((from_m + to_m) / 2 - start_m) / (end_m - start_m)
            _weigh_part(terrain.edges, _current(out), path, window, behind, ahead, share, to_m - from_m)
            _current(out).end_ms, _current(out).end_m = end_ms, to_m
        if pen.is_open and (spots[ahead].is_overridden or column.rival != NO_HYPOTHESIS):
            pen.first_rival, pen.last_rival = min(pen.first_rival, ahead), ahead
        behind, ahead = ahead, next_placed(path, ahead, last)
    _close(terrain, out, path, window)


@kernel
def _current(out: Output) -> Stretch:
    return out.stretches[out.used.stretches - 1]


@kernel
def _open(terrain: Terrain, out: Output, path: Path, number: int, from_m: float, time_ms: int) -> None:
    pen, edge, stretch = path.pen, path.pieces[number].edge, add_stretch(out)
    pen.is_open, pen.edge, pen.class_doubt_m, pen.route_doubt_m = True, edge, 0.0, 0.0
    pen.first_rival, pen.last_rival = MAX_SAMPLES, -1
    stretch.start_ms, stretch.edge, stretch.length_m, stretch.toll_edge = time_ms, edge, 0.0, OFF_ROAD
    stretch.evidence = Evidence.GAP.value if edge == GAP else Evidence.GPS.value
    stretch.point_count = -out.used.points  # `_close` adds the count at the end
    lat, lon = point_of(terrain, path, number, from_m)
    add_point(out, lat, lon)


@kernel
def _weigh_part(
    edges: Rows,
    stretch: Stretch,
    path: Path,
    window: Window,
    behind: int,
    ahead: int,
    share: float,
    metres: float,
) -> None:
    """Adds to the open stretch a part that lies `share` of the way from one placed fix to the next."""
    pen, before, after = path.pen, column_of(window, behind), column_of(window, ahead)
    stretch.length_m += metres
    pen.class_doubt_m += metres * ((1 - share) * _class_doubt(before) + share * _class_doubt(after))
    pen.route_doubt_m += metres * path.spots[ahead].doubt
    if pen.edge == GAP:
        return
    in_seen_tunnel = after.saw_tunnel and pen.edge >= 0 and edges[pen.edge]["flags"] & TUNNEL != 0
    if in_seen_tunnel or path.spots[behind if 2 * share < 1 else ahead].is_overridden:
        stretch.evidence = Evidence.CAMERA.value
    elif pen.is_gap and stretch.evidence == Evidence.GPS:
        stretch.evidence = Evidence.INFERRED.value


@kernel
def _class_doubt(column: Column) -> float:
    return min(column.p_motorway, 1 - column.p_motorway)


@kernel
def _close(terrain: Terrain, out: Output, path: Path, window: Window) -> None:
    pen = path.pen
    if not pen.is_open:
        return
    pen.is_open, stretch, line_end = False, _current(out), out.used.points
    class_doubt = pen.class_doubt_m / stretch.length_m
    stretch.p_motorway = 1 - class_doubt if is_motorway(terrain.edges, pen.edge) else class_doubt
    stretch.confidence = 1 - pen.route_doubt_m / stretch.length_m if pen.edge >= 0 else 0.0
    stretch.point_count += line_end
    if pen.last_rival >= 0:
        draw_rival(terrain, out, path, window, last_weighed(window, pen.first_rival - 1), pen.last_rival)
    stretch.rival_point_count = out.used.points - line_end

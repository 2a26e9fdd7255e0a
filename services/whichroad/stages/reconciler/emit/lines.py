"""The points of a stretch's line, and of the runner-up route beside it."""

import math

from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.emit.output import Output, add_point
from whichroad.stages.reconciler.emit.path import point_of, position_of, unwind
from whichroad.stages.reconciler.emit.records import Path
from whichroad.stages.reconciler.hmm.records import GPS_ONLY, WITH_CAMERA, Window
from whichroad.stages.reconciler.hmm.window import column_of, last_weighed, next_weighed
from whichroad.stages.reconciler.terrain import Terrain


@kernel
def draw_part(terrain: Terrain, out: Output, path: Path, number: int, from_m: float, to_m: float) -> None:
    """Adds the points of a piece after `from_m`, up to and with `to_m`. Both are along the path."""
    piece = path.pieces[number]
    if piece.edge >= 0:
        shift_m = piece.start_m - piece.along_m
        _draw_bends(terrain, out, piece.edge, from_m + shift_m, to_m + shift_m)
    lat, lon = point_of(terrain, path, number, to_m)
    add_point(out, lat, lon)


@kernel
def _draw_bends(terrain: Terrain, out: Output, edge: int, from_m: float, to_m: float) -> None:
    """Adds the map's points strictly between two distances from an edge's start."""
    edges = terrain.edges
    low, high = edges[edge]["first_point"], edges[edge + 2]["first_point"] - 1
    for k in range(1, high - low):
        point = terrain.points[high - k if edge & 1 else low + k]
        offset_m = edges[edge]["length_m"] - point["offset_m"] if edge & 1 else point["offset_m"]
        if from_m < offset_m < to_m:
            add_point(out, point["lat"], point["lon"])


@kernel
def draw_rival(terrain: Terrain, out: Output, path: Path, window: Window, first: int, last: int) -> None:
    """Adds the best route to the runner-up at the fix `last`, from the weighed fix `first` on.

    Where the camera decided, the runner-up is GPS's own choice.
    """
    spots, column = path.spots, column_of(window, last)
    mode = GPS_ONLY if spots[last].is_overridden else WITH_CAMERA
    spots[last].traced = column.forward[GPS_ONLY].chosen if mode == GPS_ONLY else column.rival
    index = last
    while index > first:
        column = column_of(window, index)
        move = column.transitions[column.forward[mode].transition[spots[index].traced]]
        index = last_weighed(window, index - 1)
        spots[index].traced = move.source
    from_m = 0.0
    while index >= 0:
        column, traced = column_of(window, index), spots[index].traced
        reached = column.beam.hypotheses[traced]
        if index > first:
            move = column.transitions[column.forward[mode].transition[traced]]
            for k in range(unwind(path, column, move.step) - 1, -1, -1):
                edge = int(path.route[k])
                _draw_bends(terrain, out, edge, from_m, math.inf if k else reached.offset_m)
                if k:
                    add_point(out, terrain.edges[edge]["end_lat"], terrain.edges[edge]["end_lon"])
                from_m = 0.0
        lat, lon = position_of(terrain, reached)
        add_point(out, lat, lon)
        from_m, index = reached.offset_m, next_weighed(window, index + 1, last)

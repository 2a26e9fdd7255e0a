"""How sure each leg of the path is, and whether the camera decided it."""

import math

from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.emit.records import Path
from whichroad.stages.reconciler.hmm.records import GPS_ONLY, NO_STEP, WITH_CAMERA, Column, Transition, Window
from whichroad.stages.reconciler.hmm.viterbi import chosen_hypothesis, probability
from whichroad.stages.reconciler.hmm.window import column_of, last_weighed
from whichroad.stages.reconciler.marks import slot_of
from whichroad.stages.reconciler.model.records import OFF_ROAD
from whichroad.stages.reconciler.model.weights import Weights
from whichroad.stages.reconciler.terrain import Terrain, distance_m, real_road

_SURE_TEMPERATURES = 2.5  # a rival that is further behind is not looked at


@kernel
def weigh_doubts(terrain: Terrain, path: Path, window: Window, weights: Weights, last: int) -> None:
    """Sets `doubt` and `is_overridden` of the placed samples up to `last`.

    A leg is in doubt if a nearly as good path uses a road that this one does not. The lattice holds only the
    fastest route between two hypotheses, so a leg that is much longer than its straight line is in doubt too.
    """
    before = -1
    most_nats = _SURE_TEMPERATURES * weights.route_temperature
    path.stamp += 1
    for number in range(path.piece_count):
        if path.pieces[number].edge >= 0:
            road = real_road(terrain, path.pieces[number].edge)
            mark = terrain.path_marks[slot_of(terrain.path_marks, road, path.stamp)]
            mark.stamp, mark.owner = path.stamp, road
    for index in range(last + 1):
        spot = path.spots[index]
        if not spot.is_placed:
            continue
        column = column_of(window, index)
        new, by_gps = chosen_hypothesis(column), column.beam.hypotheses[column.forward[GPS_ONLY].chosen]
        spot.is_overridden = by_gps.edge != new.edge and not _is_on_path(terrain, path, by_gps.edge)
        if before >= 0:
            old, previous = chosen_hypothesis(column_of(window, before)), last_weighed(window, index - 1)
            margin = _straying_margin(terrain, path, column, column_of(window, previous), most_nats)
            detour_m = (
                spot.along_m - path.spots[before].along_m - distance_m(old.lat, old.lon, new.lat, new.lon)
            )
            seen = 1 / (1 + max(detour_m, 0.0) / weights.unseen_detour_m)
            spot.doubt = 1 - probability(margin / weights.route_temperature) * seen
        before = index


@kernel
def _straying_margin(terrain: Terrain, path: Path, column: Column, before: Column, most: float) -> float:
    """By how much the best path beats the best that leaves its roads on the way into `column`."""
    forward = column.forward[WITH_CAMERA]
    best, least = forward.cost[forward.chosen] + column.backward[forward.chosen], math.inf
    for number in range(column.transition_count):
        move = column.transitions[number]
        through = before.forward[WITH_CAMERA].cost[move.source] + move.cost + move.camera_cost
        margin = through + column.backward[move.target] - best
        if margin < min(least, most) and _strays(terrain, path, column, move):
            least = margin
    return least


@kernel
def _strays(terrain: Terrain, path: Path, column: Column, move: Transition) -> bool:
    step = move.step
    while step != NO_STEP:
        if not _is_on_path(terrain, path, column.steps[step].edge):
            return True
        step = column.steps[step].before
    edge = column.beam.hypotheses[move.target].edge
    return edge != chosen_hypothesis(column).edge and not _is_on_path(terrain, path, edge)


@kernel
def _is_on_path(terrain: Terrain, path: Path, edge: int) -> bool:
    marks = terrain.path_marks
    return (
        edge != OFF_ROAD and marks[slot_of(marks, real_road(terrain, edge), path.stamp)].stamp == path.stamp
    )

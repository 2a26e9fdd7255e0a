"""The best path through the lattice, and how much better it is than its rivals."""

import math

from whichroad.stages.reconciler.compiled import Rows, kernel
from whichroad.stages.reconciler.hmm.records import GPS_ONLY, WITH_CAMERA, Beam, Column, Transition, Window
from whichroad.stages.reconciler.hmm.window import column_of, last_weighed
from whichroad.stages.reconciler.model.outliers import last_outlier_cost
from whichroad.stages.reconciler.model.records import OFF_ROAD, Hypothesis
from whichroad.stages.reconciler.model.weights import Weights
from whichroad.stages.reconciler.terrain import is_motorway

NO_HYPOTHESIS = -1

_RETRACT_NATS = 5.0  # for a path that does not go on from the edge on which the final route ends
_CONTESTED_NATS = 3.0


@kernel
def decode(edges: Rows, window: Window, weights: Weights, last: int, settled: int, ends: bool) -> None:
    """Fills in the decoder's part of each column up to sample `last`, which must all be built.

    `settled` is the hypothesis of the origin on which the final route ends, or NO_HYPOTHESIS. The route goes
    on after these samples unless it `ends`.
    """
    final = NO_HYPOTHESIS
    for index in range(last + 1):
        if window.samples[index].is_weighed:
            if final < 0:
                _start(column_of(window, index), settled)
            else:
                _forward(column_of(window, index), column_of(window, final))
            final = index
    if final >= 0:
        _finish(edges, column_of(window, final), weights, ends)
    while final >= 0:
        before = last_weighed(window, final - 1)
        if before >= 0:
            _backward(column_of(window, final), column_of(window, before))
        _judge(edges, column_of(window, final), weights)
        final = before


@kernel
def chosen_hypothesis(column: Column) -> Hypothesis:
    return column.beam.hypotheses[column.forward[WITH_CAMERA].chosen]


@kernel
def chosen_transition(column: Column) -> Transition:
    """Into the chosen hypothesis. The first column of a window has none."""
    best = column.forward[WITH_CAMERA]
    return column.transitions[best.transition[best.chosen]]


@kernel
def _start(column: Column, settled: int) -> None:
    hypotheses = column.beam.hypotheses
    for k in range(column.beam.count):
        retracts = settled != NO_HYPOTHESIS and hypotheses[k].edge != hypotheses[settled].edge
        column.forward[WITH_CAMERA].cost[k] = hypotheses[k].cost + _RETRACT_NATS * retracts
        column.forward[GPS_ONLY].cost[k] = hypotheses[k].gps_cost + _RETRACT_NATS * retracts
        column.backward[k] = math.inf


@kernel
def _forward(column: Column, before: Column) -> None:
    for k in range(column.beam.count):
        column.forward[WITH_CAMERA].cost[k] = column.forward[GPS_ONLY].cost[k] = column.backward[k] = math.inf
    for number in range(column.transition_count):
        move = column.transitions[number]
        for mode in range(2):
            cost = before.forward[mode].cost[move.source] + move.cost
            cost += move.camera_cost if mode == WITH_CAMERA else 0.0
            best = column.forward[mode]
            if cost < best.cost[move.target]:
                best.cost[move.target], best.transition[move.target] = cost, number


@kernel
def _finish(edges: Rows, column: Column, weights: Weights, ends: bool) -> None:
    """Chooses among the hypotheses of the last column."""
    for k in range(column.beam.count):
        last = column.beam.hypotheses[k]
        column.backward[k] = last_outlier_cost(last, weights, column.beam.profile.fix)
        if ends and is_motorway(edges, last.edge):
            column.backward[k] += weights.motorway_end_nats
        elif ends and last.edge == OFF_ROAD:
            column.backward[k] += weights.leave_nats / 2  # it has put off the cost of joining a road
    for mode in range(2):
        best = column.forward[mode]
        best.chosen = 0
        for k in range(column.beam.count):
            if best.cost[k] + column.backward[k] < best.cost[best.chosen] + column.backward[best.chosen]:
                best.chosen = k


@kernel
def _backward(column: Column, before: Column) -> None:
    for number in range(column.transition_count):
        move = column.transitions[number]
        cost = column.backward[move.target] + move.cost + move.camera_cost
        before.backward[move.source] = min(before.backward[move.source], cost)
    for mode in range(2):
        best = column.forward[mode]
        before.forward[mode].chosen = column.transitions[best.transition[best.chosen]].source


@kernel
def _judge(edges: Rows, column: Column, weights: Weights) -> None:
    """Compares the best path with the best through each other hypothesis of the column."""
    forward, edge = column.forward[WITH_CAMERA], chosen_hypothesis(column).edge
    on_motorway = is_motorway(edges, edge)
    best = forward.cost[forward.chosen] + column.backward[forward.chosen]
    column.margin, column.rival, class_margin = math.inf, NO_HYPOTHESIS, weights.beam_nats
    for k in range(column.beam.count):
        other, margin = column.beam.hypotheses[k].edge, forward.cost[k] + column.backward[k] - best
        if other != edge:
            column.margin = min(column.margin, margin)
        if margin < class_margin and is_motorway(edges, other) != on_motorway:
            class_margin, column.rival = margin, k if margin < _CONTESTED_NATS else NO_HYPOTHESIS
    column.p_motorway = probability((class_margin if on_motorway else -class_margin) / weights.temperature)


@kernel
def provisional_p_motorway(edges: Rows, beam: Beam, weights: Weights) -> float:
    """From the newest beam alone."""
    on_motorway, margin = is_motorway(edges, beam.hypotheses[0].edge), weights.beam_nats
    for k in range(beam.count):
        if is_motorway(edges, beam.hypotheses[k].edge) != on_motorway:
            margin = min(margin, beam.hypotheses[k].cost)
    return probability((margin if on_motorway else -margin) / weights.temperature)


@kernel
def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))

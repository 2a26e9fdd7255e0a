"""The costs of not believing a fix.

A hypothesis may hold its position and call the fix an outlier. Its rivals believe the fix, if need be by a
leap that adds no distance. Later fixes decide between them, so the evidence on both sides counts.
"""

import math

from whichroad.messages.steps import FASTEST_MPS
from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.model.records import Hypothesis, Leg, Sample, Source
from whichroad.stages.reconciler.model.standing import APART_M, PARKED_S, is_creeping
from whichroad.stages.reconciler.model.transition import CRUISE_MPS, half_minutes, minutes, unrouted_cost
from whichroad.stages.reconciler.model.weights import Weights
from whichroad.stages.reconciler.terrain import distance_m

MEMORY_S = 366 * 86_400  # how long a position counts as where the vehicle was

_SUSPICION_KEPT = 0.85  # at each believed fix
_BRISK_MPS = 15.0  # a first move that is slower gives no reason to doubt the first fix
_ON_THE_WAY = 1.06  # the most that a visit to a fix between two others lengthens the line
_STALE_S = 600.0  # each minute costs a nat more for so long that no fix has been believed
_ERRAND_S = 300.0  # in legs this long, a lone fix elsewhere may well be a call that was made
_MAX_SUSPICION = 3.0  # reached only while every other fix is an outlier
# GPS error may add this much, and so many times the slack, to the longest possible move.
_LEAP_M = 50.0
_SLACKS = 4.0


@kernel
def believe(new: Hypothesis, old: Hypothesis) -> None:
    """Updates `new` to take the new fix for true, after `old`."""
    new.held_s = 0.0
    new.suspicion, new.outlier_digest = _SUSPICION_KEPT * old.suspicion, old.outlier_digest


@kernel
def hold(new: Hypothesis, source: Source, leg: Leg) -> None:
    """Updates `new`, a copy of the source, to take the new fix for an outlier."""
    if not new.held_s:
        new.suspicion = min(new.suspicion + 1, _MAX_SUSPICION)
    new.held_s, new.outlier_digest = source.seconds, leg.digest


@kernel
def outlier_cost(source: Source, leg: Leg, weights: Weights) -> float:
    """Outliers come in runs and repeat each other, so the first costs most.

    Distance that could have been driven costs as it would off the roads. Otherwise dropping a fix of a
    sparse track would be cheaper than the turns of the route to it.
    """
    old = source.hypothesis
    stale_nats = minutes(leg.seconds) * old.held_s / _STALE_S
    if leg.digest == old.outlier_digest:
        return stale_nats + (0.0 if leg.is_repeat else weights.echo_nats)
    if old.still_s >= PARKED_S:
        cost = weights.outlier_nats * (1 - weights.parked_relief)
    else:
        cost = weights.outlier_nats + weights.off_road_nats * minutes(leg.seconds)
    cost *= 1 - weights.outlier_relief * min(old.suspicion, 1.0)
    cost += stale_nats + weights.off_road_nats * minutes(
        old.held_s
    )  # faults are brief; missing roads are not
    drivable_m = min(source.chord_m, leg.step_m, CRUISE_MPS * leg.seconds)
    there_and_back = 1 + min(leg.seconds / _ERRAND_S, 1.0)
    return cost + there_and_back * unrouted_cost(weights, drivable_m)


@kernel
def hindsight_cost(source: Source, leg: Leg, weights: Weights) -> float:
    """Of having called the last fix an outlier, in the light of this one.

    It may turn out to lie on the way here. Or the vehicle may be staying put among one outlier after another:
    of two devices under one name, the one that moves is the vehicle.
    """
    if not source.hypothesis.held_s:
        return 0.0
    if source.chord_m < APART_M and is_creeping(source.hypothesis) and not leg.is_repeat:
        return weights.stay_put_nats * max(source.hypothesis.suspicion - 2, 0.0)
    to_last_m = math.hypot(leg.previous_east_m - source.east_m, leg.previous_north_m - source.north_m)
    is_apart = min(to_last_m, leg.step_m) > APART_M
    is_between = to_last_m + leg.step_m < _ON_THE_WAY * source.chord_m
    is_in_reach = (
        to_last_m < FASTEST_MPS * source.hypothesis.held_s and leg.step_m < FASTEST_MPS * leg.seconds
    )
    if is_apart and is_between and is_in_reach:
        return weights.on_the_way_nats + weights.off_road_nats * half_minutes(leg.seconds)
    return 0.0


@kernel
def first_outlier_cost(source: Source, leg: Leg, weights: Weights) -> float:
    """Of the first position having been stale, so that the route starts here; infinite if it was not."""
    if leg.step_m <= _BRISK_MPS * leg.seconds:
        return math.inf
    return outlier_cost(source, leg, weights)


@kernel
def last_outlier_cost(last: Hypothesis, weights: Weights, fix: Sample) -> float:
    """Added where a path ends at `fix`. To call that an outlier puts off the cost of getting there."""
    if not last.held_s:
        return 0.0
    drivable_m = min(distance_m(last.lat, last.lon, fix.lat, fix.lon), CRUISE_MPS * last.held_s)
    return weights.outlier_nats / 2 + unrouted_cost(weights, drivable_m)


@kernel
def is_leap(source: Source, idle_s: float) -> bool:
    """Whether no drive joins the source to the fix, even with `idle_s` more: it is too far, or forgotten."""
    reach_m = FASTEST_MPS * (source.seconds + idle_s) + _LEAP_M + _SLACKS * source.slack_m
    return source.chord_m > reach_m or source.seconds > MEMORY_S

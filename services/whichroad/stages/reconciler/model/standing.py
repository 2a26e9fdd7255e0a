"""The costs of stopping, standing and setting off.

A standing hypothesis keeps its place on the road, so it gains no distance. It must explain each fix as error
in both axes, where a moving one takes the part along the road for progress. A crawl therefore costs it more
with every fix, and wandering round one spot costs it less than it costs a moving one.
"""

import math

from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.model.emission import break_cost, learn_variance, student_cost
from whichroad.stages.reconciler.model.receiver import MOVING_MPS
from whichroad.stages.reconciler.model.records import OFF_ROAD, PACE_STEP, Hypothesis, Leg, Profile, Source
from whichroad.stages.reconciler.model.weights import Weights

APART_M = 25.0  # two fixes that are nearer may be one place with noise
PARKED_S = 75.0  # longer than a red light

# Further from its position, a fix is a move or an outlier.
_REACH_SIGMAS = 10.0
_REACH_M = 150.0
_CREEPING_PACE = 0.25
_REST_MEMORY_S = 600.0
_SHORTEST_WAIT_S = 15.0
_REPORTED_MOVING_SCALE = 3.0  # times `speed_nats`
_UNFROZEN_SCALE = 3.0  # a receiver that still wanders is so much less likely to be frozen


@kernel
def may_stand(source: Source, leg: Leg) -> bool:
    reach_m2 = (
        min(_REACH_SIGMAS**2 * source.hypothesis.variance, _REACH_M**2) + _REACH_SIGMAS * leg.extra_variance
    )
    return source.chord_m**2 <= reach_m2 or (leg.is_repeat and not source.hypothesis.held_s)


@kernel
def standing_cost(new: Hypothesis, source: Source, leg: Leg, weights: Weights) -> float:
    """Of the fix, if the source has not moved. Updates `new`, a copy of it."""
    old = source.hypothesis
    rest_lat, rest_lon = (old.rest_lat, old.rest_lon) if old.still_s else (old.lat, old.lon)
    new.rest_lat, new.rest_lon, new.still_s = rest_lat, rest_lon, old.still_s + source.seconds
    new.idle_s = old.idle_s + source.seconds
    stop = 0.0 if old.still_s else weights.stop_nats
    if leg.is_repeat and not old.held_s:
        return stop  # it is the same measurement again
    # A short stand may be part of a crawl, so it neither gains much nor excuses being off the roads.
    parked = min(new.still_s / PARKED_S, 1.0)
    off_road = weights.off_road_fix_nats / 2 if old.edge == OFF_ROAD else 0.0
    cost = stop + leg.evidence * ((1 - parked) * off_road - parked * weights.stand_gain_nats)

    east_m, north_m = (leg.lon - rest_lon) * leg.east_scale, (leg.lat - rest_lat) * leg.north_scale
    away_m2 = east_m**2 + north_m**2
    kept = 0.0 if old.held_s else leg.persistence
    fresh = 1 - kept**2 + leg.extra_variance / old.variance
    surprise_east = east_m - kept * (east_m + leg.previous_east_m)
    surprise_north = north_m - kept * (north_m + leg.previous_north_m)
    squared_m2 = (surprise_east**2 + surprise_north**2) / fresh
    emission = student_cost(weights, squared_m2, old.variance, 2)
    emission += math.log(old.variance * fresh / leg.usual_variance) / 2
    cost += leg.evidence * min(emission, break_cost(leg, weights, old.variance, away_m2, 2))
    if leg.speed_mps > MOVING_MPS:
        cost += _REPORTED_MOVING_SCALE * weights.speed_nats

    share = leg.seconds / (min(old.still_s, _REST_MEMORY_S) + 2 * leg.seconds)
    share *= old.variance / (old.variance + leg.extra_variance)
    new.rest_lat += round(share * (leg.lat - rest_lat))
    new.rest_lon += round(share * (leg.lon - rest_lon))
    # The noise may grow only slowly, or driving away would pass for more and more of it.
    new.variance = learn_variance(leg, weights, old.variance, min(squared_m2 / 2, 2 * old.variance))
    return cost


@kernel
def is_creeping(hypothesis: Hypothesis) -> bool:
    return hypothesis.still_s > 0 or hypothesis.pace * PACE_STEP < _CREEPING_PACE


@kernel
def idle_time_s(source: Source, leg: Leg, weights: Weights) -> float:
    """`idle_s` after a leg on the move. Noise can keep a frozen receiver from seeming to stand."""
    is_idle = min(source.chord_m, leg.step_m) < APART_M and not source.is_thawed
    is_idle &= source.seconds >= weights.stride_s or is_creeping(source.hypothesis)
    return source.hypothesis.idle_s + source.seconds if is_idle else 0.0


@kernel
def start_cost(source: Source, leg: Leg, weights: Weights) -> float:
    """Of moving. The longer a vehicle has stood, the less likely it is to set off in any one leg."""
    cost = weights.stand_gain_nats if leg.is_repeat else 0.0
    if source.hypothesis.still_s:
        legs = source.hypothesis.still_s / max(source.seconds, _SHORTEST_WAIT_S)
        cost += min(math.log(1 + legs), weights.start_limit_nats)
    return cost


@kernel
def thaw_cost(profile: Profile, weights: Weights) -> float:
    """Of the vehicle having driven on while its receiver showed it standing, as many do in a tunnel."""
    return weights.frozen_nats if profile.repeated_s else _UNFROZEN_SCALE * weights.frozen_nats

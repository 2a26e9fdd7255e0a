"""The cost of a move between two fixes: along a route, or in a straight line where the map has none.

The costs of turns are in `Weights.turn_nats`, and the route search adds them up.
"""

import math

from whichroad.roads.graph import FERRY, MOTORWAY, RESTRICTED, WRONG_WAY
from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.model.records import PACE_STEP, Hypothesis, Leg, Source
from whichroad.stages.reconciler.model.weights import Weights

CRUISE_MPS = 30.0  # what a vehicle can keep up, as the crow flies
DIRECT = 1.2  # a route at most so many times the straight line is what the fixes themselves show
STOP_S = 300.0  # ends a trip
LONG_SILENCE_S = 1800.0  # across a longer one, a route is inferred only if it fills the time
FIRST_PACE = 0.9

_METRES_PER_KM = 1000
_U_TURN_SIGMAS = 3.0
_MAX_REPORTED_SPEED_COST = 2.5  # times `speed_nats`: less than leaving the road costs
_SLOWEST_PACE = 0.25  # of one drive, with its lights and queues
_HALF_MINUTE_S = 30.0
_MINUTE_S = 60.0
_SLIP_FREEDOM = 5.0  # of the Student's t that prices an error along the road
_PACE_MEMORY_S = 20.0
_MAX_PACE = 5.0
_PACE_CHANGE_KNEE = 0.1  # the squared change that costs half of `pace_change_nats`
_JAM_PACE = 0.5
_RACING_MPS = 45.0  # few vehicles go faster, on any road
_RACING_NATS_PER_MPS = 0.3
_ACCELERATION_MPS2 = 1 / 6  # by which the mean speed may differ from that at the two ends
_OVER_LIMIT = 1.4  # a reported speed counts against a road from so many times its own


@kernel
def fits_one_drive(seconds: float, free_flow_s: float) -> bool:
    """Whether a route fills the time between two fixes, with no room for a stop that ends a trip."""
    return seconds < STOP_S + free_flow_s / _SLOWEST_PACE


@kernel
def detour_scale_m(weights: Weights, source: Source) -> float:
    """The metres of detour that cost one nat."""
    by_time = weights.detour_mps * min(source.seconds, _MINUTE_S)
    return weights.detour_m + weights.detour_share * source.chord_m + by_time


@kernel
def nats_per_metre(weights: Weights, flags: int) -> float:
    """Of driving along an edge with these flags."""
    per_km = weights.wrong_way_nats_per_km if flags & WRONG_WAY else 0.0
    if flags & (RESTRICTED | FERRY) == RESTRICTED:
        per_km += weights.restricted_nats_per_km
    return per_km / _METRES_PER_KM


@kernel
def u_turn_cost(source: Source, weights: Weights, flags: int) -> float:
    """Of turning round onto an edge with these flags. The more time there was, the likelier is a call."""
    if source.chord_m**2 < _U_TURN_SIGMAS**2 * source.hypothesis.variance:
        return math.inf  # or a vehicle that stands would turn with the drift of its fixes
    cost = weights.u_turn_nats * (1 - weights.u_turn_relief * minutes(source.seconds))
    return cost + (weights.reversing_nats if flags & WRONG_WAY else 0.0)


@kernel
def entry_cost(weights: Weights, flags: int, is_first: bool) -> float:
    """Of turning up on an edge with these flags, by no route."""
    cost = weights.forbidden_nats if flags & WRONG_WAY else 0.0
    cost += weights.restricted_nats / 2 if flags & RESTRICTED else 0.0
    return cost + (weights.motorway_end_nats if is_first and flags & MOTORWAY else 0.0)


@kernel
def slide_cost(source: Source, weights: Weights, metres: float) -> float:
    """Of a move backwards along the road, which can only be GPS error."""
    return weights.slide_nats * math.log(1 + (metres / source.slack_m) ** 2 / _SLIP_FREEDOM)


@kernel
def rush_cost(source: Source, weights: Weights, metres: float, chord_m: float, free_flow_mps: float) -> float:
    """Of driving a route faster than the map expects.

    The map's speed is a guess, so its say on the distance that the fixes themselves show is limited.
    """
    pace = max(weights.fast_pace, (1 + source.hypothesis.pace * PACE_STEP) / 2)
    free_m = pace * source.seconds * free_flow_mps
    if metres <= free_m:
        return 0.0
    spread2 = _SLIP_FREEDOM * (
        source.slack_m**2 + (weights.pace_spread * source.seconds * free_flow_mps) ** 2
    )
    whole = weights.rush_nats * math.log(1 + (metres - free_m) ** 2 / spread2)
    # A speed that has been kept up is no news, and counts only by the time. A sudden one counts in full.
    kept_up = min(
        source.hypothesis.pace * PACE_STEP / min(metres / source.seconds / free_flow_mps, _MAX_PACE), 1.0
    )
    limit = weights.rush_limit_nats * (1 - kept_up * max(1 - source.seconds / _PACE_MEMORY_S, 0.0))
    if whole <= limit:
        return whole
    shown = weights.rush_nats * math.log(1 + max(min(metres, DIRECT * chord_m) - free_m, 0.0) ** 2 / spread2)
    return whole - max(shown - limit, 0.0)


@kernel
def racing_cost(source: Source, metres: float) -> float:
    """Of a speed that is unlikely on any road or none."""
    return _RACING_NATS_PER_MPS * max((metres - 2 * source.slack_m) / source.seconds - _RACING_MPS, 0.0)


@kernel
def pace_cost(
    new: Hypothesis, source: Source, leg: Leg, weights: Weights, flags: int, free_flow_s: float
) -> float:
    """Of speeding up or slowing down. Sets `new.pace`.

    A jam is paid for as it starts and ends, and only a little for lasting.
    """
    old_pace = source.hypothesis.pace * PACE_STEP
    pace = min(max(free_flow_s / source.seconds, 0.0), _MAX_PACE)
    change = (pace - old_pace) * min(source.seconds / _PACE_MEMORY_S, 1.0)
    new.pace = round((old_pace + change) / PACE_STEP)
    cost = weights.pace_change_nats * change**2 / (_PACE_CHANGE_KNEE + change**2)
    if flags & MOTORWAY and pace < _JAM_PACE:
        cost += weights.slow_motorway_nats * (1 - pace / _JAM_PACE) * half_minutes(source.seconds)
    return (1 - leg.views.jam) * cost


@kernel
def reported_speed_cost(source: Source, leg: Leg, weights: Weights, metres: float, road_mps: float) -> float:
    """Of a route's length, and of the road at its end, given the speeds that the receiver reported."""
    cost = 0.0
    if not math.isnan(leg.mean_speed_mps) and not source.is_gap and not source.hypothesis.held_s:
        spread2 = source.slack_m**2 + (source.seconds * (1 + source.seconds * _ACCELERATION_MPS2)) ** 2
        cost += math.log(1 + (metres - leg.mean_speed_mps * source.seconds) ** 2 / spread2 / 2)
    if leg.speed_mps > _OVER_LIMIT * road_mps:
        cost += 2 * min(leg.speed_mps / road_mps - _OVER_LIMIT, 1.0) * half_minutes(source.seconds)
    return weights.speed_nats * min(cost, _MAX_REPORTED_SPEED_COST)


@kernel
def route_cost(
    source: Source,
    leg: Leg,
    weights: Weights,
    metres: float,
    chord_m: float,
    free_flow_s: float,
    road_mps: float,
) -> float:
    """Of a route's length in its time. `road_mps` is the free-flow speed where it ends."""
    cost = max(metres - chord_m, 0.0) / source.detour_m + racing_cost(source, metres)
    if metres < 0:
        cost += slide_cost(source, weights, metres)
    elif free_flow_s > 0:
        cost += rush_cost(source, weights, metres, chord_m, metres / free_flow_s)
    return cost + reported_speed_cost(source, leg, weights, metres, road_mps)


@kernel
def off_road_cost(source: Source, leg: Leg, weights: Weights) -> float:
    """Of a straight line to the fix: more than it would cost along the slowest road."""
    cost = leg.evidence * weights.off_road_fix_nats + weights.off_road_nats * half_minutes(leg.seconds)
    # After a thaw the line stands in for a leap, so it must not cost much more than one.
    unrouted = min(
        unrouted_cost(weights, source.chord_m), weights.leap_nats if source.is_thawed else math.inf
    )
    return cost + unrouted + racing_cost(source, source.chord_m)


@kernel
def unrouted_cost(weights: Weights, metres: float) -> float:
    """Of a distance that no route explains."""
    return weights.unrouted_nats_per_km * metres / _METRES_PER_KM


@kernel
def minutes(seconds: float) -> float:
    """Up to 1: what grows with a leg's time stops growing there, or sparse tracks would be all outliers."""
    return min(seconds / _MINUTE_S, 1.0)


@kernel
def half_minutes(seconds: float) -> float:
    """Up to 1, as `minutes`."""
    return min(seconds / _HALF_MINUTE_S, 1.0)

"""How likely a vehicle is to have driven a route in the time between two fixes."""

import math

from whichroad.roads.graph import FERRY, MOTORWAY, RESTRICTED, WRONG_WAY
from whichroad.stages.reconciler.compiled import Record, kernel

FASTEST_MPS = 75.0
_HALF_MINUTE_S = 30.0
_PACE_MEMORY_S = 20.0
_JAM_PACE = 0.5


@kernel
def detour_scale_m(weights: Record, source: Record) -> float:
    """The metres of detour that cost one nat."""
    by_time = weights["detour_mps"] * min(source["seconds"], 60.0)
    return float(weights["detour_m"] + weights["detour_share"] * source["chord_m"] + by_time)


@kernel
def nats_per_metre(weights: Record, flags: int) -> float:
    per_km = weights["wrong_way_nats_per_km"] if flags & WRONG_WAY else 0.0
    if flags & (RESTRICTED | FERRY) == RESTRICTED:
        per_km += weights["restricted_nats_per_km"]
    return float(per_km / 1000)


@kernel
def travel_cost(
    work: Record, flags: int, metres: float, free_flow_s: float, chord_m: float, speed_mps: float
) -> float:
    """Also sets the pace of `work.trial`. `speed_mps` is the free-flow speed where the route ends."""
    source, leg, weights = work["source"], work["leg"], work["weights"]
    seconds, slack_m = source["seconds"], source["slack_m"]
    cost = max(metres - chord_m, 0.0) / source["detour_m"]

    # A slide back and a rush ahead are both either GPS error along the road or not this route.
    usual_mps = metres / free_flow_s if free_flow_s > 0 else speed_mps
    old_pace = source["hypothesis"]["pace"] / 100
    rush_m = (free_flow_s - max(weights["fast_pace"], 0.5 + old_pace / 2) * seconds) * usual_mps
    if metres < 0:
        cost += 3 * math.log(1 + (metres / slack_m) ** 2 / 5)
    elif rush_m > 0:
        spread2 = slack_m**2 + (weights["pace_spread"] * seconds * usual_mps) ** 2
        cost += 3 * math.log(1 + rush_m**2 / spread2 / 5)

    # A jam is paid for as it starts and ends, and only a little for lasting.
    pace = min(max(free_flow_s / seconds, 0.0), 2.5)
    change = (pace - old_pace) * min(seconds / _PACE_MEMORY_S, 1.0)
    work["trial"]["pace"] = int(100 * (old_pace + change) + 0.5)
    unexplained = 1 - leg["jam"]
    cost += unexplained * weights["pace_change_nats"] * change**2 / (0.1 + change**2)
    if flags & MOTORWAY and pace < _JAM_PACE:
        slowness = 1 - pace / _JAM_PACE
        cost += unexplained * weights["slow_motorway_nats"] * slowness * min(seconds / _HALF_MINUTE_S, 1.0)

    if not math.isnan(leg["mean_speed_mps"]):
        spread2 = slack_m**2 + (seconds * (1 + seconds / 6)) ** 2
        cost += weights["speed_nats"] * math.log(
            1 + (metres - leg["mean_speed_mps"] * seconds) ** 2 / spread2 / 2
        )
    if leg["speed_mps"] > 1.4 * speed_mps:
        excess = min(leg["speed_mps"] / speed_mps - 1.4, 1.0)
        cost += 2 * weights["speed_nats"] * excess * min(seconds / _HALF_MINUTE_S, 1.0)
    return float(cost)


@kernel
def off_road_cost(weights: Record, seconds: float) -> float:
    """Of one fix where there is no road: a little more than a fix costs on the right road."""
    return float(weights["off_road_fix_nats"] + weights["off_road_nats"] * min(seconds / _HALF_MINUTE_S, 1.0))


@kernel
def outlier_cost(weights: Record, seconds: float) -> float:
    """`seconds` since the last fix that was believed: faults are brief, and missing roads are not."""
    return float(weights["outlier_nats"] + weights["off_road_nats"] * min(seconds / _HALF_MINUTE_S, 2.0))


@kernel
def is_leap(source: Record) -> bool:
    """No vehicle could have covered the distance."""
    return bool(source["chord_m"] > FASTEST_MPS * source["seconds"] + 50 + 4 * source["slack_m"])

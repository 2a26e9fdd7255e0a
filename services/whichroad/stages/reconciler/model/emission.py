"""The cost of a fix, given that the vehicle moves along a road.

GPS error is a drift, which each hypothesis follows with a small Kalman filter of its own. A road reveals the
error across it and hides the error along it. What is scored is the part of the error across the road that the
drift did not predict, so a steady offset costs once and not at every fix.
"""

import math

from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.model.records import (
    DOUBT_STEPS,
    OFF_ROAD,
    Candidate,
    Hypothesis,
    Leg,
    Source,
)
from whichroad.stages.reconciler.model.weights import Weights

_MAX_SIGMA_M = 70.0
_OUTLIER_VARIANCES = 8.0  # no fix counts for more in the estimate of the noise
_HEADING_MEMORY_S = 4.0  # headings closer than this repeat each other
_HEADING_STEEPNESS = 4.0  # the cost rises steeply to about 40 degrees, and hardly at all beyond


@kernel
def student_cost(weights: Weights, squared_m2: float, variance: float, axes: int) -> float:
    """Of an error in so many axes, under Student's t: heavy tails keep one bad fix from deciding."""
    return (weights.tail_freedom + axes) / 2 * math.log(1 + squared_m2 / (weights.tail_freedom * variance))


@kernel
def predict_error(source: Source, leg: Leg, persistence: float) -> None:
    """Sets the error that `source` expects at the new fix, of which the share `persistence` is the last."""
    old = source.hypothesis
    kept = 0.0 if old.edge == OFF_ROAD or old.held_s else persistence
    source.error_east_m = kept * (leg.previous_east_m - source.east_m)
    source.error_north_m = kept * (leg.previous_north_m - source.north_m)
    source.doubt_east = kept * old.doubt_east / DOUBT_STEPS
    source.doubt_north = kept * old.doubt_north / DOUBT_STEPS
    source.fresh = 1 - kept * kept + leg.extra_variance / old.variance
    source.slack_m = math.sqrt(old.variance * (source.fresh + 1 - kept))


@kernel
def road_emission(
    new: Hypothesis, source: Source, leg: Leg, weights: Weights, near: Candidate, edge: int, length_m: float
) -> tuple[float, float, float]:
    """Puts `new` at the likeliest point of `edge`, which runs along the candidate's road or against it.

    Returns the cost of the fix, and that point in metres east and north of the fix.
    """
    sign = -1.0 if edge & 1 else 1.0
    east, north = sign * near.to_east, sign * near.to_north
    nearest_m = length_m - near.offset_m if edge & 1 else near.offset_m

    # The Kalman update, in the road's own axes. Spreads are shares of the error's variance.
    surprise_east, surprise_north = -near.east_m - source.error_east_m, -near.north_m - source.error_north_m
    across_m = surprise_north * east - surprise_east * north
    doubt_across = source.doubt_north * east - source.doubt_east * north
    doubt_along = source.doubt_east * east + source.doubt_north * north
    across_spread = doubt_across**2 + source.fresh
    gain = doubt_across * doubt_along / across_spread
    along_spread = doubt_along**2 + source.fresh - gain * doubt_across * doubt_along
    wanted_m = nearest_m + surprise_east * east + surprise_north * north - gain * across_m
    offset_m = min(max(wanted_m, 0.0), length_m)
    squared_m2 = across_m**2 / across_spread + (wanted_m - offset_m) ** 2 / along_spread

    variance = source.hypothesis.variance
    cost = student_cost(weights, squared_m2, variance, 1)
    cost += math.log(variance * across_spread / leg.usual_variance) / 2
    if cost > weights.break_nats:
        broken = break_cost(leg, weights, variance, near.east_m**2 + near.north_m**2, 1)
        if broken < cost:
            cost, offset_m, along_spread = broken, min(max(nearest_m, 0.0), length_m), 1.0
    cost = leg.evidence * cost + heading_cost(leg, weights, east, north)

    east_m = near.east_m + (offset_m - nearest_m) * east
    north_m = near.north_m + (offset_m - nearest_m) * north
    doubt = min(math.sqrt(along_spread), 1.0) * DOUBT_STEPS
    new.edge, new.offset_m = edge, offset_m
    new.lat, new.lon = leg.lat + int(north_m / leg.north_scale), leg.lon + int(east_m / leg.east_scale)
    new.doubt_east, new.doubt_north = int(doubt * east), int(doubt * north)
    new.variance = learn_variance(leg, weights, variance, across_m**2 / across_spread)
    return cost, east_m, north_m


@kernel
def break_cost(leg: Leg, weights: Weights, variance: float, squared_m2: float, axes: int) -> float:
    """Of an error that starts afresh, and is larger than usual."""
    wide = weights.break_variances * variance + leg.extra_variance
    spread_nats = axes * math.log(wide / leg.usual_variance) / 2
    return weights.break_nats + spread_nats + student_cost(weights, squared_m2, wide, axes)


@kernel
def heading_cost(leg: Leg, weights: Weights, east: float, north: float) -> float:
    """Of the reported heading, on a road that runs `east` and `north`."""
    if math.isnan(leg.heading_east):
        return 0.0
    astray = 1 - east * leg.heading_east - north * leg.heading_north  # 0 along the road, 2 against it
    shape = min(_HEADING_STEEPNESS * astray, 1 + astray / _HEADING_STEEPNESS)
    return weights.heading_nats * shape * min(leg.seconds / _HEADING_MEMORY_S, 1.0)


@kernel
def learn_variance(leg: Leg, weights: Weights, variance: float, squared_m2: float) -> float:
    """The estimate of the noise, moved towards one more error."""
    learned = variance + leg.learning_rate * (min(squared_m2, _OUTLIER_VARIANCES * variance) - variance)
    return min(max(learned, weights.least_sigma_m**2), _MAX_SIGMA_M**2)

"""The GPS error: a drift that each hypothesis follows with a small Kalman filter of its own.

A road reveals the error across it and hides the error along it. What is scored is the part of the error
across the road that the drift did not predict, so a steady offset costs once and not at every fix.
"""

import math

from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.model.records import HEADING_STEP_DEG, NOT_GIVEN, OFF_ROAD, SPEED_STEP_MPS

_DOUBT_STEPS = 127
_MAX_RADIUS_M = 250.0
_MAX_SIGMA_M = 70.0
_SHADOW_SIGMA_M = 40.0
_SIGMAS_PER_ACCURACY = 0.66  # a receiver's accuracy is the radius that holds 68% of its fixes
_HEADING_MIN_MPS = 2.0
_OUTLIER_VARIANCES = 8.0  # no fix counts for more in the estimate of the noise


@kernel
def describe_fix(leg: Record, weights: Record, profile: Record, sample: Record, before: Record) -> None:
    """What the receiver says of itself, and how far from its fix to look for roads."""
    claimed = (sample["accuracy_m"] * _SIGMAS_PER_ACCURACY) ** 2
    shadow = _SHADOW_SIGMA_M**2 if profile["shadow_s"] > 0 else 0.0
    leg["extra_variance"] = max(claimed - profile["variance"], shadow)
    known = profile["fixes"] + weights["first_sigma_fixes"]
    leg["learning_rate"] = 1 / (known + 1)
    sigma_m = math.sqrt(profile["variance"] * (1 + 4 / known) + leg["extra_variance"])
    leg["radius_m"] = min(weights["reach_sigmas"] * sigma_m + weights["reach_m"], _MAX_RADIUS_M)

    # Many trackers send 0 for a speed or a heading that they do not know.
    given = 0 < sample["speed"] < NOT_GIVEN
    leg["speed_mps"] = sample["speed"] * SPEED_STEP_MPS if given else math.nan
    earlier_mps = before["speed"] * SPEED_STEP_MPS if before["speed"] != NOT_GIVEN else math.nan
    leg["mean_speed_mps"] = (leg["speed_mps"] + earlier_mps) / 2
    moving = sample["speed"] * SPEED_STEP_MPS >= _HEADING_MIN_MPS
    if moving and 0 < sample["heading"] < NOT_GIVEN:
        angle = math.radians(sample["heading"] * HEADING_STEP_DEG)
        leg["heading_east"], leg["heading_north"] = math.sin(angle), math.cos(angle)
    else:
        leg["heading_east"], leg["heading_north"] = math.nan, math.nan


@kernel
def persistence(weights: Record, seconds: float) -> float:
    """The correlation of errors so far apart."""
    return float(weights["drifting_share"] * math.exp(-seconds / weights["drift_s"]))


@kernel
def predict_error(source: Record, leg: Record, before: Record, kept: float) -> None:
    """Carries the error at the fix `before` forward, keeping the share `kept` of it."""
    old = source["hypothesis"]
    if old["edge"] == OFF_ROAD or old["held_s"]:
        kept = 0.0
    source["error_east_m"] = kept * (before["lon"] - old["lon"]) * leg["east_scale"]
    source["error_north_m"] = kept * (before["lat"] - old["lat"]) * leg["north_scale"]
    source["doubt_east"] = kept * old["doubt_east"] / _DOUBT_STEPS
    source["doubt_north"] = kept * old["doubt_north"] / _DOUBT_STEPS
    source["fresh"] = 1 - kept * kept + leg["extra_variance"] / old["variance"]
    source["slack_m"] = math.sqrt(old["variance"] * (source["fresh"] + 1 - kept))


@kernel
def place(work: Record, candidate: Record, edge: int, length_m: float) -> tuple[float, float, float]:
    """Puts `work.trial` on an edge. Returns the cost, and metres east and north of the fix."""
    source, leg, weights, new = work["source"], work["leg"], work["weights"], work["trial"]
    sign = -1.0 if edge & 1 else 1.0
    east, north = sign * candidate["to_east"], sign * candidate["to_north"]
    nearest_m = length_m - candidate["offset_m"] if edge & 1 else candidate["offset_m"]
    surprise_east = -candidate["east_m"] - source["error_east_m"]
    surprise_north = -candidate["north_m"] - source["error_north_m"]
    across_m = surprise_north * east - surprise_east * north
    doubt_across = source["doubt_north"] * east - source["doubt_east"] * north
    doubt_along = source["doubt_east"] * east + source["doubt_north"] * north
    across_spread = doubt_across**2 + source["fresh"]
    gain = doubt_across * doubt_along / across_spread
    along_spread = doubt_along**2 + source["fresh"] - gain * doubt_across * doubt_along
    wanted_m = nearest_m + surprise_east * east + surprise_north * north - gain * across_m
    offset_m = min(max(wanted_m, 0.0), length_m)
    squared = across_m**2 / across_spread + (wanted_m - offset_m) ** 2 / along_spread

    variance, freedom = source["hypothesis"]["variance"], weights["tail_freedom"]
    cost = (freedom + 1) / 2 * math.log(1 + squared / (freedom * variance))
    cost += math.log(variance * across_spread / leg["usual_variance"]) / 2
    if cost > weights["break_nats"]:
        wide = weights["break_variances"] * variance + leg["extra_variance"]
        alone = weights["break_nats"] + math.log(wide / leg["usual_variance"]) / 2
        alone += (
            (freedom + 1)
            / 2
            * math.log(1 + (candidate["east_m"] ** 2 + candidate["north_m"] ** 2) / (freedom * wide))
        )
        if alone < cost:
            cost, offset_m, along_spread = alone, min(max(nearest_m, 0.0), length_m), 1.0
    if not math.isnan(leg["heading_east"]):
        astray = 1 - east * leg["heading_east"] - north * leg["heading_north"]
        cost += weights["heading_nats"] * min(4 * astray, 1 + astray / 4) * min(source["seconds"] / 4, 1.0)

    east_m = candidate["east_m"] + (offset_m - nearest_m) * east
    north_m = candidate["north_m"] + (offset_m - nearest_m) * north
    doubt = min(math.sqrt(along_spread), 1.0) * _DOUBT_STEPS
    new["edge"], new["offset_m"], new["held_s"] = edge, offset_m, 0
    new["lat"] = leg["lat"] + int(north_m / leg["north_scale"])
    new["lon"] = leg["lon"] + int(east_m / leg["east_scale"])
    new["doubt_east"], new["doubt_north"] = int(doubt * east), int(doubt * north)
    new["variance"] = learn_variance(weights, variance, squared, leg["learning_rate"])
    return cost, east_m, north_m


@kernel
def learn_variance(weights: Record, variance: float, squared: float, rate: float) -> float:
    variance += rate * (min(squared, _OUTLIER_VARIANCES * variance) - variance)
    return float(min(max(variance, weights["least_sigma_m"] ** 2), _MAX_SIGMA_M**2))

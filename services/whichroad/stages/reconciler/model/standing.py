"""Tells when a vehicle stands, so that its wandering fixes are not taken for driving."""

import math

from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.model.records import NOT_GIVEN, SPEED_STEP_MPS

_PARKED_AFTER_S = 75.0
_PARKED_AFTER_FIXES = 3
_LEAST_RADIUS_M = 30.0
_RADIUS_SIGMAS = 3.5
_BURST_S = 16.0  # multipath can hold fixes aside for this long
_BURST_RADII = 2.0
_MEMORY_FIXES = 200.0
_MOVING_MPS = 2.0


@kernel
def watch_rest(profile: Record, leg: Record, sample: Record) -> float:
    """Updates the place of rest and `profile.parked`. Returns the squared distance from that place."""
    east_m = (leg["lon"] - profile["rest_lon"]) * leg["east_scale"]
    north_m = (leg["lat"] - profile["rest_lat"]) * leg["north_scale"]
    distance_m = math.sqrt(east_m**2 + north_m**2)
    radius_m = max(_LEAST_RADIUS_M, _RADIUS_SIGMAS * math.sqrt(profile["variance"] + leg["extra_variance"]))
    moving = sample["speed"] != NOT_GIVEN and sample["speed"] * SPEED_STEP_MPS > _MOVING_MPS
    if profile["rest_fixes"] and distance_m <= radius_m and not moving:
        profile["rest_fixes"] = min(profile["rest_fixes"] + 1, _MEMORY_FIXES)
        profile["rest_lat"] += round((leg["lat"] - profile["rest_lat"]) / profile["rest_fixes"])
        profile["rest_lon"] += round((leg["lon"] - profile["rest_lon"]) / profile["rest_fixes"])
        profile["rest_s"] += leg["seconds"]
        profile["away_s"] = 0.0
        profile["parked"] = (
            profile["rest_s"] >= _PARKED_AFTER_S and profile["rest_fixes"] > _PARKED_AFTER_FIXES
        )
    elif (
        profile["parked"]
        and distance_m <= _BURST_RADII * radius_m
        and profile["away_s"] < _BURST_S
        and not moving
    ):
        profile["away_s"] += leg["seconds"]
    else:
        profile["rest_lat"], profile["rest_lon"], profile["rest_fixes"] = leg["lat"], leg["lon"], 1.0
        profile["rest_s"], profile["away_s"], profile["parked"] = 0.0, 0.0, False
    return distance_m**2

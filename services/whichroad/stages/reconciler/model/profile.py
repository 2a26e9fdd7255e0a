"""What is assumed of a vehicle that was never heard."""

from whichroad.messages.routes import Camera
from whichroad.stages.reconciler.compiled import Record, kernel


@kernel
def reset_profile(profile: Record, weights: Record) -> None:
    profile["variance"] = weights["first_sigma_m"] ** 2
    profile["fixes"] = profile["interval_s"] = 0.0
    profile["rest_fixes"] = profile["rest_s"] = profile["away_s"] = 0.0
    profile["shadow_s"] = profile["unseen_s"] = profile["unchanged_s"] = profile["unknown_s"] = 0.0
    profile["rest_lat"] = profile["rest_lon"] = 0
    profile["digest"] = profile["repeats"] = profile["skipped"] = 0
    profile["camera"], profile["parked"], profile["view_variance"] = Camera.NONE.value, False, 0.0
    for side in range(2):
        profile["views"][side] = profile["view_mean"][side] = 0.0

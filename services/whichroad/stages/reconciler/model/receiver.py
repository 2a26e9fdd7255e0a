"""What is learned about a vehicle's receiver: its noise, its rate, and whether its speeds can be believed."""

import math

from whichroad.messages.routes import Camera
from whichroad.messages.steps import FASTEST_MPS
from whichroad.roads.geodesy import UNITS_PER_DEGREE, metres_per_unit
from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.model.records import (
    HEADING_STEP_DEG,
    NO_FIX,
    NO_HEADING,
    RECENT_FIXES,
    SPEED_STEP_MPS,
    UNTIMED_SPEED,
    Leg,
    Profile,
    Sample,
)
from whichroad.stages.reconciler.model.transition import minutes
from whichroad.stages.reconciler.model.weights import Weights
from whichroad.stages.reconciler.terrain import is_within

MS_PER_S = 1000
MOVING_MPS = 2.0  # below this a receiver's speed and heading are mostly noise

_POLE = 89.9 * UNITS_PER_DEGREE  # nearer to it, a degree of longitude has no length to divide by
_DIGESTS = 2**31 - 1
_DIGEST_SHIFT = 1_000_003

_COARSE_M = 150  # an accuracy that only cell towers and Wi-Fi give
_COARSE_RATIO = 3  # a fix is coarse beside one so many times as accurate, and shows a move so many radii long
_COARSE_WAIT_S = 600.0  # how long a better fix is waited for
_NOISE_SIGMAS = 4.0

_SIGMAS_PER_ACCURACY = 0.66  # a receiver's accuracy is the radius that holds 68% of its fixes
_SHADOW_SIGMA_M = 40.0
_UNKNOWN_VARIANCES = 4.0  # widens the search for roads while the noise is still a guess
_MAX_RADIUS_M = 250.0

_SPEED_RATIO_RANGE = (0.65, 1.45)  # a wrong unit is out by 1.6 or more, and bends shorten the straight line
_SPEED_RATIO_LIMIT = 4.0  # so that one outlier does not move the estimate far
_SPEED_RATIO_RATE = 0.15

_FIRST_INTERVAL_S = 60.0  # the most that the first interval counts for
_UNKNOWN_INTERVAL_S = 30.0  # so that the first leg of a receiver that reports each minute is no gap
_INTERVAL_GROWTH = 3.0  # nor does a gap count for more than so many usual intervals
_INTERVAL_RATE = 0.25
_GAP_INTERVALS = 2.5
_GAP_RANGE_S = (20.0, 180.0)  # below, never a gap; above, always


@kernel
def forget_devices(profile: Profile, weights: Weights) -> None:
    """Sets `profile` to what is assumed of a receiver and a camera that were never heard."""
    profile.variance = weights.first_sigma_m**2
    profile.fixes = profile.interval_s = profile.speed_ratio = 0.0
    camera = profile.camera
    camera.state, camera.digest, camera.repeats = Camera.NONE.value, 0, 0
    camera.shadow_s = camera.unchanged_s = camera.unknown_s = camera.view_variance = 0.0
    camera.earned_nats = camera.last_highway = 0.0
    camera.unseen_s = weights.view_memory_s
    for side in range(2):
        camera.views[side] = camera.view_mean[side] = 0.0


@kernel
def is_coarse(sample: Sample, beside: Sample) -> bool:
    return sample.accuracy_m > max(_COARSE_M, _COARSE_RATIO * int(beside.accuracy_m))


@kernel
def tells_news(weights: Weights, profile: Profile, sample: Sample, previous: Sample) -> bool:
    """Whether a fix can add to the last one weighed. If not, its time places it along the route.

    `previous` is the sample just before it.
    """
    last = profile.fix
    seconds = (sample.time_ms - last.time_ms) / MS_PER_S
    if is_coarse(sample, last):
        blur_m = float(_COARSE_RATIO * int(sample.accuracy_m))
        return seconds >= _COARSE_WAIT_S and not is_within(last.lat, last.lon, sample.lat, sample.lon, blur_m)
    reach_m = FASTEST_MPS * seconds + _NOISE_SIGMAS * math.sqrt(profile.variance)
    if seconds < weights.stride_s and is_within(last.lat, last.lon, sample.lat, sample.lon, reach_m):
        return False
    return not _is_echo(profile, sample, previous)


@kernel
def _is_echo(profile: Profile, sample: Sample, previous: Sample) -> bool:
    """Whether a fix goes back to exactly a recent position, which makes it that measurement over again."""
    digest = _digest(sample)
    if previous.lat != NO_FIX and _digest(previous) != digest:
        for age in range(RECENT_FIXES):
            if profile.recent[age] == digest:
                return True
    return False


@kernel
def is_gap(profile: Profile, seconds: float) -> bool:
    """Whether fixes are missing between two that lie so far apart."""
    usual_s = profile.interval_s or _UNKNOWN_INTERVAL_S
    return seconds >= min(max(_GAP_RANGE_S[0], _GAP_INTERVALS * usual_s), _GAP_RANGE_S[1])


@kernel
def describe_leg(leg: Leg, weights: Weights, profile: Profile, sample: Sample, is_first: bool) -> None:
    """Fills `leg`, but for its views. A first fix is taken to follow one at the same place, long before."""
    last = sample if is_first else profile.fix
    leg.lat, leg.lon = sample.lat, sample.lon
    leg.east_scale, leg.north_scale = metres_per_unit(min(max(float(sample.lat), -_POLE), _POLE))
    leg.seconds = weights.drift_s if is_first else (sample.time_ms - last.time_ms) / MS_PER_S
    leg.previous_east_m = (last.lon - leg.lon) * leg.east_scale
    leg.previous_north_m = (last.lat - leg.lat) * leg.north_scale
    leg.step_m = math.sqrt(leg.previous_east_m**2 + leg.previous_north_m**2)
    leg.is_repeat = not is_first and not leg.step_m
    leg.digest = _digest(sample)
    leg.persistence = 0.0 if is_first else weights.drifting_share * math.exp(-leg.seconds / weights.drift_s)
    leg.evidence = leg.seconds / (leg.seconds + weights.redundant_s)

    claimed = (sample.accuracy_m * _SIGMAS_PER_ACCURACY) ** 2
    shadow = _SHADOW_SIGMA_M**2 if profile.camera.shadow_s > 0 else 0.0
    leg.extra_variance = max(claimed - profile.variance, shadow)
    leg.usual_variance = profile.variance * (1 - leg.persistence**2) + leg.extra_variance
    known = profile.fixes + weights.first_sigma_fixes
    leg.learning_rate = 1 / (known + 1)
    sigma_m = math.sqrt(profile.variance * (1 + _UNKNOWN_VARIANCES / known) + leg.extra_variance)
    reach_m = weights.reach_m + weights.sparse_reach_m * minutes(leg.seconds)
    leg.radius_m = min(weights.reach_sigmas * sigma_m + reach_m, _MAX_RADIUS_M)
    _describe_motion(leg, profile, sample, last)


@kernel
def _digest(fix: Sample) -> int:
    return 1 + (int(fix.lat) * _DIGEST_SHIFT + int(fix.lon)) % _DIGESTS


@kernel
def _describe_motion(leg: Leg, profile: Profile, sample: Sample, last: Sample) -> None:
    """Sets the speeds and heading of `leg`, and updates `profile.speed_ratio`."""
    leg.speed_mps = leg.mean_speed_mps = leg.heading_east = leg.heading_north = math.nan
    # Many trackers send 0 for what they do not know, and a frozen one repeats its speed with its position.
    if not 0 < sample.speed < UNTIMED_SPEED or leg.is_repeat:
        return
    speed_mps = sample.speed * SPEED_STEP_MPS
    mean_mps = (speed_mps + last.speed * SPEED_STEP_MPS) / 2 if last.speed < UNTIMED_SPEED else math.nan
    if speed_mps >= MOVING_MPS and 0 < sample.heading < NO_HEADING:
        angle = math.radians(sample.heading * HEADING_STEP_DEG)
        leg.heading_east, leg.heading_north = math.sin(angle), math.cos(angle)

    reported_m, noise_m = mean_mps * leg.seconds, _NOISE_SIGMAS * math.sqrt(leg.usual_variance)
    if (
        0 < leg.step_m < FASTEST_MPS * leg.seconds
        and reported_m + leg.step_m > 2 * noise_m
        and not is_gap(profile, leg.seconds)
    ):
        ratio = min(max(leg.step_m / reported_m, 1 / _SPEED_RATIO_LIMIT), _SPEED_RATIO_LIMIT)
        known = profile.speed_ratio or ratio
        profile.speed_ratio = known * (ratio / known) ** _SPEED_RATIO_RATE
    if not profile.speed_ratio or _SPEED_RATIO_RANGE[0] < profile.speed_ratio < _SPEED_RATIO_RANGE[1]:
        leg.speed_mps, leg.mean_speed_mps = speed_mps, mean_mps


@kernel
def remember_fix(profile: Profile, weights: Weights, leg: Leg, sample: Sample, is_first: bool) -> None:
    """Updates `profile` once a fix has been weighed."""
    profile.fixes = min(profile.fixes + 1, weights.noise_memory_fixes)
    profile.repeated_s = profile.repeated_s + leg.seconds if leg.is_repeat else 0.0
    if not is_first:
        usual_s = profile.interval_s or min(leg.seconds, _FIRST_INTERVAL_S)
        profile.interval_s = (
            usual_s + (min(leg.seconds, _INTERVAL_GROWTH * usual_s) - usual_s) * _INTERVAL_RATE
        )
        profile.has_moved |= leg.step_m > _COARSE_RATIO * int(max(sample.accuracy_m, profile.fix.accuracy_m))
        profile.has_moved |= is_coarse(profile.fix, sample)
    profile.fix = sample
    if not leg.is_repeat:
        for age in range(RECENT_FIXES - 1, 0, -1):
            profile.recent[age] = profile.recent[age - 1]
        profile.recent[0] = leg.digest

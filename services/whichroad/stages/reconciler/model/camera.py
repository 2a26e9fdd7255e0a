"""The cost of the views on each kind of road, and the running check of the camera where GPS is sure."""

import math

from whichroad.messages.observations import NO_SCENE, SCENE_LABELS, UNKNOWN_SCENE
from whichroad.messages.routes import Camera
from whichroad.roads.graph import HIGHWAY_LOOK, MOTORWAY, TOLL, TOLL_BOOTH, TUNNEL
from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.model.receiver import MS_PER_S
from whichroad.stages.reconciler.model.records import LOOKS, VIEW_STEP_NATS, CameraProfile, Sample, ViewCosts
from whichroad.stages.reconciler.model.weights import Weights

LOOK = MOTORWAY | HIGHWAY_LOOK | TUNNEL  # the flags of a road that a camera can tell; they index `ViewCosts`

_TUNNEL, _EXIT, _OVERPASS, _BOOTH, _TRAFFIC, _UNKNOWN = map(
    SCENE_LABELS.index, ("tunnel", "tunnel_exit", "overpass", "toll_booth", "dense_traffic", UNKNOWN_SCENE)
)
_NEAR_FIX_MS = 3000  # a view this shortly before a fix shows that fix's road
_BRIEF_S = 8.0  # tunnels and booths pass quickly, so each view of one counts for more
_CUE_FLOOR_NATS = 1.5  # scores lack the prior, and these scenes are rare
_SHADOW_S = 8.0

_LONGEST_VIEW_S = 60.0  # no one view stands for more time in the checks of health
_FROZEN_AFTER_S = 100.0
_FROZEN_AFTER_VIEWS = 3
_COVERED_AFTER_S = 120.0
_MEMORY_VIEWS = 60.0
_GUESS = 0.5  # the chance that a camera which knows nothing gives to either kind of road
_LEAST_EARNED_NATS, _MOST_EARNED_NATS = -5.0, 8.0  # so that a mended or knocked camera is soon judged afresh
_MAX_SLOPE = 1.5  # a camera is never believed more than so many times what it says
# A camera is slow to be believed, and slower to be called wrong, since someone will go and look at it.
_SOUND_NATS, _SOUND_VIEWS, _WRONG_BELOW_NATS = 1.5, 4.0, 0.75


@kernel
def clear_views(costs: ViewCosts) -> None:
    for look in range(LOOKS):
        costs.between_nats[look] = costs.arrival_nats[look] = 0.0
    costs.booth_nats = costs.exit_nats = costs.jam = costs.highway_views = costs.highway_mean = 0.0
    costs.saw_tunnel = False


@kernel
def pass_time(camera: CameraProfile, elapsed_ms: int) -> None:
    camera.shadow_s = max(camera.shadow_s - elapsed_ms / MS_PER_S, 0.0)
    camera.unseen_s += elapsed_ms / MS_PER_S


@kernel
def weigh_view(
    costs: ViewCosts, camera: CameraProfile, weights: Weights, view: Sample, before_fix_ms: int
) -> None:
    """Adds a sample's view, if it has one, to the costs of its leg. Updates the health of `camera`."""
    if view.scene >= NO_SCENE:
        return
    seconds, camera.unseen_s = camera.unseen_s, 0.0
    _check_health(camera, view, min(seconds, _LONGEST_VIEW_S))
    if view.scene == _UNKNOWN or camera.state == Camera.FROZEN:
        return
    share, limit = min(seconds / weights.view_memory_s, 1.0), weights.view_limit_nats
    highway = min(max(view.highway * VIEW_STEP_NATS, -limit), limit)
    # Like views repeat one mistake, but one that swings the other way, as on joining a motorway, is news.
    swing, camera.last_highway = (highway - camera.last_highway) / (2 * limit), highway
    share = max(share, swing * swing)
    if before_fix_ms < _NEAR_FIX_MS and share:
        costs.highway_views += share
        costs.highway_mean += share * (highway - costs.highway_mean) / costs.highway_views
    if camera.state == Camera.TRUSTED:
        brief = min(seconds / _BRIEF_S, 1.0)
        tunnel = _beyond_floor(view.tunnel * VIEW_STEP_NATS, limit)
        _charge(
            costs.between_nats if before_fix_ms else costs.arrival_nats,
            share * worth(camera, weights, highway),
            tunnel * (brief if tunnel > 0 else share),
        )
        _heed_cue(costs, camera, view.scene, _beyond_floor(view.certainty * VIEW_STEP_NATS, limit), brief)
        costs.saw_tunnel |= tunnel > 0 and before_fix_ms > 0


@kernel
def _beyond_floor(nats: float, limit: float) -> float:
    return math.copysign(min(max(abs(nats) - _CUE_FLOOR_NATS, 0.0), limit), nats)


@kernel
def _charge(nats_by_look: list[float], highway: float, tunnel: float) -> None:
    """Charges each look of road that the log-odds speak against."""
    for look in range(LOOKS):
        nats_by_look[look] += max(-tunnel if look & TUNNEL else tunnel, 0.0)
        if look & MOTORWAY:
            nats_by_look[look] += max(-highway, 0.0)
        elif not look & HIGHWAY_LOOK:
            nats_by_look[look] += max(highway, 0.0)


@kernel
def _heed_cue(costs: ViewCosts, camera: CameraProfile, scene: int, nats: float, share: float) -> None:
    if nats <= 0:
        return
    if scene == _TRAFFIC:
        costs.jam = max(costs.jam, min(nats, 1.0))
    elif scene == _BOOTH:
        costs.booth_nats += share * nats
    elif scene == _EXIT:
        costs.exit_nats += share * nats
    if scene in (_TUNNEL, _EXIT, _OVERPASS, _BOOTH):
        camera.shadow_s = _SHADOW_S


@kernel
def view_cost(costs: ViewCosts, flags: int, passed_flags: int, mean_between_nats: float) -> float:
    """Of a route that ends on an edge with `flags`, having met `passed_flags` on the way."""
    cost = costs.arrival_nats[flags & LOOK] + mean_between_nats
    if not passed_flags & TOLL_BOOTH:
        cost += costs.booth_nats / 2 if passed_flags & TOLL else costs.booth_nats
    if not passed_flags & TUNNEL:
        cost += costs.exit_nats
    return cost


@kernel
def _check_health(camera: CameraProfile, view: Sample, seconds: float) -> None:
    is_repeat = view.view_digest != 0 and view.view_digest == camera.digest
    camera.digest = view.view_digest
    camera.repeats = min(camera.repeats + 1, _FROZEN_AFTER_VIEWS) if is_repeat else 0
    camera.unchanged_s = camera.unchanged_s + seconds if is_repeat else 0.0
    camera.unknown_s = camera.unknown_s + seconds if view.scene == _UNKNOWN else 0.0
    other, motorway = _expected_views(camera, _SOUND_NATS, _SOUND_VIEWS)
    if camera.unknown_s > _COVERED_AFTER_S:
        camera.state = Camera.COVERED.value
    elif (
        camera.unchanged_s > _FROZEN_AFTER_S
        and camera.repeats == _FROZEN_AFTER_VIEWS
        and not camera.unknown_s
    ):
        camera.state = Camera.FROZEN.value
    elif motorway - other < _WRONG_BELOW_NATS:
        camera.state = Camera.WRONG.value
    else:
        camera.state = Camera.TRUSTED.value


@kernel
def _expected_views(camera: CameraProfile, prior: float, count: float) -> tuple[float, float]:
    """The mean log-odds of "highway" that this camera gives off motorways and on them.

    It starts as if `count` views of each had given -`prior` and `prior`.
    """
    views, mean = camera.views, camera.view_mean
    other = (views[0] * mean[0] - count * prior) / (views[0] + count)
    return other, (views[1] * mean[1] + count * prior) / (views[1] + count)


@kernel
def worth(camera: CameraProfile, weights: Weights, highway: float) -> float:
    """The evidence in a view's log-odds of "highway", given that the camera may be sound or may know nothing.

    A hesitant model therefore counts for little, and a sure one for as much as the camera's record allows.
    """
    sound = math.exp(weights.camera_trust_nats + camera.earned_nats)
    chance = 1 / (1 + math.exp(-calibrated(camera, weights, highway)))
    return math.log((sound * chance + _GUESS) / (sound * (1 - chance) + _GUESS))


@kernel
def calibrated(camera: CameraProfile, weights: Weights, highway: float) -> float:
    """The log-odds corrected for this camera's bias and spread: the likelihood ratio of two normal laws."""
    other, motorway = _expected_views(camera, weights.camera_prior_nats, weights.camera_prior_views)
    views, assumed = camera.views[0] + camera.views[1], 2 * weights.camera_prior_views
    variance = (views * camera.view_variance + assumed * weights.camera_prior_variance) / (views + assumed)
    slope = min(max(motorway - other, 0.0) / variance, _MAX_SLOPE)
    return slope * (highway - (motorway + other) / 2)


@kernel
def learn_camera(camera: CameraProfile, costs: ViewCosts, flags: int) -> None:
    """Updates `camera` with a leg's views. Call it where GPS alone is sure that the road has `flags`."""
    share = costs.highway_views
    if flags & (HIGHWAY_LOOK | TUNNEL):
        return
    side, views = 1 if flags & MOTORWAY else 0, camera.views
    chance_of_truth = 1 / (1 + math.exp(-costs.highway_mean if side else costs.highway_mean))
    earned = camera.earned_nats + share * math.log(chance_of_truth / _GUESS)
    camera.earned_nats = min(max(earned, _LEAST_EARNED_NATS), _MOST_EARNED_NATS)
    views[side] = min(views[side] + share, _MEMORY_VIEWS)
    miss = costs.highway_mean - camera.view_mean[side]
    camera.view_mean[side] += miss * share / views[side]
    spread = miss * (costs.highway_mean - camera.view_mean[side])
    camera.view_variance += (spread - camera.view_variance) * share / (views[0] + views[1])

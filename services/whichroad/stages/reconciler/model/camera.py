"""The camera's cost, and the running check of each vehicle's camera against stretches where GPS is sure."""

import math

from whichroad.messages.observations import NO_SCENE, SCENE_LABELS, UNKNOWN_SCENE
from whichroad.messages.routes import Camera
from whichroad.roads.graph import HIGHWAY_LOOK, MOTORWAY, TOLL, TOLL_BOOTH, TUNNEL
from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.model.records import VIEW_STEP_NATS

LOOK = MOTORWAY | HIGHWAY_LOOK | TUNNEL  # the flags that index a leg's tables of costs

_TUNNEL, _EXIT, _OVERPASS, _BOOTH, _TRAFFIC, _UNKNOWN = map(
    SCENE_LABELS.index, ("tunnel", "tunnel_exit", "overpass", "toll_booth", "dense_traffic", UNKNOWN_SCENE)
)
_FROZEN_AFTER_S = 100.0
_FROZEN_AFTER_VIEWS = 3
_COVERED_AFTER_S = 120.0
_MEMORY_VIEWS = 60.0
# A camera is slow to be believed, and slower to be called wrong, since someone will go and look at it.
_SOUND_NATS, _SOUND_VIEWS, _WRONG_BELOW_NATS = 1.5, 4.0, 0.75
_SHADOW_S = 8.0
_BRIEF_S = 8.0  # tunnels and booths pass quickly, so each view of one counts for more
_CUE_FLOOR_NATS = 1.5  # scores lack the prior, and these scenes are rare


@kernel
def weigh_views(
    leg: Record, weights: Record, profile: Record, samples: Record, before: int, index: int
) -> bool:
    """Turns the views after sample `before`, up to the fix `index`, into costs. True if one saw a tunnel."""
    for look in range(LOOK + 1):
        leg["between_nats"][look] = leg["arrival_nats"][look] = 0.0
    leg["booth_nats"] = leg["exit_nats"] = leg["jam"] = leg["highway_views"] = leg["highway_mean"] = 0.0
    saw_tunnel = False
    for k in range(before + 1, index + 1):
        view = samples[k]
        seconds = (view["time_ms"] - samples[k - 1]["time_ms"]) / 1000 if k else 0.0
        profile["shadow_s"] = max(profile["shadow_s"] - seconds, 0.0)
        profile["unseen_s"] += seconds
        if view["scene"] >= NO_SCENE:
            continue
        seconds, profile["unseen_s"] = profile["unseen_s"], 0.0
        _check_health(profile, view, seconds)
        if view["scene"] == _UNKNOWN or profile["camera"] == Camera.FROZEN:
            continue
        share = min(seconds / weights["view_memory_s"], 1.0)
        limit = weights["view_limit_nats"]
        highway = min(max(view["highway"] * VIEW_STEP_NATS, -limit), limit)
        if k == index or samples[index]["time_ms"] - view["time_ms"] < 3000:
            leg["highway_views"] += share
            leg["highway_mean"] += share * (highway - leg["highway_mean"]) / max(leg["highway_views"], 1e-9)
        if profile["camera"] == Camera.TRUSTED:
            brief = min(seconds / _BRIEF_S, 1.0)
            tunnel = _beyond_floor(view["tunnel"] * VIEW_STEP_NATS, limit)
            table = leg["arrival_nats"] if k == index else leg["between_nats"]
            _charge(
                table,
                share * _calibrated(weights, profile, highway),
                tunnel * (brief if tunnel > 0 else share),
            )
            _heed_cue(
                leg, profile, view["scene"], _beyond_floor(view["certainty"] * VIEW_STEP_NATS, limit), brief
            )
            saw_tunnel |= tunnel > 0 and k < index
    return saw_tunnel


@kernel
def _beyond_floor(nats: float, limit: float) -> float:
    return math.copysign(min(max(abs(nats) - _CUE_FLOOR_NATS, 0.0), limit), nats)


@kernel
def _charge(table: Record, highway: float, tunnel: float) -> None:
    for look in range(LOOK + 1):
        if look & TUNNEL:
            table[look] += max(-tunnel, 0.0)
        else:
            table[look] += max(tunnel, 0.0)
        if look & MOTORWAY:
            table[look] += max(-highway, 0.0)
        elif not look & HIGHWAY_LOOK:
            table[look] += max(highway, 0.0)


@kernel
def _heed_cue(leg: Record, profile: Record, scene: int, nats: float, share: float) -> None:
    if nats <= 0:
        return
    if scene == _TRAFFIC:
        leg["jam"] = max(leg["jam"], min(nats, 1.0))
    elif scene == _BOOTH:
        leg["booth_nats"] += share * nats
    elif scene == _EXIT:
        leg["exit_nats"] += share * nats
    if scene in (_TUNNEL, _EXIT, _OVERPASS, _BOOTH):
        profile["shadow_s"] = _SHADOW_S


@kernel
def route_view_cost(leg: Record, flags: int, passed: int, mean_between: float) -> float:
    """For a route that ends on an edge with `flags`, having met the flags `passed`."""
    cost = leg["arrival_nats"][flags & LOOK] + mean_between
    if not passed & TOLL_BOOTH:
        cost += leg["booth_nats"] / 2 if passed & TOLL else leg["booth_nats"]
    if not passed & TUNNEL:
        cost += leg["exit_nats"]
    return float(cost)


@kernel
def _check_health(profile: Record, view: Record, seconds: float) -> None:
    if profile["parked"]:
        return
    seconds = min(seconds, 60.0)
    repeated = view["digest"] != 0 and view["digest"] == profile["digest"]
    profile["digest"] = view["digest"]
    profile["repeats"] = min(profile["repeats"] + 1, 255) if repeated else 0
    profile["unchanged_s"] = profile["unchanged_s"] + seconds if repeated else 0.0
    profile["unknown_s"] = profile["unknown_s"] + seconds if view["scene"] == _UNKNOWN else 0.0
    other, motorway = _expected_views(profile, _SOUND_NATS, _SOUND_VIEWS)
    if profile["unknown_s"] > _COVERED_AFTER_S:
        profile["camera"] = Camera.COVERED.value
    elif (
        profile["unchanged_s"] > _FROZEN_AFTER_S
        and profile["repeats"] >= _FROZEN_AFTER_VIEWS
        and not profile["unknown_s"]
    ):
        profile["camera"] = Camera.FROZEN.value
    elif motorway - other < _WRONG_BELOW_NATS:
        profile["camera"] = Camera.WRONG.value
    else:
        profile["camera"] = Camera.TRUSTED.value


@kernel
def _expected_views(profile: Record, prior: float, worth: float) -> tuple[float, float]:
    """The mean log-odds of "highway" that this camera gives off motorways and on them.

    It starts as if `worth` views of each had given -`prior` and `prior`.
    """
    views, mean = profile["views"], profile["view_mean"]
    other = (views[0] * mean[0] - worth * prior) / (views[0] + worth)
    return other, (views[1] * mean[1] + worth * prior) / (views[1] + worth)


@kernel
def _calibrated(weights: Record, profile: Record, highway: float) -> float:
    """The log-likelihood ratio of two normal laws with one variance."""
    other, motorway = _expected_views(profile, weights["camera_prior_nats"], weights["camera_prior_views"])
    views, worth = profile["views"][0] + profile["views"][1], 2 * weights["camera_prior_views"]
    variance = (views * profile["view_variance"] + worth * weights["camera_prior_variance"]) / (views + worth)
    slope = min(max(motorway - other, 0.0) / variance, 1.5)
    return float(slope * (highway - (motorway + other) / 2))


@kernel
def learn_camera(profile: Record, leg: Record, flags: int) -> None:
    """Call it where GPS alone is sure that the road has `flags`."""
    share = leg["highway_views"]
    if share <= 0 or flags & (HIGHWAY_LOOK | TUNNEL):
        return
    side = 1 if flags & MOTORWAY else 0
    views = profile["views"]
    views[side] = min(views[side] + share, _MEMORY_VIEWS)
    miss = leg["highway_mean"] - profile["view_mean"][side]
    profile["view_mean"][side] += miss * share / views[side]
    spread = miss * (leg["highway_mean"] - profile["view_mean"][side])
    profile["view_variance"] += (spread - profile["view_variance"]) * share / (views[0] + views[1])

"""Extends the lattice by one column for each fix."""

import math

from whichroad.roads.geodesy import metres_per_unit
from whichroad.roads.graph import MOTORWAY, RESTRICTED, WRONG_WAY, Records
from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.hmm.beam import allowance, choose_beam, clear_transitions, propose
from whichroad.stages.reconciler.hmm.candidates import find_candidates
from whichroad.stages.reconciler.hmm.search import search
from whichroad.stages.reconciler.hmm.window import TRIP_GAP_MS, column_of, is_gap, last_fix
from whichroad.stages.reconciler.model.camera import LOOK, learn_camera, route_view_cost, weigh_views
from whichroad.stages.reconciler.model.emission import (
    describe_fix,
    learn_variance,
    persistence,
    place,
    predict_error,
)
from whichroad.stages.reconciler.model.records import ANCHOR, ANY_EDGE, NO_FIX, OFF_ROAD
from whichroad.stages.reconciler.model.standing import watch_rest
from whichroad.stages.reconciler.model.transition import (
    FASTEST_MPS,
    detour_scale_m,
    is_leap,
    off_road_cost,
    outlier_cost,
)
from whichroad.stages.reconciler.terrain import Terrain, distance_m, is_motorway
from whichroad.stages.reconciler.workspace import (
    CROSS,
    FIRST_ROAD_SLOT,
    HELD_SLOT,
    HOLD,
    LEAP,
    OFF_ROAD_SLOT,
    SKIP,
    STAND,
)

_SURE_NATS = 5.0
_MAX_HELD_S = 255
_MAX_SKIPPED = 9  # so that a window holds several weighed fixes at any rate


@kernel
def extend(terrain: Terrain, work: Record, window: Record, stop: int, with_arcs: bool) -> None:
    """Builds what is missing of the first `stop` columns: all of them, or enough to have the last beam."""
    for index in range(window["whole"] if with_arcs else window["reached"], stop):
        if window["samples"][index]["lat"] != NO_FIX:
            build_column(terrain, work, window, index, True)
        if window["whole"] == index:
            window["whole"] += 1
        window["reached"] = max(window["reached"], index + 1)


@kernel
def build_column(terrain: Terrain, work: Record, window: Record, index: int, may_skip: bool) -> None:
    leg, weights, samples, column = work["leg"], work["weights"], window["samples"], column_of(window, index)
    sample, earlier = samples[index], last_fix(window, index - 1)
    before = column_of(window, earlier)["beam"] if earlier >= 0 else window["origin"]
    column["beam"]["profile"] = before["profile"]
    profile = column["beam"]["profile"]
    starts = earlier < 0 or sample["time_ms"] - samples[earlier]["time_ms"] > TRIP_GAP_MS
    for _ in range(0 if starts else profile["skipped"] + 0):
        earlier = last_fix(window, earlier - 1)
    previous = sample if starts else samples[earlier]
    anchored = sample["scene"] == ANCHOR
    if may_skip and not (starts or anchored) and _adds_nothing(weights, before, previous, sample):
        _carry(before, column, SKIP)
        profile["skipped"] += 1
        column["is_gap"] = column["saw_tunnel"] = False
        return
    profile["skipped"] = 0

    work["leg_stamp"] += 1
    leg["lat"], leg["lon"] = sample["lat"], sample["lon"]
    leg["east_scale"], leg["north_scale"] = metres_per_unit(min(max(float(sample["lat"]), -8.99e8), 8.99e8))
    leg["seconds"] = weights["drift_s"] if starts else (sample["time_ms"] - previous["time_ms"]) / 1000
    leg["only_edge"] = sample["edge"] if anchored else ANY_EDGE
    if starts:
        profile["rest_fixes"], profile["parked"], profile["unseen_s"] = 0.0, False, weights["view_memory_s"]
    column["saw_tunnel"] = weigh_views(
        leg, weights, profile, samples, index - 1 if starts else earlier, index
    )
    column["is_gap"] = not starts and is_gap(profile, leg["seconds"])
    describe_fix(leg, weights, profile, sample, previous)
    wander2 = watch_rest(profile, leg, sample)
    if profile["parked"] and not anchored:
        _carry(before, column, STAND)
        for k in range(before["count"]):
            new = column["beam"]["hypotheses"][k]
            new["variance"] = learn_variance(weights, new["variance"], wander2 / 2, leg["learning_rate"])
            new["held_s"] = 0
    else:
        kept = (
            0.0 if starts or anchored or previous["scene"] == ANCHOR else persistence(weights, leg["seconds"])
        )
        _propose_transitions(terrain, work, before, previous, profile, kept, starts)
        choose_beam(work, before, column)
        _check_camera(terrain.edges, leg, column["beam"])
    profile["variance"] = column["beam"]["hypotheses"][0]["variance"]
    profile["fixes"] = min(profile["fixes"] + 1, weights["noise_memory_fixes"])
    if not starts:
        usual_s = profile["interval_s"] or min(leg["seconds"], 60.0)
        profile["interval_s"] = usual_s + (min(leg["seconds"], 3 * usual_s) - usual_s) / 4


@kernel
def _propose_transitions(
    terrain: Terrain,
    work: Record,
    before: Record,
    previous: Record,
    profile: Record,
    kept: float,
    starts: bool,
) -> None:
    leg, source = work["leg"], work["source"]
    leg["usual_variance"] = profile["variance"] * (1 - kept * kept) + leg["extra_variance"]
    for index in range(1 if starts else before["count"]):
        if starts:
            _begin(source["hypothesis"], leg, profile["variance"])
        else:
            source["hypothesis"] = before["hypotheses"][index]
        source["index"] = index
        if index and allowance(work) < 0:
            break
        _locate_source(work, previous, kept)
        if not index:
            work["candidate_count"] = 0
            if leg["only_edge"] != OFF_ROAD:
                find_candidates(terrain, work, -source["error_east_m"], -source["error_north_m"])
            clear_transitions(work)
        on_road = source["hypothesis"]["edge"] != OFF_ROAD
        if not index or not on_road:
            _propose_no_road(work, starts)
        if on_road and work["candidate_count"]:
            search(terrain, work)
        if not index or not on_road:
            predict_error(source, leg, previous, 0.0)
            _propose_any_road(terrain.edges, work, starts)


@kernel
def _begin(new: Record, leg: Record, variance: float) -> None:
    new["edge"], new["offset_m"], new["lat"], new["lon"] = OFF_ROAD, 0.0, leg["lat"], leg["lon"]
    new["cost"], new["gps_cost"], new["variance"] = 0.0, 0.0, variance
    new["doubt_east"], new["doubt_north"], new["pace"], new["held_s"] = 0, 0, 90, 0


@kernel
def _locate_source(work: Record, previous: Record, kept: float) -> None:
    leg, source = work["leg"], work["source"]
    old = source["hypothesis"]
    source["seconds"] = leg["seconds"] + old["held_s"]
    source["east_m"] = (old["lon"] - leg["lon"]) * leg["east_scale"]
    source["north_m"] = (old["lat"] - leg["lat"]) * leg["north_scale"]
    source["chord_m"] = math.sqrt(source["east_m"] ** 2 + source["north_m"] ** 2)
    if source["chord_m"] > 10_000:
        source["chord_m"] = distance_m(old["lat"], old["lon"], leg["lat"], leg["lon"])
    source["detour_m"] = detour_scale_m(work["weights"], source)
    predict_error(source, leg, previous, kept)


@kernel
def _propose_no_road(work: Record, starts: bool) -> None:
    """The vehicle is off the roads, or the fix is an outlier."""
    leg, source, weights = work["leg"], work["source"], work["weights"]
    old, camera = source["hypothesis"], leg["arrival_nats"][0] + leg["between_nats"][0]
    cost = off_road_cost(weights, leg["seconds"])
    if starts or old["edge"] != OFF_ROAD:
        cost += weights["leave_nats"]
    if is_leap(source):
        cost += 2 * weights["outlier_nats"]
    if leg["only_edge"] >= 0:
        cost += 1e3
    _begin(work["trial"], leg, old["variance"])
    propose(work, OFF_ROAD_SLOT, LEAP if is_leap(source) else CROSS, -1, cost, camera)
    if not starts and leg["only_edge"] == ANY_EDGE and source["seconds"] <= _MAX_HELD_S:
        work["trial"] = old
        work["trial"]["held_s"] = math.ceil(source["seconds"])
        propose(work, HELD_SLOT, HOLD, -1, outlier_cost(weights, source["seconds"]), camera)


@kernel
def _propose_any_road(edges: Records, work: Record, starts: bool) -> None:
    """The vehicle reached a road by no route that the map has."""
    leg, source, weights = work["leg"], work["source"], work["weights"]
    cost = 0.0 if starts else weights["leave_nats"]
    if source["hypothesis"]["edge"] != OFF_ROAD:
        cost += off_road_cost(weights, leg["seconds"])
    if is_leap(source):
        cost += 2 * weights["outlier_nats"]
    if cost > allowance(work):
        return
    for k in range(2 * work["candidate_count"]):
        candidate = work["candidates"][k >> 1]
        edge = 2 * candidate["road"] + (k & 1)
        if leg["only_edge"] >= 0 and edge != leg["only_edge"]:
            continue
        flags = edges[edge]["flags"]
        total = cost + place(work, candidate, edge, edges[edge]["length_m"])[0]
        total += weights["forbidden_nats"] if flags & WRONG_WAY else 0.0
        total += weights["restricted_nats"] / 2 if flags & RESTRICTED else 0.0
        total += weights["motorway_end_nats"] if starts and flags & MOTORWAY else 0.0
        work["trial"]["pace"] = source["hypothesis"]["pace"]
        camera = route_view_cost(leg, flags, flags, leg["between_nats"][flags & LOOK])
        propose(work, FIRST_ROAD_SLOT + k, LEAP if is_leap(source) else CROSS, -1, total, camera)


@kernel
def _adds_nothing(weights: Record, before: Record, weighed: Record, sample: Record) -> bool:
    """Whether a fix is so soon after the last one weighed, and so near, that its time can place it."""
    seconds, profile = (sample["time_ms"] - weighed["time_ms"]) / 1000, before["profile"]
    if (
        seconds >= weights["stride_s"]
        or profile["skipped"] >= _MAX_SKIPPED
        or before["hypotheses"][0]["held_s"]
    ):
        return False
    moved_m = distance_m(weighed["lat"], weighed["lon"], sample["lat"], sample["lon"])
    return bool(moved_m < FASTEST_MPS * seconds + 4 * math.sqrt(profile["variance"]))


@kernel
def _carry(before: Record, column: Record, kind: int) -> None:
    """Every hypothesis stays where it is, at no cost."""
    beam = column["beam"]
    beam["count"] = column["arc_count"] = before["count"]
    for k in range(beam["count"]):
        beam["hypotheses"][k] = before["hypotheses"][k]
        arc = column["arcs"][k]
        arc["cost"], arc["camera"], arc["step"], arc["source"], arc["target"] = 0.0, 0.0, -1, k, k
        arc["kind"] = kind


@kernel
def _check_camera(edges: Records, leg: Record, beam: Record) -> None:
    if leg["highway_views"] <= 0:
        return
    hypotheses, best = beam["hypotheses"], 0
    for k in range(beam["count"]):
        if hypotheses[k]["gps_cost"] < hypotheses[best]["gps_cost"]:
            best = k
    edge = hypotheses[best]["edge"]
    for k in range(beam["count"]):
        differs = is_motorway(edges, hypotheses[k]["edge"]) != is_motorway(edges, edge)
        if differs and hypotheses[k]["gps_cost"] < hypotheses[best]["gps_cost"] + _SURE_NATS:
            return
    if edge != OFF_ROAD:
        learn_camera(beam["profile"], leg, edges[edge]["flags"])

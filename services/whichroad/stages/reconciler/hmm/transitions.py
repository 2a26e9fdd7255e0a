"""Every way in which the hypotheses of one beam may explain the next fix. A new kind of move goes here."""

import math

from whichroad.stages.reconciler.compiled import Rows, kernel
from whichroad.stages.reconciler.hmm.beam import allowance, clear_proposals, propose, staying_slot
from whichroad.stages.reconciler.hmm.candidates import find_candidates
from whichroad.stages.reconciler.hmm.records import (
    BEAM_WIDTH,
    CROSS,
    FIRST_ROAD_SLOT,
    HOLD,
    LEAP,
    NO_LABEL,
    OFF_ROAD_SLOT,
    RESTART,
    STAND,
    Beam,
    Expansion,
)
from whichroad.stages.reconciler.hmm.search import propose_routes, start_leg
from whichroad.stages.reconciler.model.camera import LOOK, view_cost
from whichroad.stages.reconciler.model.emission import predict_error, road_emission
from whichroad.stages.reconciler.model.outliers import (
    believe,
    first_outlier_cost,
    hindsight_cost,
    hold,
    is_leap,
    outlier_cost,
)
from whichroad.stages.reconciler.model.receiver import is_gap
from whichroad.stages.reconciler.model.records import OFF_ROAD, PACE_STEP, Hypothesis, Leg, Profile
from whichroad.stages.reconciler.model.standing import (
    PARKED_S,
    idle_time_s,
    is_creeping,
    may_stand,
    standing_cost,
    start_cost,
    thaw_cost,
)
from whichroad.stages.reconciler.model.transition import (
    FIRST_PACE,
    detour_scale_m,
    entry_cost,
    off_road_cost,
    pace_cost,
)
from whichroad.stages.reconciler.model.weights import Weights
from whichroad.stages.reconciler.terrain import Terrain, distance_m

_HOLDING_SOURCES = BEAM_WIDTH // 4  # only the best may hold, so that they never crowd out those that believe
_FLAT_EARTH_M = 10_000  # up to here the scales at the fix give a distance well enough
_OFF_ROAD_MPS = 20.0  # stands in for the free-flow speed of a straight line


@kernel
def propose_start(terrain: Terrain, expansion: Expansion, weights: Weights, profile: Profile) -> None:
    """For a first fix, or the first that is not coarse: the vehicle is on any road near it, or on none."""
    source = expansion.source
    old = source.hypothesis
    _leave_roads(old, expansion.leg)
    old.cost = old.gps_cost = old.still_s = old.idle_s = old.held_s = old.suspicion = 0.0
    old.variance, old.pace, old.outlier_digest = profile.variance, round(FIRST_PACE / PACE_STEP), 0
    old.rest_lat = old.rest_lon = 0
    source.index = 0
    _locate_source(expansion, weights, profile, False)
    _find_roads(terrain, expansion)
    _set_off(expansion, weights, 0.0)
    _propose_afresh(terrain.edges, expansion, weights, RESTART, 0.0)


@kernel
def propose_transitions(
    terrain: Terrain, expansion: Expansion, weights: Weights, before: Beam, profile: Profile
) -> None:
    """Fills `expansion.proposals`. `profile` is as it was before the fix, and `expansion.leg` is set."""
    source, leg = expansion.source, expansion.leg
    idle = _best_idle(before) if profile.has_moved else -1
    idle_s = before.hypotheses[idle].idle_s if idle >= 0 else 0.0
    for index in range(before.count):
        source.index, source.hypothesis, source.entry_nats = index, before.hypotheses[index], 0.0
        if index and allowance(expansion, weights) < -weights.stand_gain_nats:
            break
        _locate_source(expansion, weights, profile, False)
        if not index:
            _find_roads(terrain, expansion)
        hindsight = source.entry_nats = hindsight_cost(source, leg, weights)
        if may_stand(source, leg):
            _propose_staying(terrain.edges, expansion, weights, before, STAND)
        _set_off(expansion, weights, hindsight + start_cost(source, leg, weights))
        if not is_leap(source, 0.0):
            _propose_moves(terrain, expansion, weights, index == 0)
        elif not index and is_leap(source, idle_s):  # or else a thaw explains it, and books the distance
            _propose_afresh(terrain.edges, expansion, weights, LEAP, weights.leap_nats)
        if index < _HOLDING_SOURCES:
            source.entry_nats = hindsight
            _propose_staying(terrain.edges, expansion, weights, before, HOLD)
        if not index and not profile.has_moved:
            _set_off(expansion, weights, 0.0)
            _propose_afresh(
                terrain.edges, expansion, weights, RESTART, first_outlier_cost(source, leg, weights)
            )
    if idle >= 0:
        _propose_thaw(terrain, expansion, weights, before, profile, idle)
    if before.hypotheses[0].held_s and is_creeping(before.hypotheses[0]):
        _propose_dissent(terrain.edges, expansion, weights, before, profile)


@kernel
def _best_idle(beam: Beam) -> int:
    for index in range(beam.count):
        if beam.hypotheses[index].idle_s:
            return index
    return -1


@kernel
def _propose_thaw(
    terrain: Terrain, expansion: Expansion, weights: Weights, before: Beam, profile: Profile, idle: int
) -> None:
    """Where setting off explains the fix badly, the vehicle may never have stopped."""
    source, thawing = expansion.source, thaw_cost(profile, weights)
    source.index, source.hypothesis = idle, before.hypotheses[idle]
    if expansion.proposals.best > source.hypothesis.cost + thawing:
        _locate_source(expansion, weights, profile, True)
        _set_off(expansion, weights, thawing)
        if not is_leap(source, 0.0):
            _propose_moves(terrain, expansion, weights, True)


@kernel
def _propose_dissent(
    edges: Rows, expansion: Expansion, weights: Weights, before: Beam, profile: Profile
) -> None:
    """The best path stayed put and doubted the last fix. The best that believed it may doubt this one.

    It is spared from pruning, so that a moving device is followed beside a parked one until it has won.
    """
    source = expansion.source
    for index in range(before.count):
        if not before.hypotheses[index].held_s:
            source.index, source.hypothesis, source.entry_nats = index, before.hypotheses[index], 0.0
            _locate_source(expansion, weights, profile, False)
            expansion.proposals.spared_slot = staying_slot(expansion, before, HOLD)
            _propose_staying(edges, expansion, weights, before, HOLD)
            return


@kernel
def _locate_source(expansion: Expansion, weights: Weights, profile: Profile, is_thawed: bool) -> None:
    """Fills `expansion.source` from its hypothesis."""
    leg, source = expansion.leg, expansion.source
    old = source.hypothesis
    if not profile.fixes:  # the devices have been forgotten
        old.variance = profile.variance
    source.seconds = leg.seconds + old.held_s + (old.idle_s if is_thawed else 0.0)
    source.is_thawed, source.is_gap = is_thawed, is_thawed or is_gap(profile, source.seconds)
    source.east_m = (old.lon - leg.lon) * leg.east_scale
    source.north_m = (old.lat - leg.lat) * leg.north_scale
    source.chord_m = math.sqrt(source.east_m**2 + source.north_m**2)
    if source.chord_m > _FLAT_EARTH_M:
        source.chord_m = distance_m(old.lat, old.lon, leg.lat, leg.lon)
    source.detour_m = detour_scale_m(weights, source)
    predict_error(source, leg, 0.0 if is_thawed else leg.persistence)


@kernel
def _find_roads(terrain: Terrain, expansion: Expansion) -> None:
    """Begins a leg's proposals, round the place where the best source expects the vehicle."""
    source = expansion.source
    find_candidates(terrain, expansion, -source.error_east_m, -source.error_north_m)
    clear_proposals(expansion)
    start_leg(expansion.search, source.chord_m)


@kernel
def _propose_staying(edges: Rows, expansion: Expansion, weights: Weights, before: Beam, kind: int) -> None:
    """The source keeps its position: `kind` is STAND, or HOLD if the fix is an outlier."""
    source, leg = expansion.source, expansion.leg
    old, new = source.hypothesis, expansion.trial
    flags = edges[old.edge]["flags"] if old.edge != OFF_ROAD else 0
    expansion.trial = old
    if kind == STAND:
        cost = standing_cost(new, source, leg, weights)
        cost += pace_cost(new, source, leg, weights, flags, 0.0) if old.still_s < PARKED_S else 0.0
        believe(new, old)
    else:
        cost = outlier_cost(source, leg, weights)
        hold(new, source, leg)
    camera_cost = view_cost(leg.views, flags, flags, leg.views.between_nats[flags & LOOK])
    propose(expansion, weights, staying_slot(expansion, before, kind), kind, cost, camera_cost, NO_LABEL, 0.0)


@kernel
def _set_off(expansion: Expansion, weights: Weights, entry_nats: float) -> None:
    """Readies the source and the trial for the transitions that move."""
    expansion.source.entry_nats, expansion.trial = entry_nats, expansion.source.hypothesis
    believe(expansion.trial, expansion.source.hypothesis)
    expansion.trial.still_s = 0.0
    expansion.trial.idle_s = idle_time_s(expansion.source, expansion.leg, weights)


@kernel
def _propose_moves(terrain: Terrain, expansion: Expansion, weights: Weights, may_leave: bool) -> None:
    """Along the roads, and off them. Leaving costs every source the same, so only the best `may_leave`."""
    source = expansion.source
    is_on_road = source.hypothesis.edge != OFF_ROAD
    if is_on_road and expansion.candidates.count:
        propose_routes(terrain, expansion, weights)
    if may_leave or not is_on_road:
        off_road = off_road_cost(source, expansion.leg, weights)
        if is_on_road:
            off_road = on_road = off_road + weights.leave_nats
        else:  # the fix is paid for by its emission on the road
            on_road = off_road + weights.leave_nats - expansion.leg.evidence * weights.off_road_fix_nats
        _propose_anywhere(terrain.edges, expansion, weights, CROSS, off_road, on_road)


@kernel
def _propose_afresh(edges: Rows, expansion: Expansion, weights: Weights, kind: int, nats: float) -> None:
    """By a move that adds no distance."""
    if nats < math.inf:
        _propose_anywhere(edges, expansion, weights, kind, nats + weights.leave_nats, nats)


@kernel
def _propose_anywhere(
    edges: Rows,
    expansion: Expansion,
    weights: Weights,
    kind: int,
    off_road_nats: float,
    on_road_nats: float,
) -> None:
    """By no route that the map has: to the fix itself, off the roads, and to each candidate."""
    leg, source, new = expansion.leg, expansion.source, expansion.trial
    if min(off_road_nats, on_road_nats) > allowance(expansion, weights):
        return
    free_flow_s = source.chord_m / _OFF_ROAD_MPS
    _leave_roads(new, leg)
    new.variance, new.pace = source.hypothesis.variance, source.hypothesis.pace
    camera_cost = view_cost(leg.views, 0, 0, leg.views.between_nats[0])
    propose(expansion, weights, OFF_ROAD_SLOT, kind, off_road_nats, camera_cost, NO_LABEL, free_flow_s)
    if on_road_nats > allowance(expansion, weights):
        return
    predict_error(source, leg, 0.0)
    for k in range(2 * expansion.candidates.count):
        near = expansion.candidates.found[k >> 1]
        edge = 2 * near.road + (k & 1)
        flags = edges[edge]["flags"]
        cost = road_emission(new, source, leg, weights, near, edge, edges[edge]["length_m"])[0]
        cost += on_road_nats + entry_cost(weights, flags, kind == RESTART)
        camera_cost = view_cost(leg.views, flags, flags, leg.views.between_nats[flags & LOOK])
        propose(expansion, weights, FIRST_ROAD_SLOT + k, kind, cost, camera_cost, NO_LABEL, free_flow_s)


@kernel
def _leave_roads(new: Hypothesis, leg: Leg) -> None:
    new.edge, new.offset_m, new.lat, new.lon = OFF_ROAD, 0.0, leg.lat, leg.lon
    new.doubt_east = new.doubt_north = 0

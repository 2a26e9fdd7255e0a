"""Extends the lattice by one column for each fix that is weighed."""

from whichroad.messages.times import DAY_MS
from whichroad.stages.reconciler.compiled import Rows, kernel
from whichroad.stages.reconciler.hmm.beam import choose_beam
from whichroad.stages.reconciler.hmm.records import Beam, Expansion, Window
from whichroad.stages.reconciler.hmm.transitions import propose_start, propose_transitions
from whichroad.stages.reconciler.hmm.window import beam_at, column_of, last_weighed, number_column
from whichroad.stages.reconciler.model.camera import clear_views, learn_camera, pass_time, weigh_view
from whichroad.stages.reconciler.model.receiver import (
    describe_leg,
    forget_devices,
    is_coarse,
    remember_fix,
    tells_news,
)
from whichroad.stages.reconciler.model.records import NO_FIX, OFF_ROAD, CameraProfile, ViewCosts
from whichroad.stages.reconciler.model.standing import PARKED_S
from whichroad.stages.reconciler.model.weights import Weights
from whichroad.stages.reconciler.terrain import Terrain, is_motorway

_SURE_NATS = 5.0  # GPS's margin for a class of road, from which the camera is checked against it


@kernel
def extend(
    terrain: Terrain,
    window: Window,
    expansion: Expansion,
    weights: Weights,
    first: int,
    stop: int,
    forced: int,
) -> None:
    """Builds the columns of the samples from `first` up to `stop`.

    `first` is `window.built`, or `window.reached` if only the last beam is wanted. The fix `forced`, if that
    is an index, is weighed however little it adds.
    """
    for index in range(first, stop):
        sample, before = window.samples[index], beam_at(window, index - 1)
        sample.is_weighed = sample.lat != NO_FIX and (
            not before.count
            or index == forced
            or tells_news(weights, before.profile, sample, window.samples[index - 1])
        )
        number_column(window, index)
        if sample.is_weighed:
            _build_column(terrain, window, expansion, weights, index, before)
        if window.built == index:
            window.built += 1
        window.reached = max(window.reached, index + 1)


@kernel
def _build_column(
    terrain: Terrain, window: Window, expansion: Expansion, weights: Weights, index: int, before: Beam
) -> None:
    sample, column, leg = window.samples[index], column_of(window, index), expansion.leg
    column.beam.profile = before.profile
    profile, is_first = column.beam.profile, before.count == 0
    still_s = 0.0 if is_first else before.hypotheses[0].still_s
    if not profile.fixes or (not is_first and sample.time_ms - profile.fix.time_ms > DAY_MS):
        forget_devices(profile, weights)  # after so long they may be others

    # What a parked vehicle's camera sees says nothing of a road, and nothing of the camera.
    clear_views(leg.views)
    first = index if is_first else last_weighed(window, index - 1) + 1
    _weigh_views(leg.views, profile.camera, weights, window, first, index, still_s >= PARKED_S)
    column.saw_tunnel = leg.views.saw_tunnel

    describe_leg(leg, weights, profile, sample, is_first)
    if is_first or (not profile.has_moved and is_coarse(profile.fix, sample)):
        propose_start(terrain, expansion, weights, profile)
    else:
        propose_transitions(terrain, expansion, weights, before, profile)
    choose_beam(column, expansion, weights, before)

    profile.variance = column.beam.hypotheses[0].variance
    remember_fix(profile, weights, leg, sample, is_first)
    if leg.views.highway_views:
        _check_camera(terrain.edges, column.beam, leg.views)


@kernel
def _weigh_views(
    costs: ViewCosts,
    camera: CameraProfile,
    weights: Weights,
    window: Window,
    first: int,
    fix: int,
    is_parked: bool,
) -> None:
    samples = window.samples
    for index in range(first, fix + 1):
        if index:
            pass_time(camera, samples[index].time_ms - samples[index - 1].time_ms)
        if not is_parked:
            weigh_view(costs, camera, weights, samples[index], samples[fix].time_ms - samples[index].time_ms)


@kernel
def _check_camera(edges: Rows, beam: Beam, views: ViewCosts) -> None:
    """Teaches the beam's profile what its camera sees, if GPS alone is sure of the class of road."""
    hypotheses, best = beam.hypotheses, 0
    for k in range(beam.count):
        if hypotheses[k].gps_cost < hypotheses[best].gps_cost:
            best = k
    edge = hypotheses[best].edge
    for k in range(beam.count):
        differs = is_motorway(edges, hypotheses[k].edge) != is_motorway(edges, edge)
        if differs and hypotheses[k].gps_cost < hypotheses[best].gps_cost + _SURE_NATS:
            return
    if edge != OFF_ROAD:
        learn_camera(beam.profile.camera, views, edges[edge]["flags"])

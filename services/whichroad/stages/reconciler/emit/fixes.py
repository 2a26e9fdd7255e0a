"""Lists each sample with the road that the path gives it, and what its own fix had to do with that."""

import math

from whichroad.messages.routes import Status
from whichroad.stages.reconciler.compiled import Rows, kernel
from whichroad.stages.reconciler.emit.output import Fix, Output
from whichroad.stages.reconciler.emit.path import next_placed, point_of
from whichroad.stages.reconciler.emit.records import Path
from whichroad.stages.reconciler.hmm.records import Window
from whichroad.stages.reconciler.hmm.viterbi import chosen_hypothesis
from whichroad.stages.reconciler.hmm.window import beam_at, column_of
from whichroad.stages.reconciler.model.records import NO_FIX, OFF_ROAD, Sample
from whichroad.stages.reconciler.terrain import Terrain, is_motorway, is_on_map, is_within

# A fix is matched only if it lies this near to its place on the road: so many sigmas, within a range.
_NEAR_SIGMAS = 3.0
_NEAR_RANGE_M = (100.0, 190.0)
_CROSSING_DOUBT = 0.4  # between a fix on a motorway and one off it


@kernel
def emit_fixes(terrain: Terrain, out: Output, path: Path, window: Window, first: int, stop: int) -> None:
    """Adds the samples from `first` up to `stop`."""
    behind = ahead = -1  # the placed samples on either side
    for index in range(stop):
        sample = window.samples[index]
        if path.spots[index].is_placed:
            behind = index
        elif ahead <= index < path.last_placed:
            ahead = next_placed(path, index, path.last_placed)
        if index < first or not sample.is_listed:
            continue
        fix = out.fixes[out.used.fixes]
        out.used.fixes += 1
        fix.time_ms, fix.lat, fix.lon, fix.speed = sample.time_ms, sample.lat, sample.lon, sample.speed
        fix.provisional_edge, fix.scene = sample.provisional_edge, sample.scene
        fix.edge, fix.p_motorway, fix.along_m = OFF_ROAD, math.nan, path.spots[index].along_m
        fix.status = Status.NO_FIX.value if sample.lat == NO_FIX else Status.JUMP.value
        if behind >= 0:
            _place(terrain, fix, path, window, index, behind, max(ahead, behind))


@kernel
def note_remaining(out: Output, first_fix: int, first_stretch: int) -> None:
    """Sets `remaining_m` of the fixes of the last span, whose rows start at these two."""
    following, end_m = first_stretch, -math.inf
    for row in range(first_fix, out.used.fixes):
        fix = out.fixes[row]
        while following < out.used.stretches and out.stretches[following].start_ms <= fix.time_ms:
            following, end_m = following + 1, out.stretches[following].end_m
        fix.remaining_m = max(end_m - fix.along_m, 0.0)


@kernel
def _place(
    terrain: Terrain, fix: Fix, path: Path, window: Window, index: int, behind: int, ahead: int
) -> None:
    sample, spot, column = window.samples[index], path.spots[index], column_of(window, behind)
    fix.road_lat, fix.road_lon = point_of(terrain, path, spot.piece, spot.along_m)
    edge = chosen_hypothesis(column).edge if spot.is_placed else max(path.pieces[spot.piece].edge, OFF_ROAD)
    if sample.lat != NO_FIX:
        reach_m = near_m(beam_at(window, index).profile.variance)
        is_near = is_within(sample.lat, sample.lon, fix.road_lat, fix.road_lon, reach_m)
        if is_near or (spot.is_placed and edge == OFF_ROAD):
            fix.status = status_of(terrain.extent, sample, edge)
    if index > path.last_placed and fix.status in (Status.NO_FIX.value, Status.JUMP.value):
        return  # the route does not reach it
    fix.edge = edge
    if spot.is_placed:
        fix.p_motorway = column.p_motorway
    elif edge != OFF_ROAD:
        fix.p_motorway = _p_between(
            terrain.edges, edge, column.p_motorway, column_of(window, ahead).p_motorway
        )


@kernel
def _p_between(edges: Rows, edge: int, before: float, after: float) -> float:
    """For a sample that the route passes through: as doubtful as the more doubtful fix beside it."""
    if is_motorway(edges, edge):
        return max(min(before, after), 1 - _CROSSING_DOUBT)
    return min(max(before, after), _CROSSING_DOUBT)


@kernel
def near_m(variance: float) -> float:
    return min(max(_NEAR_SIGMAS * math.sqrt(variance), _NEAR_RANGE_M[0]), _NEAR_RANGE_M[1])


@kernel
def status_of(extent: Rows, sample: Sample, edge: int) -> int:
    """Of a fix that is believed."""
    if edge != OFF_ROAD:
        return Status.MATCHED.value
    return Status.UNMATCHED.value if is_on_map(extent, sample.lat, sample.lon) else Status.OFF_MAP.value

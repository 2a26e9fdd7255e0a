"""The fastest routes from one hypothesis to the candidates of the next fix.

It is A* over edges, with three bounds: the time that there was, the cost that can still enter the beam, and
the cost at which a better hypothesis has already passed the same edge. A search that runs out of room tries
again on the larger roads. All the searches of one fix share MAX_LABELS, which bounds what a fix can cost.
"""

import math

from whichroad.messages.routes import RoadClass
from whichroad.messages.steps import FASTEST_MPS
from whichroad.roads.graph import MOTORWAY
from whichroad.stages.reconciler.compiled import Rows, kernel
from whichroad.stages.reconciler.hmm.beam import allowance, propose
from whichroad.stages.reconciler.hmm.queue import pop, push
from whichroad.stages.reconciler.hmm.records import (
    DRIVE,
    FIRST_ROAD_SLOT,
    MAX_LABELS,
    NO_CANDIDATE,
    NO_LABEL,
    NO_STEP,
    U_TURN,
    Expansion,
    Search,
)
from whichroad.stages.reconciler.marks import EdgeMark, slot_of
from whichroad.stages.reconciler.model.camera import LOOK, view_cost
from whichroad.stages.reconciler.model.emission import road_emission
from whichroad.stages.reconciler.model.records import PACE_STEP
from whichroad.stages.reconciler.model.transition import (
    CRUISE_MPS,
    DIRECT,
    LONG_SILENCE_S,
    fits_one_drive,
    nats_per_metre,
    pace_cost,
    route_cost,
    u_turn_cost,
)
from whichroad.stages.reconciler.model.weights import Weights
from whichroad.stages.reconciler.terrain import Terrain

# For each level: how far from the two ends of a route the smallest roads are searched, and the speed at
# which A* takes the rest of the way to be driven. A low one finds a good route soon, rather than the best.
_SMALL_ROADS_M = (math.inf, 1500.0, 600.0)
_REST_MPS = (30.0, 22.0, 10.0)
_MIDDLE_ROADS = 6.0  # secondary and tertiary roads are searched so many times as far
_LONG_LEG_M = 5000.0  # starts at level 1, since level 0 would run out of room
_ATTEMPT_LABELS = MAX_LABELS // len(_REST_MPS)

_CRAWL_MPS = 4.0  # as the crow flies: no route takes longer in free flow
_SLACKS = 3.0
_PACE_GAIN = 1.5  # a vehicle that has been fast for its roads may be so many times as fast again
_SLOWER_SHARE, _SLOWER_S = 1.15, 180.0  # routes this much slower than the best found are not looked for
_TINY = 1e-3


@kernel
def start_leg(search: Search, chord_m: float) -> None:
    search.label_count, search.level = 0, int(chord_m > _LONG_LEG_M)


@kernel
def propose_routes(terrain: Terrain, expansion: Expansion, weights: Weights) -> None:
    """Proposes a transition along the roads from the source to each candidate that it can reach."""
    search, source = expansion.search, expansion.source
    if not _may_route(source.seconds, source.chord_m / _CRAWL_MPS):
        return
    while not _search(terrain, expansion, weights, min(search.label_count + _ATTEMPT_LABELS, MAX_LABELS)):
        if search.level + 1 == len(_REST_MPS) or search.label_count == MAX_LABELS:
            expansion.overflows.labels += 1
            return
        search.level += 1


@kernel
def _may_route(seconds: float, free_flow_s: float) -> bool:
    return seconds <= LONG_SILENCE_S or fits_one_drive(seconds, free_flow_s)


@kernel
def _search(terrain: Terrain, expansion: Expansion, weights: Weights, room: int) -> bool:
    """Returns False if it used the labels up to `room` before it had found a good route."""
    edges, turns, marks = terrain.edges, terrain.turns, terrain.edge_marks
    search, source, leg = expansion.search, expansion.source, expansion.leg
    old, labels, leg_stamp = source.hypothesis, search.labels, expansion.candidates.leg_stamp
    search.queue_count, first_label = 0, search.label_count
    if search.label_count + 2 > room:
        return False
    _seed(terrain, expansion, weights, old.edge, old.offset_m, False)
    _seed(terrain, expansion, weights, old.edge ^ 1, edges[old.edge]["length_m"] - old.offset_m, True)

    slack_m = _SLACKS * source.slack_m
    most_s = (
        max(weights.fastest_pace, _PACE_GAIN * old.pace * PACE_STEP) * source.seconds + slack_m / _CRAWL_MPS
    )
    most_m = FASTEST_MPS * source.seconds + 2 * slack_m
    direct_m = min(DIRECT * source.chord_m + slack_m, most_m)  # the most for a route that is short of time
    near_m = min(leg.radius_m, 2 * math.sqrt(old.variance))
    small_roads_m, rest_mps = _SMALL_ROADS_M[search.level], _REST_MPS[search.level]
    # A hypothesis with more time than the others may need a route on which they have passed.
    has_more_time = source.seconds > leg.seconds
    merge_nats = math.inf if has_more_time else weights.merge_nats + weights.merge_nats_s / source.seconds
    side = 1 if edges[old.edge]["flags"] & MOTORWAY else 0
    horizon = math.inf

    while search.queue_count:
        number, priority = pop(search)
        label = labels[number]
        edge, mark, spare = edges[label.edge], marks[label.slot], allowance(expansion, weights)
        if priority > horizon:
            break
        if mark.label != number or label.nats > spare:
            continue
        if label.candidate != NO_CANDIDATE:
            best = expansion.proposals.best
            _arrive(edges, expansion, weights, number)
            if expansion.proposals.best < best:
                horizon = max(priority, 0.0) * _SLOWER_SHARE + _SLOWER_S

        # From here on, the route is as far as the end of the edge.
        metres, seconds = label.metres + edge["length_m"], label.free_flow_s + edge["free_flow_s"]
        driven_m = min(edge["length_m"], metres)
        nats = label.nats + nats_per_metre(weights, edge["flags"]) * driven_m
        left_m = label.left_m
        rest_m = max(left_m - leg.radius_m, 0.0)
        if metres + rest_m > (direct_m if rest_m > (most_s - seconds) * CRUISE_MPS else most_m):
            continue
        detour_nats = (metres + left_m - source.chord_m) / source.detour_m
        spare -= nats + max(detour_nats - 2 * near_m / source.detour_m, 0.0)
        view_nat_m = label.view_nat_m + leg.views.between_nats[edge["flags"] & LOOK] * driven_m
        view_nats = view_nat_m / (source.chord_m + 1)
        passing_nats = old.cost + source.entry_nats + nats + detour_nats + view_nats
        if spare < 0 or _is_outdone(mark, side, passing_nats, merge_nats):
            continue

        middle_m = min(label.metres, left_m)  # from the nearer end
        for turn in range(edge["first_turn"], edges[label.edge + 1]["first_turn"]):
            onward, turn_nats = turns[turn]["edge"], weights.turn_nats[turns[turn]["kind"]]
            if turn_nats > spare or (
                middle_m > small_roads_m
                and _is_too_small(edges[onward]["road_class"], middle_m / small_roads_m)
            ):
                continue
            key = seconds + (nats + turn_nats + view_nats) * weights.seconds_per_nat
            slot = slot_of(marks, onward, leg_stamp)
            seen = marks[slot]
            if (seen.stamp == leg_stamp) & (seen.label >= first_label) and key >= seen.key - _TINY:
                continue
            if search.label_count == room:
                return horizon < math.inf
            new = labels[_add_label(terrain, expansion, onward, slot, key, key + left_m / rest_mps)]
            new.before, new.passed_flags, new.is_u_turn = (
                number,
                label.passed_flags | edge["flags"],
                label.is_u_turn,
            )
            new.metres, new.free_flow_s, new.nats, new.view_nat_m = (
                metres,
                seconds,
                nats + turn_nats,
                view_nat_m,
            )
    return True


@kernel
def _is_too_small(road_class: int, reaches: float) -> bool:
    """Whether a class of road is left out so many times `_SMALL_ROADS_M` from the nearer end."""
    smallest = RoadClass.TERTIARY.value if reaches <= _MIDDLE_ROADS else RoadClass.PRIMARY.value
    return smallest < road_class < RoadClass.FERRY.value


@kernel
def _add_label(
    terrain: Terrain, expansion: Expansion, edge: int, slot: int, key: float, priority: float
) -> int:
    """Queues a label as the best yet for its edge, and returns its number for the caller to fill.

    What the edge alone decides is filled here, so that the search does not wait for it when the label is due.
    """
    search, leg, stamp = expansion.search, expansion.leg, expansion.candidates.leg_stamp
    number = search.label_count
    search.label_count += 1
    label, mark = search.labels[number], terrain.edge_marks[slot]
    is_new = mark.stamp != stamp
    for side in range(2):
        mark.least_nats[side] = math.inf if is_new else mark.least_nats[side]
    mark.stamp, mark.owner, mark.key, mark.label = stamp, edge, key, number
    label.edge, label.slot, label.step = edge, slot, NO_STEP
    road_mark = terrain.candidate_marks[slot_of(terrain.candidate_marks, edge >> 1, stamp)]
    label.candidate = road_mark.candidate if road_mark.stamp == stamp else NO_CANDIDATE
    east_m = (terrain.edges[edge]["end_lon"] - leg.lon) * leg.east_scale
    north_m = (terrain.edges[edge]["end_lat"] - leg.lat) * leg.north_scale
    label.left_m = math.sqrt(east_m * east_m + north_m * north_m)
    push(search, number, priority)
    return number


@kernel
def _seed(
    terrain: Terrain,
    expansion: Expansion,
    weights: Weights,
    edge: int,
    offset_m: float,
    is_u_turn: bool,
) -> None:
    """Starts a route `offset_m` along an edge. Its label counts from the edge's start, so it is negative."""
    edges = terrain.edges
    nats = u_turn_cost(expansion.source, weights, edges[edge]["flags"]) if is_u_turn else 0.0
    if nats < allowance(expansion, weights):
        slot = slot_of(terrain.edge_marks, edge, expansion.candidates.leg_stamp)
        number = _add_label(terrain, expansion, edge, slot, -math.inf, nats * weights.seconds_per_nat)
        new = expansion.search.labels[number]
        new.before, new.passed_flags, new.is_u_turn = NO_LABEL, 0, is_u_turn
        new.metres, new.nats, new.view_nat_m = -offset_m, nats, 0.0
        new.free_flow_s = -offset_m * edges[edge]["free_flow_s"] / max(edges[edge]["length_m"], _TINY)


@kernel
def _is_outdone(mark: EdgeMark, side: int, nats: float, margin: float) -> bool:
    """Whether a route from another source has passed this edge for less, by the margin. Updates `mark`.

    Sources on motorways are compared only with each other, and so are the rest, because `p_motorway` needs
    the best route of both kinds.
    """
    if margin < math.inf:
        mark.least_nats[side] = min(mark.least_nats[side], nats)
    return nats > mark.least_nats[side] + margin


@kernel
def _arrive(edges: Rows, expansion: Expansion, weights: Weights, number: int) -> None:
    """Proposes the route of a label whose edge is a candidate."""
    source, leg, new, label = (
        expansion.source,
        expansion.leg,
        expansion.trial,
        expansion.search.labels[number],
    )
    flags, length_m = edges[label.edge]["flags"], edges[label.edge]["length_m"]
    near = expansion.candidates.found[label.candidate]
    cost, east_m, north_m = road_emission(new, source, leg, weights, near, label.edge, length_m)
    cost += label.nats
    if cost > allowance(expansion, weights):
        return
    road_mps = (length_m + _TINY) / (edges[label.edge]["free_flow_s"] + _TINY)
    metres, free_flow_s = label.metres + new.offset_m, label.free_flow_s + new.offset_m / road_mps
    if label.is_u_turn and metres < 0:  # it went on, and then turned
        metres, free_flow_s = -metres, -free_flow_s
    if not _may_route(source.seconds, free_flow_s):
        return
    here_m = max(min(new.offset_m, metres), 0.0)
    chord_m = math.sqrt((east_m - source.east_m) ** 2 + (north_m - source.north_m) ** 2)
    cost += nats_per_metre(weights, flags) * here_m
    cost += route_cost(source, leg, weights, metres, chord_m, free_flow_s, road_mps)
    cost += pace_cost(new, source, leg, weights, flags, free_flow_s)
    between = (label.view_nat_m + leg.views.between_nats[flags & LOOK] * (here_m + 1)) / (
        max(metres, 0.0) + 1
    )
    camera_cost = view_cost(leg.views, flags, label.passed_flags | flags, between)
    slot = FIRST_ROAD_SLOT + 2 * label.candidate + (label.edge & 1)
    kind = U_TURN if label.is_u_turn else DRIVE
    propose(expansion, weights, slot, kind, cost, camera_cost, number, free_flow_s)

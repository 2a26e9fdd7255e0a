"""The fastest routes from one hypothesis to the roads near the next fix.

It is A* over edges, with three bounds: the time that there was, the cost that can still enter the beam, and
the cost at which a better hypothesis has already passed the same edge.
"""

import math

from whichroad.roads.graph import MOTORWAY, WRONG_WAY, Records
from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.hmm.beam import allowance, propose
from whichroad.stages.reconciler.model.camera import LOOK, route_view_cost
from whichroad.stages.reconciler.model.emission import place
from whichroad.stages.reconciler.model.transition import FASTEST_MPS, nats_per_metre, travel_cost
from whichroad.stages.reconciler.terrain import Terrain
from whichroad.stages.reconciler.workspace import DRIVE, FIRST_ROAD_SLOT, MAX_LABELS, U_TURN

_CRUISE_MPS = 30.0
_STRAIGHT = 1.15  # a route this direct is possible at any speed, whatever the map's limits say


@kernel
def search(terrain: Terrain, work: Record) -> None:
    edges, turns, marks, labels = terrain.edges, terrain.turns, terrain.marks, work["labels"]
    source, leg, weights = work["source"], work["leg"], work["weights"]
    old = source["hypothesis"]
    work["search_stamp"] += 1
    work["queue_count"] = 0
    start = edges[old["edge"]]
    side = 1 if start["flags"] & MOTORWAY else 0
    _seed(edges, marks, work, old["edge"], old["offset_m"], False)
    _seed(edges, marks, work, old["edge"] ^ 1, start["length_m"] - old["offset_m"], True)

    slack_m = 3 * source["slack_m"]
    most_s = weights["fastest_pace"] * source["seconds"] + slack_m / 5
    most_m = FASTEST_MPS * source["seconds"] + 2 * slack_m
    direct_m = _STRAIGHT * source["chord_m"] + slack_m
    near_m = min(leg["radius_m"], 2 * math.sqrt(old["variance"]))
    merge_nats = weights["merge_nats"] + weights["merge_nats_s"] / source["seconds"]
    while work["queue_count"]:
        number = _pop(work)
        label = labels[number]
        edge, mark = edges[label["edge"]], marks[label["edge"]]
        if mark["label"] != number:
            continue
        spare = allowance(work)
        if label["nats"] > spare:
            continue
        road_mark = terrain.road_marks[label["edge"] >> 1]
        if road_mark["leg"] == work["leg_stamp"]:
            _arrive(work, edge, number, road_mark["candidate"])

        metres, seconds = label["metres"] + edge["length_m"], label["seconds"] + edge["free_flow_s"]
        nats = label["nats"] + nats_per_metre(weights, edge["flags"]) * min(edge["length_m"], metres)
        east_m = (edge["end_lon"] - leg["lon"]) * leg["east_scale"]
        north_m = (edge["end_lat"] - leg["lat"]) * leg["north_scale"]
        left_m = math.sqrt(east_m * east_m + north_m * north_m)
        least_m = metres + max(left_m - leg["radius_m"], 0.0)
        if least_m > most_m or (seconds + (least_m - metres) / _CRUISE_MPS > most_s and least_m > direct_m):
            continue
        detour = (metres + left_m - source["chord_m"]) / source["detour_m"]
        spare -= nats + max(detour - 2 * near_m / source["detour_m"], 0.0)
        seen = label["seen"] + leg["between_nats"][edge["flags"] & LOOK] * min(edge["length_m"], metres)
        seen_nats = seen / (source["chord_m"] + 1)
        if spare < 0 or _is_outdone(
            mark, work["leg_stamp"], side, old["cost"] + nats + detour + seen_nats, merge_nats
        ):
            continue
        for turn in range(edge["first_turn"], edges[label["edge"] + 1]["first_turn"]):
            onward, turn_nats = turns[turn]["edge"], weights["turn_nats"][turns[turn]["kind"]]
            if turn_nats > spare:
                continue
            key = seconds + (nats + turn_nats + seen_nats) * weights["seconds_per_nat"]
            if _push(marks[onward], work, onward, key, key + left_m / _CRUISE_MPS):
                new = labels[work["label_count"] - 1]
                new["before"], new["flags"], new["u_turn"] = (
                    number,
                    label["flags"] | edge["flags"],
                    label["u_turn"],
                )
                new["metres"], new["seconds"], new["nats"], new["seen"] = (
                    metres,
                    seconds,
                    nats + turn_nats,
                    seen,
                )


@kernel
def _seed(edges: Records, marks: Records, work: Record, edge: int, offset_m: float, u_turn: bool) -> None:
    weights = work["weights"]
    nats = weights["u_turn_nats"] if u_turn else 0.0
    if u_turn and edges[edge]["flags"] & WRONG_WAY:
        nats += weights["forbidden_nats"] / 4
    seconds = -offset_m * edges[edge]["free_flow_s"] / max(edges[edge]["length_m"], 1e-3)
    if nats <= allowance(work) and _push(
        marks[edge], work, edge, -math.inf, nats * weights["seconds_per_nat"]
    ):
        new = work["labels"][work["label_count"] - 1]
        new["before"], new["flags"], new["u_turn"] = -1, 0, u_turn
        new["metres"], new["seconds"], new["nats"], new["seen"] = -offset_m, seconds, nats, 0.0


@kernel
def _is_outdone(mark: Record, stamp: int, side: int, cost: float, margin: float) -> bool:
    """Motorway hypotheses and others do not outdo each other, since their odds are the answer."""
    if mark["leg"] != stamp:
        mark["leg"] = stamp
        mark["least"][0] = mark["least"][1] = math.inf
    if cost < mark["least"][side]:
        mark["least"][side] = cost
    return bool(cost > mark["least"][side] + margin)


@kernel
def _arrive(work: Record, edge: Record, number: int, candidate: int) -> None:
    source, leg, label = work["source"], work["leg"], work["labels"][number]
    if leg["only_edge"] >= 0 and label["edge"] != leg["only_edge"]:
        return
    cost, east_m, north_m = place(work, work["candidates"][candidate], label["edge"], edge["length_m"])
    cost += label["nats"]
    if cost > allowance(work):
        return
    offset_m, speed_mps = work["trial"]["offset_m"], (edge["length_m"] + 1e-3) / (edge["free_flow_s"] + 1e-4)
    metres, seconds = label["metres"] + offset_m, label["seconds"] + offset_m / speed_mps
    if label["u_turn"] and metres < 0:  # it went on, and then turned
        metres, seconds = -metres, -seconds
    here_m = max(min(offset_m, metres), 0.0)
    chord_m = math.sqrt((east_m - source["east_m"]) ** 2 + (north_m - source["north_m"]) ** 2)
    cost += nats_per_metre(work["weights"], edge["flags"]) * here_m
    cost += travel_cost(work, edge["flags"], metres, seconds, chord_m, speed_mps)
    between = (label["seen"] + leg["between_nats"][edge["flags"] & LOOK] * (here_m + 1)) / (
        max(metres, 0.0) + 1
    )
    camera = route_view_cost(leg, edge["flags"], label["flags"] | edge["flags"], between)
    slot = FIRST_ROAD_SLOT + 2 * candidate + (label["edge"] & 1)
    propose(work, slot, U_TURN if label["u_turn"] else DRIVE, number, cost, camera)


@kernel
def _push(mark: Record, work: Record, edge: int, key: float, priority: float) -> bool:
    """Starts a label if it is the best yet for its edge."""
    number, queue = work["label_count"], work["queue"]
    if number == MAX_LABELS or (mark["search"] == work["search_stamp"] and key >= mark["key"] - 1e-3):
        return False
    mark["search"], mark["key"], mark["label"] = work["search_stamp"], key, number
    work["labels"][number]["edge"], work["labels"][number]["step"] = edge, -1
    work["label_count"] += 1
    work["queue_count"] += 1
    at = work["queue_count"]
    while at > 1 and queue[at >> 1]["key"] > priority:
        queue[at] = queue[at >> 1]
        at >>= 1
    queue[at]["key"], queue[at]["label"] = priority, number
    return True


@kernel
def _pop(work: Record) -> int:
    queue, count = work["queue"], work["queue_count"] - 1
    first, key, label = queue[1]["label"], queue[count + 1]["key"], queue[count + 1]["label"]
    work["queue_count"] = count
    at = 1
    while 2 * at <= count:
        child = 2 * at + (queue[2 * at + 1]["key"] < queue[2 * at]["key"])
        if queue[child]["key"] >= key:
            break
        queue[at] = queue[child]
        at = child
    queue[at]["key"], queue[at]["label"] = key, label
    return int(first)

"""Offers of a way from a hypothesis into the next beam, and the choice among them."""

import math

from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.model.records import BEAM_WIDTH
from whichroad.stages.reconciler.workspace import FIRST_ROAD_SLOT, MAX_ARCS, MAX_STEPS, MAX_TRANSITIONS

_ARC_BEAM_NATS = 8.0
_CAMERA_SWAY_NATS = 12.0  # GPS's own choice is followed only while the camera has less than this against it


@kernel
def clear_transitions(work: Record) -> None:
    work["transition_count"] = work["label_count"] = 0
    work["leg"]["best"] = work["leg"]["best_gps"] = math.inf
    for k in range(FIRST_ROAD_SLOT + 2 * work["candidate_count"]):
        slot = work["slots"][k]
        slot["hypothesis"]["cost"] = slot["hypothesis"]["gps_cost"] = math.inf
        slot["rank"] = -1


@kernel
def allowance(work: Record) -> float:
    """The most that an arc from the source may cost and still matter."""
    leg, old = work["leg"], work["source"]["hypothesis"]
    return float(leg["best"] - old["cost"] + work["weights"]["beam_nats"])


@kernel
def propose(work: Record, number: int, kind: int, label: int, cost: float, camera: float) -> None:
    """`work.trial` as slot `number`, reached from the source."""
    leg, old, slot = work["leg"], work["source"]["hypothesis"], work["slots"][number]
    held = slot["hypothesis"]
    total, gps_total = old["cost"] + cost + camera, old["gps_cost"] + cost
    if cost > allowance(work) or work["transition_count"] == MAX_TRANSITIONS:
        return
    if total > held["cost"] + _ARC_BEAM_NATS and gps_total >= held["gps_cost"]:
        return
    made = work["transitions"][work["transition_count"]]
    made["cost"], made["camera"], made["label"] = cost, camera, label
    made["slot"], made["source"], made["kind"] = number, work["source"]["index"], kind
    if total < held["cost"]:
        work["trial"]["cost"], work["trial"]["gps_cost"] = total, held["gps_cost"]
        slot["hypothesis"], slot["propose"] = work["trial"], work["transition_count"]
    if gps_total < held["gps_cost"]:
        held["gps_cost"], slot["gps_transition"] = gps_total, work["transition_count"]
    leg["best"], leg["best_gps"] = min(leg["best"], total), min(leg["best_gps"], gps_total)
    work["transition_count"] += 1


@kernel
def choose_beam(work: Record, before: Record, column: Record) -> None:
    """Keeps the best slots, best first, with their arcs from the beam `before`."""
    leg, beam, slots = work["leg"], column["beam"], work["slots"]
    beam["count"] = _rank_slots(work)
    column["arc_count"] = column["step_count"] = 0
    for rank in range(beam["count"]):
        slot = slots[work["ranked"][rank]]
        slot["rank"] = rank
        beam["hypotheses"][rank] = slot["hypothesis"]
        beam["hypotheses"][rank]["cost"] -= leg["best"]
        beam["hypotheses"][rank]["gps_cost"] = min(slot["hypothesis"]["gps_cost"] - leg["best_gps"], 1e3)
        _keep_arc(work, column, work["transitions"][slot["propose"]])
    for k in range(work["transition_count"]):
        made = work["transitions"][k]
        slot = slots[made["slot"]]
        if slot["rank"] >= 0 and k != slot["propose"] and column["arc_count"] < MAX_ARCS:
            total = before["hypotheses"][made["source"]]["cost"] + made["cost"] + made["camera"]
            if k == slot["gps_transition"] or total < slot["hypothesis"]["cost"] + _ARC_BEAM_NATS:
                _keep_arc(work, column, made)


@kernel
def _rank_slots(work: Record) -> int:
    leg, slots, ranked = work["leg"], work["slots"], work["ranked"]
    count = 0
    for number in range(FIRST_ROAD_SLOT + 2 * work["candidate_count"]):
        new = slots[number]["hypothesis"]
        sway = _CAMERA_SWAY_NATS if new["gps_cost"] < leg["best_gps"] + 1 else 0.0
        if new["cost"] > leg["best"] + work["weights"]["beam_nats"] + sway:
            continue
        at = count
        while at and _precedes(new, slots[ranked[at - 1]]["hypothesis"]):
            ranked[at] = ranked[at - 1]
            at -= 1
        ranked[at] = number
        count = min(count + 1, BEAM_WIDTH)
    return count


@kernel
def _precedes(one: Record, other: Record) -> bool:
    return bool(one["cost"] < other["cost"] or (one["cost"] == other["cost"] and one["edge"] < other["edge"]))


@kernel
def _keep_arc(work: Record, column: Record, made: Record) -> None:
    arc = column["arcs"][column["arc_count"]]
    arc["cost"], arc["camera"], arc["kind"] = made["cost"], made["camera"], made["kind"]
    arc["source"], arc["target"] = made["source"], work["slots"][made["slot"]]["rank"]
    arc["step"] = _keep_path(work["labels"], column, made["label"])
    column["arc_count"] += 1


@kernel
def _keep_path(labels: Record, column: Record, last: int) -> int:
    """Copies a label's route into the column. Returns its last step, or -1 for no route or no room."""
    label, new = last, 0
    while label >= 0 and labels[label]["step"] < 0:
        label, new = labels[label]["before"], new + 1
    if last < 0 or column["step_count"] + new > MAX_STEPS:
        return -1
    joined = labels[label]["step"] if label >= 0 else -1
    label = last
    for k in range(new):
        step = column["step_count"] + k
        labels[label]["step"] = step
        column["steps"][step]["edge"] = labels[label]["edge"]
        column["steps"][step]["before"] = step + 1 if k + 1 < new else joined
        label = labels[label]["before"]
    column["step_count"] += new
    return int(labels[last]["step"])

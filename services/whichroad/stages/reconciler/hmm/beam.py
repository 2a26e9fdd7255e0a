"""Transitions proposed into the next beam, and the choice among them.

Hypotheses that believe the fix are pruned against the best of their own kind, never against one that calls it
an outlier. So however bad a fix looks, later ones can still bear it out.
"""

import math

from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.hmm.records import (
    BEAM_WIDTH,
    FIRST_ROAD_SLOT,
    HOLD,
    MAX_PROPOSALS,
    MAX_STEPS,
    MAX_TRANSITIONS,
    NO_LABEL,
    NO_STEP,
    Beam,
    Column,
    Expansion,
    Proposals,
    Transition,
)
from whichroad.stages.reconciler.model.records import Hypothesis
from whichroad.stages.reconciler.model.weights import Weights

_TRANSITION_BEAM_NATS = 6.0  # a transition is kept if it is this near to the best into its hypothesis
_CAMERA_SWAY_NATS = 12.0  # GPS's own choice is followed only while the camera has less than this against it
_HOLDING_NATS = 4.0  # narrows the beam for outliers, which every fix would otherwise leave in it
_HOPELESS_NATS = 1e3


@kernel
def clear_proposals(expansion: Expansion) -> None:
    """Call it once the candidates are found."""
    proposals = expansion.proposals
    proposals.count, proposals.slot_count, proposals.spared_slot = 0, 0, -1
    proposals.best = proposals.best_held = proposals.best_gps = math.inf
    _open_slots(proposals, FIRST_ROAD_SLOT + 2 * expansion.candidates.count)


@kernel
def staying_slot(expansion: Expansion, before: Beam, kind: int) -> int:
    """That in which the source does STAND or HOLD. Sources on one edge share it."""
    twin = 0
    while before.hypotheses[twin].edge != expansion.source.hypothesis.edge:
        twin += 1
    number = FIRST_ROAD_SLOT + 2 * (expansion.candidates.count + twin) + (kind == HOLD)
    _open_slots(expansion.proposals, number + 1)
    return number


@kernel
def _open_slots(proposals: Proposals, count: int) -> None:
    while proposals.slot_count < count:
        slot = proposals.slots[proposals.slot_count]
        slot.hypothesis.cost = slot.hypothesis.gps_cost = math.inf
        slot.rank = -1
        proposals.slot_count += 1


@kernel
def allowance(expansion: Expansion, weights: Weights) -> float:
    """The most that a transition from the source may cost, beyond its entry, and still get into the beam."""
    source = expansion.source
    return expansion.proposals.best - source.hypothesis.cost - source.entry_nats + weights.beam_nats


@kernel
def propose(
    expansion: Expansion,
    weights: Weights,
    number: int,
    kind: int,
    cost: float,
    camera_cost: float,
    label: int,
    free_flow_s: float,
) -> None:
    """Proposes a transition from the source to `expansion.trial`, which takes slot `number` if it is best."""
    proposals, source = expansion.proposals, expansion.source
    is_too_dear = cost + (_HOLDING_NATS if kind == HOLD else 0.0) > allowance(expansion, weights)
    if is_too_dear and number != proposals.spared_slot:
        return
    slot = proposals.slots[number]
    rival = slot.hypothesis
    gps_total = source.hypothesis.gps_cost + source.entry_nats + cost
    total = source.hypothesis.cost + source.entry_nats + cost + camera_cost
    if total > rival.cost + _TRANSITION_BEAM_NATS and gps_total >= rival.gps_cost:
        return
    if proposals.count == MAX_PROPOSALS:
        expansion.overflows.proposals += 1
        return
    made = proposals.made[proposals.count]
    made.cost, made.camera_cost, made.free_flow_s = source.entry_nats + cost, camera_cost, free_flow_s
    made.step, made.target, made.source, made.kind = label, number, source.index, kind
    made.is_gap, made.is_thawed = source.is_gap, source.is_thawed
    if total < rival.cost:
        expansion.trial.cost, expansion.trial.gps_cost = total, rival.gps_cost
        slot.hypothesis, slot.proposal = expansion.trial, proposals.count
    if gps_total < rival.gps_cost:
        rival.gps_cost, slot.gps_proposal = gps_total, proposals.count
    if kind == HOLD:
        proposals.best_held = min(proposals.best_held, total)
    else:
        proposals.best = min(proposals.best, total)
    proposals.best_gps = min(proposals.best_gps, gps_total)
    proposals.count += 1


@kernel
def choose_beam(column: Column, expansion: Expansion, weights: Weights, before: Beam) -> None:
    """Fills `column` with the best slots, and with their transitions from the beam `before`."""
    proposals, beam = expansion.proposals, column.beam
    beam.count = _rank_slots(proposals, weights)
    column.transition_count = column.step_count = 0
    for rank in range(beam.count):
        slot = proposals.slots[proposals.ranked[rank]]
        slot.rank = rank
        beam.hypotheses[rank] = slot.hypothesis
        kept = beam.hypotheses[rank]
        kept.cost = max(kept.cost - min(proposals.best, proposals.best_held), 0.0)
        kept.gps_cost = min(kept.gps_cost - proposals.best_gps, _HOPELESS_NATS)
        _keep_transition(column, expansion, proposals.made[slot.proposal])
    for number in range(proposals.count):
        made = proposals.made[number]
        slot = proposals.slots[made.target]
        if slot.rank >= 0 and number != slot.proposal:
            total = before.hypotheses[made.source].cost + made.cost + made.camera_cost
            if number == slot.gps_proposal or total < slot.hypothesis.cost + _TRANSITION_BEAM_NATS:
                _keep_transition(column, expansion, made)


@kernel
def _rank_slots(proposals: Proposals, weights: Weights) -> int:
    """Sorts the numbers of the slots that survive into `proposals.ranked`, and counts them."""
    slots, ranked, count = proposals.slots, proposals.ranked, 0
    for number in range(proposals.slot_count):
        new = slots[number].hypothesis
        if new.cost == math.inf:
            continue
        best = min(proposals.best - _HOLDING_NATS, proposals.best_held) if new.held_s else proposals.best
        sway = _CAMERA_SWAY_NATS if new.gps_cost < proposals.best_gps + 1 else 0.0
        if new.cost > best + weights.beam_nats + sway and number != proposals.spared_slot:
            continue
        at = count
        while at and _precedes(new, slots[ranked[at - 1]].hypothesis):
            ranked[at] = ranked[at - 1]
            at -= 1
        ranked[at] = number
        count = min(count + 1, BEAM_WIDTH)
    return count


@kernel
def _precedes(one: Hypothesis, other: Hypothesis) -> bool:
    return one.cost < other.cost or (one.cost == other.cost and one.edge < other.edge)


@kernel
def _keep_transition(column: Column, expansion: Expansion, made: Transition) -> None:
    if column.transition_count == MAX_TRANSITIONS:
        expansion.overflows.transitions += 1
        return
    column.transitions[column.transition_count] = made
    kept = column.transitions[column.transition_count]
    kept.target = expansion.proposals.slots[made.target].rank
    kept.step = NO_STEP if made.step == NO_LABEL else _keep_route(column, expansion, made.step)
    column.transition_count += 1


@kernel
def _keep_route(column: Column, expansion: Expansion, last: int) -> int:
    """Copies what is new of a label's route into the column. Returns its last step, if there is room."""
    labels, label, new = expansion.search.labels, last, 0
    while label != NO_LABEL and labels[label].step == NO_STEP:
        label, new = labels[label].before, new + 1
    if column.step_count + new > MAX_STEPS:
        expansion.overflows.steps += 1
        return NO_STEP
    joined = labels[label].step if label != NO_LABEL else NO_STEP
    label = last
    for k in range(new):
        step = column.step_count + k
        labels[label].step = step
        column.steps[step].edge = labels[label].edge
        column.steps[step].before = step + 1 if k + 1 < new else joined
        label = labels[label].before
    column.step_count += new
    return labels[last].step

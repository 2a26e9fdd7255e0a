"""The best route through the lattice, and how much better it is than the next."""

import math

from whichroad.roads.graph import Records
from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.hmm.window import column_of, last_fix
from whichroad.stages.reconciler.model.records import NO_FIX
from whichroad.stages.reconciler.terrain import is_motorway

WITH_CAMERA, GPS_ONLY = 0, 1

_RETRACT_NATS = 5.0  # for a route that does not go on from the final one
_CONTESTED_NATS = 3.0


@kernel
def decode(edges: Records, work: Record, window: Record, first: int, last: int, ends: bool) -> None:
    """Fills the verdicts of the fixes among samples `first` to `last`, which are of one trip.

    The trip goes on after them unless it `ends`.
    """
    verdicts, final = work["verdicts"], last_fix(window, last)
    if final < first:
        return
    before = -1
    for index in range(first, final + 1):
        if window["samples"][index]["lat"] != NO_FIX:
            if before < 0:
                _start(column_of(window, index)["beam"], verdicts[index], window["cursor"]["hypothesis"])
            else:
                _forward(column_of(window, index), verdicts[before], verdicts[index])
            before = index
    verdict, beam = verdicts[final], column_of(window, final)["beam"]
    for mode in range(2):
        least = math.inf
        for k in range(beam["count"]):
            after = _ending_cost(edges, work["weights"], beam["hypotheses"][k]) if ends else 0.0
            verdict["backward"][mode, k] = after
            if not k or verdict["forward"][mode, k] + after < least:
                least, verdict["chosen"][mode] = verdict["forward"][mode, k] + after, k
    index = final
    while index >= first:
        before = last_fix(window, index - 1)
        if before >= first:
            _backward(column_of(window, index), verdicts[before], verdicts[index])
        _judge(edges, work["weights"], column_of(window, index)["beam"], verdicts[index])
        index = before


@kernel
def _ending_cost(edges: Records, weights: Record, last: Record) -> float:
    """A fix can pass for an outlier too cheaply when no later one has to be reached."""
    unreached = weights["outlier_nats"] / 2 if last["held_s"] else 0.0
    return float(unreached + (weights["motorway_end_nats"] if is_motorway(edges, last["edge"]) else 0.0))


@kernel
def _start(beam: Record, verdict: Record, settled: int) -> None:
    for k in range(beam["count"]):
        retract = _RETRACT_NATS if 0 <= settled != k else 0.0
        verdict["forward"][WITH_CAMERA, k] = beam["hypotheses"][k]["cost"] + retract
        verdict["forward"][GPS_ONLY, k] = beam["hypotheses"][k]["gps_cost"] + retract
        verdict["backward"][WITH_CAMERA, k] = math.inf


@kernel
def _forward(column: Record, before: Record, verdict: Record) -> None:
    for k in range(column["beam"]["count"]):
        verdict["forward"][WITH_CAMERA, k] = verdict["forward"][GPS_ONLY, k] = math.inf
        verdict["backward"][WITH_CAMERA, k] = math.inf
    for number in range(column["arc_count"]):
        arc = column["arcs"][number]
        for mode in range(2):
            cost = before["forward"][mode, arc["source"]] + arc["cost"] + (0.0 if mode else arc["camera"])
            if cost < verdict["forward"][mode, arc["target"]]:
                verdict["forward"][mode, arc["target"]], verdict["arcs"][mode, arc["target"]] = cost, number


@kernel
def _backward(column: Record, before: Record, verdict: Record) -> None:
    for number in range(column["arc_count"]):
        arc = column["arcs"][number]
        cost = verdict["backward"][WITH_CAMERA, arc["target"]] + arc["cost"] + arc["camera"]
        before["backward"][WITH_CAMERA, arc["source"]] = min(
            before["backward"][WITH_CAMERA, arc["source"]], cost
        )
    for mode in range(2):
        before["chosen"][mode] = column["arcs"][verdict["arcs"][mode, verdict["chosen"][mode]]]["source"]


@kernel
def _judge(edges: Records, weights: Record, beam: Record, verdict: Record) -> None:
    chosen = verdict["chosen"][WITH_CAMERA]
    on_motorway = is_motorway(edges, beam["hypotheses"][chosen]["edge"])
    best = verdict["forward"][WITH_CAMERA, chosen] + verdict["backward"][WITH_CAMERA, chosen]
    verdict["margin"], verdict["rival"], class_margin = math.inf, -1, float(weights["beam_nats"])
    for k in range(beam["count"]):
        margin = verdict["forward"][WITH_CAMERA, k] + verdict["backward"][WITH_CAMERA, k] - best
        if k != chosen:
            verdict["margin"] = min(verdict["margin"], margin)
        if margin < class_margin and is_motorway(edges, beam["hypotheses"][k]["edge"]) != on_motorway:
            class_margin, verdict["rival"] = margin, k if margin < _CONTESTED_NATS else -1
    verdict["p_motorway"] = _probability(weights, class_margin if on_motorway else -class_margin)


@kernel
def provisional_p_motorway(edges: Records, weights: Record, beam: Record) -> float:
    on_motorway = is_motorway(edges, beam["hypotheses"][0]["edge"])
    margin = float(weights["beam_nats"])
    for k in range(beam["count"]):
        if is_motorway(edges, beam["hypotheses"][k]["edge"]) != on_motorway:
            margin = min(margin, beam["hypotheses"][k]["cost"])
    return _probability(weights, margin if on_motorway else -margin)


@kernel
def _probability(weights: Record, nats: float) -> float:
    return 1 / (1 + math.exp(-nats / weights["temperature"]))

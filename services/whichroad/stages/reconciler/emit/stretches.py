"""Cuts the path into stretches, one for each run along a way, and draws their lines."""

import math

from whichroad.messages.routes import Evidence
from whichroad.roads.graph import TUNNEL, Records
from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.emit.gaps import is_fillable
from whichroad.stages.reconciler.emit.output import add_point, add_stretch
from whichroad.stages.reconciler.emit.path import point_of, unwind
from whichroad.stages.reconciler.hmm.viterbi import GPS_ONLY, WITH_CAMERA
from whichroad.stages.reconciler.hmm.window import column_of, last_fix, next_fix
from whichroad.stages.reconciler.model.records import OFF_ROAD
from whichroad.stages.reconciler.terrain import Terrain, is_motorway, position, way_of
from whichroad.stages.reconciler.workspace import DRIVE, U_TURN

_LEAST_PART_M = 0.01


@kernel
def draw_stretches(terrain: Terrain, work: Record, window: Record, first: int, last: int, fence: int) -> None:
    """From sample `first` to sample `last`.

    No stretch crosses an end of a gap, or sample `fence`, since a late block may replace what follows there.
    """
    verdicts, samples, pen, pieces = work["verdicts"], window["samples"], work["pen"], work["pieces"]
    pen["open"] = was_fenced = False
    for index in range(first, last):
        fenced = index == fence or is_fillable(window, index + 1)
        if fenced or was_fenced:
            _close(terrain, work, window, first)
        was_fenced = fenced
        start_ms, end_ms = samples[index]["time_ms"], samples[index + 1]["time_ms"]
        start_m, end_m = verdicts[index]["along_m"], verdicts[index + 1]["along_m"]
        behind, ahead = last_fix(window, index), next_fix(window, index + 1, window["whole"])
        for number in range(verdicts[index]["piece"], verdicts[index + 1]["piece"] + 1):
            from_m = max(pieces[number]["along_m"], start_m)
            to_m = end_m if number == verdicts[index + 1]["piece"] else pieces[number + 1]["along_m"]
            if to_m - from_m < _LEAST_PART_M:
                continue
            edge, ms_per_m = pieces[number]["edge"], (end_ms - start_ms) / (end_m - start_m)
            if not pen["open"] or way_of(terrain.edges, edge) != way_of(terrain.edges, pen["edge"]):
                time_ms = min(
                    max(start_ms + int((from_m - start_m) * ms_per_m), start_ms + fenced), end_ms - 1
                )
                if pen["open"]:
                    _current(work)["end_ms"] = time_ms
                _close(terrain, work, window, first)
                _open(terrain, work, window["cursor"], number, from_m, time_ms)
            _draw_part(terrain, work, number, from_m, to_m)
            share = ((from_m + to_m) / 2 - start_m) / (end_m - start_m)
            _weigh_part(terrain.edges, work, column_of(window, ahead), behind, ahead, share, to_m - from_m)
        if pen["open"]:
            _current(work)["end_ms"] = end_ms
            if ahead == index + 1 and (verdicts[ahead]["overridden"] or verdicts[ahead]["rival"] >= 0):
                pen["first_rival"], pen["last_rival"] = min(pen["first_rival"], ahead), ahead
    _close(terrain, work, window, first)


@kernel
def _current(work: Record) -> Record:
    return work["out"]["stretches"][work["out"]["used"]["stretches"] - 1]


@kernel
def _open(terrain: Terrain, work: Record, cursor: Record, number: int, from_m: float, time_ms: int) -> None:
    pen, edge, stretch = work["pen"], work["pieces"][number]["edge"], add_stretch(work["out"])
    pen["open"], pen["edge"], pen["doubt"] = True, edge, 0.0
    pen["first_rival"], pen["last_rival"] = len(work["verdicts"]), -1
    stretch["start_ms"], stretch["edge"], stretch["length_m"] = time_ms, edge, 0.0
    stretch["evidence"], stretch["continues"] = (
        Evidence.GPS.value,
        cursor["way"] == way_of(terrain.edges, edge),
    )
    stretch["point_count"] = -work["out"]["used"]["points"]
    cursor["way"] = way_of(terrain.edges, edge)
    lat, lon = point_of(terrain, work, number, from_m)
    add_point(work["out"], lat, lon)


@kernel
def _draw_part(terrain: Terrain, work: Record, number: int, from_m: float, to_m: float) -> None:
    piece = work["pieces"][number]
    if piece["edge"] != OFF_ROAD:
        shift_m = piece["start_m"] - piece["along_m"]
        _draw_bends(terrain, work["out"], piece["edge"], from_m + shift_m, to_m + shift_m)
    lat, lon = point_of(terrain, work, number, to_m)
    add_point(work["out"], lat, lon)


@kernel
def _draw_bends(terrain: Terrain, out: Record, edge: int, from_m: float, to_m: float) -> None:
    """The map's points strictly between two distances from an edge's start."""
    edges = terrain.edges
    low, high = edges[edge]["first_point"], edges[edge + 2]["first_point"] - 1
    for k in range(1, high - low):
        point = terrain.points[high - k if edge & 1 else low + k]
        offset_m = edges[edge]["length_m"] - point["offset_m"] if edge & 1 else point["offset_m"]
        if from_m < offset_m < to_m:
            add_point(out, point["lat"], point["lon"])


@kernel
def _weigh_part(
    edges: Records, work: Record, column: Record, behind: int, ahead: int, share: float, metres: float
) -> None:
    """Adds a part that lies `share` of the way from one fix to the next."""
    pen, stretch = work["pen"], _current(work)
    before, after = work["verdicts"][behind], work["verdicts"][ahead]
    stretch["length_m"] += metres
    pen["doubt"] += metres * ((1 - share) * _doubt(before) + share * _doubt(after))
    in_seen_tunnel = column["saw_tunnel"] and pen["edge"] >= 0 and edges[pen["edge"]]["flags"] & TUNNEL != 0
    if in_seen_tunnel or (before["overridden"] if share < 0.5 else after["overridden"]):
        stretch["evidence"] = Evidence.CAMERA.value
    elif column["is_gap"] and stretch["evidence"] == Evidence.GPS:
        stretch["evidence"] = Evidence.INFERRED.value


@kernel
def _doubt(verdict: Record) -> float:
    return float(min(verdict["p_motorway"], 1 - verdict["p_motorway"]))


@kernel
def _close(terrain: Terrain, work: Record, window: Record, first: int) -> None:
    pen, used = work["pen"], work["out"]["used"]
    if not pen["open"]:
        return
    pen["open"] = False
    stretch = _current(work)
    doubt = pen["doubt"] / stretch["length_m"]
    stretch["p_motorway"] = 1 - doubt if is_motorway(terrain.edges, pen["edge"]) else doubt
    stretch["point_count"] += used["points"]
    before = used["points"]
    if pen["last_rival"] >= 0:
        _draw_rival(
            terrain, work, window, max(last_fix(window, pen["first_rival"] - 1), first), pen["last_rival"]
        )
    stretch["rival_point_count"] = used["points"] - before


@kernel
def _draw_rival(terrain: Terrain, work: Record, window: Record, first: int, last: int) -> None:
    """The best route to the runner-up at the fix `last`, from the fix `first` on."""
    verdicts, out = work["verdicts"], work["out"]
    mode = GPS_ONLY if verdicts[last]["overridden"] else WITH_CAMERA
    verdicts[last]["traced"] = verdicts[last]["chosen"][mode] if mode else verdicts[last]["rival"]
    index = last
    while last_fix(window, index - 1) >= first:
        arc = column_of(window, index)["arcs"][verdicts[index]["arcs"][mode, verdicts[index]["traced"]]]
        index = last_fix(window, index - 1)
        verdicts[index]["traced"] = arc["source"]
    from_m = -1.0
    while index >= 0:
        column, traced = column_of(window, index), verdicts[index]["traced"]
        reached = column["beam"]["hypotheses"][traced]
        if from_m >= 0:
            arc = column["arcs"][verdicts[index]["arcs"][mode, traced]]
            for k in range(
                unwind(work, column, arc["step"]) - 1 if arc["kind"] in (DRIVE, U_TURN) else -1, -1, -1
            ):
                edge = work["path"][k] + 0
                _draw_bends(terrain, out, edge, from_m, math.inf if k else reached["offset_m"] + 0.0)
                if k:
                    add_point(out, terrain.edges[edge]["end_lat"], terrain.edges[edge]["end_lon"])
                from_m = 0.0
        lat, lon = reached["lat"] + 0, reached["lon"] + 0
        if reached["edge"] != OFF_ROAD:
            lat, lon = position(terrain.edges, terrain.points, reached["edge"], reached["offset_m"])
        add_point(out, lat, lon)
        from_m, index = reached["offset_m"] + 0.0, next_fix(window, index + 1, last + 1)

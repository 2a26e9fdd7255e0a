"""Tells a window's route: a span for each trip in it, with its fixes and stretches."""

import math

from whichroad.messages.routes import Status
from whichroad.roads.graph import Records
from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.emit.gaps import is_fillable, remember_gap
from whichroad.stages.reconciler.emit.path import lay_path, point_of
from whichroad.stages.reconciler.emit.stretches import draw_stretches
from whichroad.stages.reconciler.hmm.lattice import build_column, extend
from whichroad.stages.reconciler.hmm.viterbi import GPS_ONLY, WITH_CAMERA, decode
from whichroad.stages.reconciler.hmm.window import column_of, is_anchor, last_fix, profile_at, starts_trip
from whichroad.stages.reconciler.model.records import NO_FIX, NO_STRETCH, OFF_ROAD, UNLISTED
from whichroad.stages.reconciler.terrain import Terrain, is_motorway, is_on_map

_CROSSING_DOUBT = 0.4  # between a fix on a motorway and one off it


@kernel
def emit_trips(terrain: Terrain, work: Record, window: Record, stop: int, kept: int, final: bool) -> int:
    """Tells the first `stop` samples to their end.

    The gaps up to sample `kept` are remembered. Returns the trip of that sample.
    """
    first, kept_trip = 0, 0
    while first < stop:
        last = first
        while last + 1 < stop and not starts_trip(window, first, last + 1):
            last += 1
        work_out(terrain, work, window, first, last, final)
        emit(terrain, work, window, first, last, kept, True, final)
        if first <= kept:
            kept_trip = window["cursor"]["trip"]
        window["cursor"]["under_way"], window["cursor"]["hypothesis"] = False, -1
        first = last + 1
    return kept_trip


@kernel
def work_out(terrain: Terrain, work: Record, window: Record, first: int, last: int, ends: bool) -> None:
    """Finds the best route through the samples `first` to `last` of one trip, and fills their verdicts."""
    extend(terrain, work, window, last + 1, True)
    final = last_fix(window, last)
    if ends and final >= first and column_of(window, final)["beam"]["profile"]["skipped"]:
        build_column(terrain, work, window, final, False)  # the route must reach the last fix
    decode(terrain.edges, work, window, first, last, ends)
    lay_path(terrain, work, window, first, last)
    number = 0
    for index in range(first, last + 1):
        verdict = work["verdicts"][index]
        place = verdict["place"]
        place["time_ms"], place["lat"], place["edge"] = window["samples"][index]["time_ms"], NO_FIX, OFF_ROAD
        verdict["overridden"] = False
        if not work["piece_count"]:
            verdict["along_m"] = 0.0
            verdict["piece"] = 0
            continue
        while number + 1 < work["piece_count"] and work["pieces"][number + 1]["along_m"] < verdict["along_m"]:
            number += 1
        verdict["piece"], place["edge"] = number, work["pieces"][number]["edge"]
        place["lat"], place["lon"] = point_of(terrain, work, number, verdict["along_m"])
        if window["samples"][index]["lat"] != NO_FIX:
            verdict["overridden"] = _is_overridden(work, verdict, column_of(window, index)["beam"])


@kernel
def _is_overridden(work: Record, verdict: Record, beam: Record) -> bool:
    if verdict["chosen"][GPS_ONLY] == verdict["chosen"][WITH_CAMERA]:
        return False
    road = beam["hypotheses"][verdict["chosen"][GPS_ONLY]]["edge"] >> 1
    for number in range(work["piece_count"]):  # noqa: SIM110 (a kernel has no generators)
        if work["pieces"][number]["edge"] >> 1 == road:
            return False
    return True


@kernel
def emit(
    terrain: Terrain, work: Record, window: Record, first: int, last: int, kept: int, whole: bool, final: bool
) -> None:
    """Tells what `work_out` found, and moves the cursor on. Sample `last` is left out unless `whole`."""
    vehicle, cursor, verdicts, used = work["vehicle"], window["cursor"], work["verdicts"], work["out"]["used"]
    if not cursor["under_way"] and not (first == 0 and is_anchor(window, 0)):
        joins_next = last > 0 and is_anchor(window, last) and (first == last or verdicts[last]["placed"])
        trip = vehicle["late_trips"][1] if joins_next else window["samples"][first]["time_ms"]
        if first <= kept:
            remember_gap(vehicle, cursor["place"], verdicts[first]["place"], cursor["trip"], trip)
        cursor["trip"], cursor["way"] = trip, NO_STRETCH
    for index in range(first + 1, min(last, kept) + 1):
        if is_fillable(window, index):
            remember_gap(
                vehicle,
                verdicts[index - 1]["place"],
                verdicts[index]["place"],
                cursor["trip"],
                cursor["trip"],
            )

    span = work["out"]["spans"][used["spans"]]
    span["start_ms"] = window["samples"][first]["time_ms"] + is_anchor(window, first)
    span["end_ms"] = window["samples"][last]["time_ms"] + (whole and not is_anchor(window, last))
    if span["start_ms"] < span["end_ms"]:
        fixes, stretches = used["fixes"], used["stretches"]
        _list_fixes(terrain, work, window, first, last + whole)
        draw_stretches(terrain, work, window, first, last, kept)
        vehicle["revision"] += 1
        span["vehicle"], span["trip"], span["revision"] = (
            work["vehicle_number"],
            cursor["trip"],
            vehicle["revision"],
        )
        span["received_ms"], span["model"], span["final"] = vehicle["received_ms"], vehicle["model"], final
        span["camera"] = profile_at(window, last)["camera"]
        span["fix_count"], span["stretch_count"] = used["fixes"] - fixes, used["stretches"] - stretches
        used["spans"] += 1
    piece = work["pieces"][verdicts[last]["piece"]]
    cursor["place"], cursor["under_way"] = verdicts[last]["place"], True
    cursor["offset_m"] = (
        piece["start_m"] + verdicts[last]["along_m"] - piece["along_m"] if work["piece_count"] else 0.0
    )


@kernel
def _list_fixes(terrain: Terrain, work: Record, window: Record, first: int, stop: int) -> None:
    used = work["out"]["used"]
    for index in range(first, stop):
        sample, verdict = window["samples"][index], work["verdicts"][index]
        if is_anchor(window, index) or sample["edge"] == UNLISTED:
            continue
        fix, place = work["out"]["fixes"][used["fixes"]], verdict["place"]
        used["fixes"] += 1
        fix["time_ms"], fix["lat"], fix["lon"] = sample["time_ms"], sample["lat"], sample["lon"]
        fix["provisional_edge"], fix["scene"] = sample["edge"], sample["scene"]
        fix["edge"], fix["road_lat"], fix["road_lon"] = place["edge"], place["lat"], place["lon"]
        if verdict["placed"]:
            chosen = column_of(window, index)["beam"]["hypotheses"][verdict["chosen"][WITH_CAMERA]]
            fix["edge"], fix["p_motorway"] = chosen["edge"], verdict["p_motorway"]
            fix["status"] = status_of(terrain.extent, sample, chosen["edge"])
        elif verdict["skipped"]:
            fix["status"] = status_of(terrain.extent, sample, fix["edge"])
            fix["p_motorway"] = verdict["p_motorway"]
            if fix["edge"] != OFF_ROAD and index < work["last_placed"]:
                fix["p_motorway"] = _p_between(terrain.edges, work, fix["edge"], index)
        else:
            fix["status"] = Status.NO_FIX.value if sample["lat"] == NO_FIX else Status.JUMP.value
            if not work["first_placed"] < index < work["last_placed"]:
                fix["edge"] = OFF_ROAD
            fix["p_motorway"] = _p_between(terrain.edges, work, fix["edge"], index)


@kernel
def _p_between(edges: Records, work: Record, edge: int, index: int) -> float:
    """For a sample that the route passes through: as doubtful as the more doubtful fix beside it."""
    if edge == OFF_ROAD:
        return math.nan
    doubt = 0.0
    for step in (-1, 1):
        k = index
        while not work["verdicts"][k]["placed"]:
            k += step
        p_motorway = work["verdicts"][k]["p_motorway"]
        doubt = max(doubt, min(1 - p_motorway if is_motorway(edges, edge) else p_motorway, _CROSSING_DOUBT))
    return 1 - doubt if is_motorway(edges, edge) else doubt


@kernel
def status_of(extent: Records, sample: Record, edge: int) -> int:
    if edge != OFF_ROAD:
        return Status.MATCHED.value
    return (
        Status.UNMATCHED.value if is_on_map(extent[0], sample["lat"], sample["lon"]) else Status.OFF_MAP.value
    )

"""The chosen route laid out as one line of pieces, and each sample's distance along it."""

import math

from whichroad.roads.graph import Records
from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.hmm.viterbi import WITH_CAMERA
from whichroad.stages.reconciler.hmm.window import column_of
from whichroad.stages.reconciler.model.records import NO_FIX, OFF_ROAD
from whichroad.stages.reconciler.terrain import Terrain, distance_m, position
from whichroad.stages.reconciler.workspace import DRIVE, HOLD, LEAP, MAX_PIECES, SKIP, STAND, U_TURN

_LEAST_STRIDE_M = 40.0  # off the roads, shorter moves are taken for noise
_STRIDE_SIGMAS = 4.0
_OVERLAP_M = 300.0


@kernel
def lay_path(terrain: Terrain, work: Record, window: Record, first: int, last: int) -> None:
    """Sets `along_m` of the samples `first` to `last`. A piece ends where the next starts."""
    work["piece_count"], work["first_placed"], work["last_placed"] = 0, last, first
    old = work["trial"]
    for index in range(first, last + 1):
        verdict = work["verdicts"][index]
        verdict["placed"] = verdict["skipped"] = False
        if window["samples"][index]["lat"] == NO_FIX:
            continue
        column, chosen = column_of(window, index), verdict["chosen"][WITH_CAMERA]
        new = column["beam"]["hypotheses"][chosen]
        if not work["piece_count"]:
            _set_out(terrain, work, window["cursor"], new)
        else:
            arc = column["arcs"][verdict["arcs"][WITH_CAMERA, chosen]]
            if arc["kind"] in (HOLD, SKIP):
                verdict["skipped"] = arc["kind"] == SKIP
                continue
            if arc["kind"] in (DRIVE, U_TURN) and arc["step"] >= 0:
                _drive(terrain.edges, work, column, arc, old, new)
            elif arc["kind"] != STAND:
                _cross(terrain, work, old, new, arc["kind"] == LEAP)
        piece = _last(work)
        ahead_m = new["offset_m"] - piece["start_m"] if piece["edge"] != OFF_ROAD else 0.0
        verdict["along_m"], verdict["placed"] = piece["along_m"] + ahead_m, True
        work["first_placed"], work["last_placed"] = min(work["first_placed"], index), index
        old = new
    if work["piece_count"]:
        _spread(work["verdicts"], window["samples"], first, last, _resume_m(work, window["cursor"]))


@kernel
def _last(work: Record) -> Record:
    return work["pieces"][work["piece_count"] - 1]


@kernel
def _add(work: Record, edge: int, start_m: float, after_m: float) -> Record:
    """Starts a piece `after_m` after the start of the last."""
    along_m = _last(work)["along_m"] + max(after_m, 0.0) if work["piece_count"] else 0.0
    work["piece_count"] = min(work["piece_count"] + 1, MAX_PIECES)
    piece = _last(work)
    piece["edge"], piece["start_m"], piece["along_m"] = edge, start_m, along_m
    return piece


@kernel
def _add_off_road(work: Record, lat: int, lon: int, after_m: float) -> None:
    piece = _add(work, OFF_ROAD, 0.0, after_m)
    piece["lat"], piece["lon"], piece["end_lat"], piece["end_lon"] = lat, lon, lat, lon


@kernel
def _set_out(terrain: Terrain, work: Record, cursor: Record, new: Record) -> None:
    edges, settled = terrain.edges, cursor["place"]["edge"]
    joined = cursor["hypothesis"] >= 0
    if new["edge"] == OFF_ROAD:
        if joined and settled == OFF_ROAD:
            _add_off_road(work, cursor["place"]["lat"], cursor["place"]["lon"], 0.0)
        else:
            _add_off_road(work, new["lat"], new["lon"], 0.0)
        return
    if joined and settled == new["edge"]:
        _add(work, settled, cursor["offset_m"], 0.0)
        return
    if joined and settled != OFF_ROAD:
        for turn in range(edges[settled]["first_turn"], edges[settled + 1]["first_turn"]):
            if terrain.turns[turn]["edge"] == new["edge"]:
                _add(work, settled, cursor["offset_m"], 0.0)
                _add(work, new["edge"], 0.0, edges[settled]["length_m"] - cursor["offset_m"])
                return
    _add(work, new["edge"], new["offset_m"], 0.0)


@kernel
def _resume_m(work: Record, cursor: Record) -> float:
    """Where the final route already reaches, if this one starts a little behind it."""
    if cursor["hypothesis"] >= 0 and cursor["place"]["edge"] != OFF_ROAD:
        for k in range(work["piece_count"]):
            piece = work["pieces"][k]
            if piece["along_m"] < _OVERLAP_M and piece["edge"] == cursor["place"]["edge"]:
                return float(piece["along_m"] + max(cursor["offset_m"] - piece["start_m"], 0.0))
    return 0.0


@kernel
def unwind(work: Record, column: Record, step: int) -> int:
    """Puts an arc's edges into `work.path`, last first, and counts them."""
    count = 0
    while step >= 0:
        work["path"][count] = column["steps"][step]["edge"]
        step, count = column["steps"][step]["before"], count + 1
    return count


@kernel
def _drive(edges: Records, work: Record, column: Record, arc: Record, old: Record, new: Record) -> None:
    count = unwind(work, column, arc["step"])
    if arc["kind"] == U_TURN:
        length_m, piece = edges[old["edge"]]["length_m"], _last(work)
        turn_m = max(old["offset_m"], piece["start_m"], length_m - new["offset_m"] if count == 1 else 0.0)
        _add(work, old["edge"] ^ 1, length_m - turn_m, turn_m - piece["start_m"])
    for k in range(count - 2, -1, -1):
        piece = _last(work)
        _add(work, work["path"][k], 0.0, edges[piece["edge"]]["length_m"] - piece["start_m"])


@kernel
def _cross(terrain: Terrain, work: Record, old: Record, new: Record, leaps: bool) -> None:
    """A straight line where the map has no road. A leap has no length, since nothing drove it."""
    piece = _last(work)
    if piece["edge"] != OFF_ROAD:
        offset_m = max(old["offset_m"], piece["start_m"])
        lat, lon = position(terrain.edges, terrain.points, piece["edge"], offset_m)
        _add_off_road(work, lat, lon, offset_m - piece["start_m"])
        piece = _last(work)
    lat, lon = new["lat"] + 0, new["lon"] + 0
    if new["edge"] != OFF_ROAD:
        lat, lon = position(terrain.edges, terrain.points, new["edge"], new["offset_m"])
    length_m = distance_m(piece["lat"], piece["lon"], lat, lon)
    if new["edge"] == OFF_ROAD and length_m < max(
        _LEAST_STRIDE_M, _STRIDE_SIGMAS * math.sqrt(new["variance"])
    ):
        return
    if leaps:
        length_m = 0.0
    else:
        piece["end_lat"], piece["end_lon"] = lat, lon
    if new["edge"] == OFF_ROAD:
        _add_off_road(work, lat, lon, length_m)
    else:
        _add(work, new["edge"], new["offset_m"], length_m)


@kernel
def _spread(verdicts: Record, samples: Record, first: int, last: int, start_m: float) -> None:
    """Makes the distances rise, and gives the samples between fixes theirs by time."""
    least_m = math.inf
    for index in range(last, first - 1, -1):
        if verdicts[index]["placed"]:
            verdicts[index]["ceiling_m"] = least_m = min(least_m, verdicts[index]["along_m"])
    most_m, before = -math.inf, -1
    for index in range(first, last + 1):
        verdict = verdicts[index]
        if not verdict["placed"]:
            verdict["along_m"] = verdicts[before]["along_m"] if before >= 0 else start_m
            continue
        most_m = max(most_m, verdict["along_m"])
        verdict["along_m"] = max((most_m + verdict["ceiling_m"]) / 2, start_m) if before >= 0 else start_m
        if before >= 0:
            rise_m = verdict["along_m"] - verdicts[before]["along_m"]
            took_ms = samples[index]["time_ms"] - samples[before]["time_ms"]
            for k in range(before + 1, index):
                verdicts[k]["along_m"] += (
                    rise_m * (samples[k]["time_ms"] - samples[before]["time_ms"]) / took_ms
                )
        before = index


@kernel
def point_of(terrain: Terrain, work: Record, number: int, along_m: float) -> tuple[int, int]:
    """The position at a distance along the path, which lies in piece `number`."""
    piece = work["pieces"][number]
    if piece["edge"] != OFF_ROAD:
        return position(
            terrain.edges, terrain.points, piece["edge"], piece["start_m"] + along_m - piece["along_m"]
        )
    length_m = (
        work["pieces"][number + 1]["along_m"] - piece["along_m"] if number + 1 < work["piece_count"] else 0.0
    )
    share = (along_m - piece["along_m"]) / length_m if length_m > 0 else 0.0
    lat = round(piece["lat"] + share * (piece["end_lat"] - piece["lat"]))
    return lat, round(piece["lon"] + share * (piece["end_lon"] - piece["lon"]))

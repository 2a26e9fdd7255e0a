"""The chosen transitions laid out as one line of pieces, and each sample's distance along it."""

import math

from whichroad.stages.reconciler.compiled import Rows, kernel
from whichroad.stages.reconciler.emit.records import GAP, MAX_PIECES, Cursor, Path, Piece, Spot
from whichroad.stages.reconciler.hmm.records import (
    HOLD,
    LEAP,
    NO_STEP,
    RESTART,
    STAND,
    U_TURN,
    Column,
    Transition,
    Window,
)
from whichroad.stages.reconciler.hmm.viterbi import NO_HYPOTHESIS, chosen_hypothesis, chosen_transition
from whichroad.stages.reconciler.hmm.window import column_of
from whichroad.stages.reconciler.model.receiver import MS_PER_S
from whichroad.stages.reconciler.model.records import OFF_ROAD, Hypothesis, Sample
from whichroad.stages.reconciler.terrain import Terrain, distance_m, position

_LEAST_STRIDE_M = 40.0  # off the roads, shorter moves are taken for noise
_STRIDE_SIGMAS = 4.0
_OVERLAP_M = 300.0  # how far behind the final route a path may start
_THAWED_PACE = 0.5  # a route driven with a frozen receiver is given at most its free-flow time over this


@kernel
def lay_path(terrain: Terrain, path: Path, window: Window, cursor: Cursor, last: int) -> None:
    """Fills `path` for the samples up to `last`, which have been decoded."""
    path.piece_count, path.first_placed, path.last_placed = 0, last + 1, -1
    for index in range(last + 1):
        spot = path.spots[index]
        spot.is_placed, spot.along_m, spot.piece = False, 0.0, 0
        if not window.samples[index].is_weighed:
            continue
        column = column_of(window, index)
        new = chosen_hypothesis(column)
        if not path.piece_count:
            _set_out(terrain, path, cursor, new)
        elif chosen_transition(column).kind == HOLD:
            continue
        else:
            _follow(terrain, path, window, index)
        piece = _last_piece(path)
        spot.along_m = piece.along_m + (new.offset_m - piece.start_m if piece.edge >= 0 else 0.0)
        spot.is_placed, path.first_placed, path.last_placed = True, min(path.first_placed, index), index
    if path.piece_count:
        _spread(path.spots, window.samples, last, _resume_m(path, cursor) if path.first_placed == 0 else 0.0)
        number = 0
        for index in range(last + 1):
            while (
                number + 1 < path.piece_count and path.pieces[number + 1].along_m < path.spots[index].along_m
            ):
                number += 1
            path.spots[index].piece = number


@kernel
def _follow(terrain: Terrain, path: Path, window: Window, index: int) -> None:
    """Adds the pieces of the chosen transition into sample `index`."""
    column = column_of(window, index)
    move, new = chosen_transition(column), chosen_hypothesis(column)
    old = chosen_hypothesis(column_of(window, path.last_placed))
    if move.kind == RESTART:
        for earlier in range(index):
            path.spots[earlier].is_placed = False
        path.piece_count, path.first_placed = 0, index
        _add_start(path, new)
    elif move.step != NO_STEP:
        _drive(terrain.edges, path, column, move, old, new)
        if move.is_thawed:
            _thaw(path, window, index, move.free_flow_s / _THAWED_PACE)
    elif move.kind != STAND:
        _cross(terrain, path, move, old, new)


@kernel
def _thaw(path: Path, window: Window, index: int, seconds: float) -> None:
    """Stops believing the fixes of a frozen receiver, for up to `seconds` before sample `index`."""
    for earlier in range(index - 1, path.first_placed, -1):
        if path.spots[earlier].is_placed:
            has_time = window.samples[index].time_ms - window.samples[earlier].time_ms >= MS_PER_S * seconds
            if has_time or chosen_transition(column_of(window, earlier)).kind != STAND:
                return
            path.spots[earlier].is_placed = False


@kernel
def _last_piece(path: Path) -> Piece:
    return path.pieces[path.piece_count - 1]


@kernel
def _add(path: Path, edge: int, start_m: float, after_m: float) -> None:
    """Starts a piece `after_m` after the start of the last."""
    along_m = _last_piece(path).along_m + max(after_m, 0.0) if path.piece_count else 0.0
    if path.piece_count == MAX_PIECES:
        path.lost_pieces += 1
    else:
        path.piece_count += 1
    piece = _last_piece(path)
    piece.edge, piece.start_m, piece.along_m = edge, start_m, along_m


@kernel
def _add_off_road(path: Path, lat: int, lon: int, after_m: float) -> None:
    _add(path, OFF_ROAD, 0.0, after_m)
    piece = _last_piece(path)
    piece.lat, piece.lon, piece.end_lat, piece.end_lon = lat, lon, lat, lon


@kernel
def _add_start(path: Path, new: Hypothesis) -> None:
    if new.edge == OFF_ROAD:
        _add_off_road(path, new.lat, new.lon, 0.0)
    else:
        _add(path, new.edge, new.offset_m, 0.0)


@kernel
def _set_out(terrain: Terrain, path: Path, cursor: Cursor, new: Hypothesis) -> None:
    """Starts where the final route ends, if the first hypothesis lies there or just after."""
    edges, settled = terrain.edges, cursor.edge
    if cursor.hypothesis != NO_HYPOTHESIS:
        if settled < 0 and new.edge == OFF_ROAD:
            _add_off_road(path, cursor.lat, cursor.lon, 0.0)
            return
        if settled == new.edge:
            _add(path, settled, cursor.offset_m, 0.0)
            return
        if settled >= 0:
            for turn in range(edges[settled]["first_turn"], edges[settled + 1]["first_turn"]):
                if terrain.turns[turn]["edge"] == new.edge:
                    _add(path, settled, cursor.offset_m, 0.0)
                    _add(path, new.edge, 0.0, edges[settled]["length_m"] - cursor.offset_m)
                    return
    _add_start(path, new)


@kernel
def _resume_m(path: Path, cursor: Cursor) -> float:
    """How far along the path the final route already reaches, if the path starts a little behind its end."""
    if cursor.hypothesis != NO_HYPOTHESIS and cursor.edge >= 0:
        for number in range(path.piece_count):
            piece = path.pieces[number]
            if piece.along_m < _OVERLAP_M and piece.edge == cursor.edge:
                return piece.along_m + max(cursor.offset_m - piece.start_m, 0.0)
    return 0.0


@kernel
def unwind(path: Path, column: Column, step: int) -> int:
    """Puts the edges of a transition into `path.route`, last first, and counts them."""
    count = 0
    while step != NO_STEP:
        path.route[count] = column.steps[step].edge
        step, count = column.steps[step].before, count + 1
    return count


@kernel
def _drive(
    edges: Rows, path: Path, column: Column, move: Transition, old: Hypothesis, new: Hypothesis
) -> None:
    count = unwind(path, column, move.step)
    if move.kind == U_TURN:
        length_m, piece = edges[old.edge]["length_m"], _last_piece(path)
        turn_m = max(old.offset_m, piece.start_m, length_m - new.offset_m if count == 1 else 0.0)
        _add(path, old.edge ^ 1, length_m - turn_m, turn_m - piece.start_m)
    for k in range(count - 2, -1, -1):
        piece = _last_piece(path)
        _add(path, path.route[k], 0.0, edges[piece.edge]["length_m"] - piece.start_m)


@kernel
def _cross(terrain: Terrain, path: Path, move: Transition, old: Hypothesis, new: Hypothesis) -> None:
    """A straight line where no route explains the move. A leap has no length, since nothing drove it."""
    piece = _last_piece(path)
    if piece.edge >= 0:
        offset_m = max(old.offset_m, piece.start_m)
        start = position(terrain.edges, terrain.points, piece.edge, offset_m)
        _add_off_road(path, start[0], start[1], offset_m - piece.start_m)
        piece = _last_piece(path)
    lat, lon = position_of(terrain, new)
    length_m = distance_m(piece.lat, piece.lon, lat, lon)
    if new.edge == OFF_ROAD and length_m < max(_LEAST_STRIDE_M, _STRIDE_SIGMAS * math.sqrt(new.variance)):
        return
    if move.kind == LEAP:
        length_m = 0.0
    else:
        piece.edge, piece.end_lat, piece.end_lon = GAP if move.is_gap else OFF_ROAD, lat, lon
    if new.edge == OFF_ROAD:
        _add_off_road(path, lat, lon, length_m)
    else:
        _add(path, new.edge, new.offset_m, length_m)


@kernel
def _spread(spots: list[Spot], samples: list[Sample], last: int, start_m: float) -> None:
    """Makes the distances rise from `start_m`, and gives the samples between fixes theirs by time.

    Where noise makes the placed fixes go back and forth, each gets the middle of the range that they cover.
    """
    least_m = math.inf
    for index in range(last, -1, -1):
        if spots[index].is_placed:
            spots[index].ceiling_m = least_m = min(least_m, spots[index].along_m)
    most_m, before = -math.inf, -1
    for index in range(last + 1):
        spot = spots[index]
        if not spot.is_placed:
            spot.along_m = spots[before].along_m if before >= 0 else start_m
            continue
        most_m = max(most_m, spot.along_m)
        spot.along_m = max((most_m + spot.ceiling_m) / 2, start_m) if before >= 0 else start_m
        if before >= 0:
            m_per_ms = (spot.along_m - spots[before].along_m) / (
                samples[index].time_ms - samples[before].time_ms
            )
            for k in range(before + 1, index):
                spots[k].along_m += m_per_ms * (samples[k].time_ms - samples[before].time_ms)
        before = index


@kernel
def next_placed(path: Path, index: int, last: int) -> int:
    """The first placed sample after `index` and up to `last`, or -1."""
    index += 1
    while index <= last and not path.spots[index].is_placed:
        index += 1
    return index if index <= last else -1


@kernel
def position_of(terrain: Terrain, hypothesis: Hypothesis) -> tuple[int, int]:
    if hypothesis.edge == OFF_ROAD:
        return int(hypothesis.lat), int(hypothesis.lon)
    return position(terrain.edges, terrain.points, hypothesis.edge, hypothesis.offset_m)


@kernel
def point_of(terrain: Terrain, path: Path, number: int, along_m: float) -> tuple[int, int]:
    """The position at a distance along the path, which lies in piece `number`."""
    piece = path.pieces[number]
    if piece.edge >= 0:
        return position(terrain.edges, terrain.points, piece.edge, piece.start_m + along_m - piece.along_m)
    length_m = path.pieces[number + 1].along_m - piece.along_m if number + 1 < path.piece_count else 0.0
    share = (along_m - piece.along_m) / length_m if length_m > 0 else 0.0
    east, north = piece.end_lon - piece.lon, piece.end_lat - piece.lat
    return round(piece.lat + share * north), round(piece.lon + share * east)

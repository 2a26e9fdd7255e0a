"""Cuts a decoded path into trips, and emits a span for each with its fixes and stretches."""

from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.emit.fixes import emit_fixes, note_remaining
from whichroad.stages.reconciler.emit.output import Output, Span
from whichroad.stages.reconciler.emit.path import next_placed, point_of
from whichroad.stages.reconciler.emit.records import NO_STRETCH, NO_TRIP, Cursor, Path
from whichroad.stages.reconciler.emit.stretches import LEAST_PART_M, emit_stretches
from whichroad.stages.reconciler.hmm.records import STAND, WITH_CAMERA, Window
from whichroad.stages.reconciler.hmm.viterbi import NO_HYPOTHESIS, chosen_hypothesis, chosen_transition
from whichroad.stages.reconciler.hmm.window import beam_at, column_of
from whichroad.stages.reconciler.model.receiver import MS_PER_S
from whichroad.stages.reconciler.model.transition import LONG_SILENCE_S, STOP_S, fits_one_drive
from whichroad.stages.reconciler.terrain import Terrain

_SAME_PLACE_M = 30.0  # GPS error can seem to move a waiting vehicle this far
_DRIVE_OFF_M = 60.0  # a parked vehicle that moves less is still on the same trip


@kernel
def emit_spans(
    terrain: Terrain,
    out: Output,
    path: Path,
    window: Window,
    cursor: Cursor,
    heading: Span,
    last: int,
    whole: bool,
) -> None:
    """Emits the path up to sample `last`, which is itself left out unless `whole`. Moves `cursor` there.

    Each span takes its vehicle's fields from `heading`, whose revision rises with each.
    """
    samples, first = window.samples, 0
    # After a long silence the trip begins where the vehicle drives off, whether or not a marker came.
    resumes_soon = last > 0 and samples[1].time_ms - samples[0].time_ms <= MS_PER_S * LONG_SILENCE_S
    if cursor.trip == NO_TRIP or (cursor.has_ended and resumes_soon):
        _begin_trip(cursor, samples[int(cursor.is_emitted)].time_ms)
    cursor.has_ended = False

    has_driven, behind = cursor.way != NO_STRETCH, path.first_placed
    ahead = next_placed(path, behind, last)
    while ahead >= 0:
        if _drives_off(path, window, cursor, behind, ahead) and (has_driven or _is_silence(window, behind)):
            _emit_span(terrain, out, path, window, cursor, heading, first, behind, True)
            _begin_trip(cursor, samples[behind + 1].time_ms)
            first = behind
        has_driven |= path.spots[ahead].along_m - path.spots[behind].along_m >= LEAST_PART_M
        behind, ahead = ahead, next_placed(path, ahead, last)
    _emit_span(terrain, out, path, window, cursor, heading, first, last, whole)

    cursor.hypothesis = NO_HYPOTHESIS
    if last >= path.first_placed:
        spot = path.spots[last]
        piece = path.pieces[spot.piece]
        cursor.edge, cursor.offset_m = piece.edge, piece.start_m + spot.along_m - piece.along_m
        cursor.lat, cursor.lon = point_of(terrain, path, spot.piece, spot.along_m)
        cursor.hypothesis = column_of(window, last).forward[WITH_CAMERA].chosen


@kernel
def _begin_trip(cursor: Cursor, time_ms: int) -> None:
    cursor.trip, cursor.way = time_ms, NO_STRETCH
    cursor.rest_ms, cursor.shuffled_m, cursor.has_stopped = max(cursor.rest_ms, time_ms), 0.0, False


@kernel
def _is_silence(window: Window, index: int) -> bool:
    return window.samples[index + 1].time_ms - window.samples[index].time_ms > MS_PER_S * LONG_SILENCE_S


@kernel
def _drives_off(path: Path, window: Window, cursor: Cursor, behind: int, ahead: int) -> bool:
    """Whether a leg is the first of a drive after a stop. Keeps the cursor's account of that stop."""
    column, time_ms = column_of(window, ahead), window.samples[ahead].time_ms
    from_m, seconds = path.spots[behind].along_m, (time_ms - window.samples[behind].time_ms) / MS_PER_S
    moved_m, move = path.spots[ahead].along_m - from_m, chosen_transition(column)
    cursor.shuffled_m += moved_m
    if cursor.shuffled_m > _SAME_PLACE_M and not cursor.has_stopped:
        cursor.rest_ms, cursor.shuffled_m = time_ms, 0.0
    has_waited = time_ms - cursor.rest_ms >= MS_PER_S * STOP_S and not cursor.has_stopped
    if (
        has_waited
        or chosen_hypothesis(column).still_s >= STOP_S
        or not fits_one_drive(seconds, move.free_flow_s)
    ):
        cursor.has_stopped, cursor.shuffled_m = True, moved_m
    if not cursor.has_stopped or move.kind == STAND or moved_m < LEAST_PART_M:
        return False
    if cursor.shuffled_m + path.spots[path.last_placed].along_m - path.spots[ahead].along_m < _DRIVE_OFF_M:
        return False
    cursor.has_stopped, cursor.rest_ms, cursor.shuffled_m = False, time_ms, 0.0
    return True


@kernel
def _emit_span(
    terrain: Terrain,
    out: Output,
    path: Path,
    window: Window,
    cursor: Cursor,
    heading: Span,
    first: int,
    last: int,
    whole: bool,
) -> None:
    start_ms = window.samples[first].time_ms + cursor.is_emitted
    end_ms = window.samples[last].time_ms + whole
    if start_ms < end_ms:
        fixes, stretches = out.used.fixes, out.used.stretches
        emit_fixes(terrain, out, path, window, first + cursor.is_emitted, last + whole)
        emit_stretches(terrain, out, path, window, cursor, first, last, start_ms)
        note_remaining(out, fixes, stretches)
        heading.revision += 1
        out.spans[out.used.spans] = heading
        span = out.spans[out.used.spans]
        span.trip, span.start_ms, span.end_ms = cursor.trip, start_ms, end_ms
        span.fix_count, span.stretch_count = out.used.fixes - fixes, out.used.stretches - stretches
        span.camera = beam_at(window, last).profile.camera.state
        out.used.spans += 1
    cursor.is_emitted = whole

"""When the window's samples become final.

Every choice here looks only at mature samples: those in time order that have left the reach of disorder. So
neither the size of the batches nor the order of arrival within that reach can change a final route.
"""

from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.emit.doubt import weigh_doubts
from whichroad.stages.reconciler.emit.path import lay_path
from whichroad.stages.reconciler.emit.records import Path
from whichroad.stages.reconciler.emit.spans import emit_spans
from whichroad.stages.reconciler.hmm.lattice import extend
from whichroad.stages.reconciler.hmm.records import MAX_COLUMNS, MAX_SAMPLES, Window
from whichroad.stages.reconciler.hmm.viterbi import NO_HYPOTHESIS, decode
from whichroad.stages.reconciler.hmm.window import (
    advance,
    beam_at,
    column_of,
    count_columns,
    forget_from,
    last_weighed,
)
from whichroad.stages.reconciler.model.receiver import MS_PER_S, is_coarse
from whichroad.stages.reconciler.model.records import NO_FIX
from whichroad.stages.reconciler.model.transition import LONG_SILENCE_S
from whichroad.stages.reconciler.stream.records import Workspace
from whichroad.stages.reconciler.terrain import Terrain

# A sample is mature once either has passed.
REORDER_MS = 60_000
REORDER_SAMPLES = 16

SETTLE_EVERY_MS = 120_000
LONGEST_WAIT_MS = 600_000

_BUSY_SAMPLES, _BUSY_SETTLE_MS = 64, 30_000  # a long window is tried more often, to keep the state small
_SPARE = REORDER_SAMPLES + 4  # samples and columns kept free for those that are not yet mature
_OVERDUE_MS = LONGEST_WAIT_MS - SETTLE_EVERY_MS
_LONG_SILENCE_MS = MS_PER_S * LONG_SILENCE_S
_LEAST_LOOKAHEAD_MS = 20_000
_SECURE_NATS = 6.0
_FORCED_RANGE = (1 / 6, 1 / 3)  # the part of the window in which a forced cut is chosen


@kernel
def build(terrain: Terrain, work: Workspace, stop: int, whole: bool) -> None:
    """Builds what is missing of the lattice up to `stop`: the `whole` of it, or enough for its last beam."""
    window = work.window
    extend(terrain, window, work.expansion, work.weights, window.built if whole else window.reached, stop, -1)


@kernel
def settle(terrain: Terrain, work: Workspace, are_all_mature: bool) -> None:
    """Examines each sample that has matured, and makes final what can be."""
    window, vehicle, samples = work.window, work.vehicle, work.window.samples
    while vehicle.examined < window.count and (are_all_mature or _is_mature(window, vehicle.examined)):
        index = int(vehicle.examined)
        vehicle.examined += 1
        if (
            index > vehicle.cursor.is_emitted
            and samples[index].time_ms - samples[index - 1].time_ms > _LONG_SILENCE_MS
        ):
            _close(terrain, work, index)
            continue
        if index >= window.reached:
            build(terrain, work, index + 1, False)
        is_full = index >= MAX_SAMPLES - _SPARE or count_columns(window, index) >= MAX_COLUMNS - _SPARE
        waited_ms = samples[index].time_ms - max(vehicle.tried_ms, samples[0].time_ms)
        if is_full or waited_ms >= (_BUSY_SETTLE_MS if index >= _BUSY_SAMPLES else SETTLE_EVERY_MS):
            vehicle.tried_ms = samples[index].time_ms
            _try_cut(terrain, work, index, is_full)


@kernel
def _is_mature(window: Window, index: int) -> bool:
    """Age counts from the last sample but one, so that one time far in the future matures nothing."""
    count, samples = window.count, window.samples
    if index >= count - 2:
        return False
    return (
        count - index > REORDER_SAMPLES + 1
        or samples[count - 2].time_ms - samples[index].time_ms > REORDER_MS
    )


@kernel
def _try_cut(terrain: Terrain, work: Workspace, last: int, is_full: bool) -> None:
    """Decodes up to sample `last`, and makes the route final as far as a sample that will not change."""
    window, vehicle = work.window, work.vehicle
    _find_path(terrain, work, last, False)
    cut = _choose_cut(work.path, window, last, is_full)
    if cut:
        _emit(terrain, work, cut, False, True)
        advance(window, cut)
        vehicle.examined -= cut
        if vehicle.published_ms > window.samples[0].time_ms:
            publish_tail(terrain, work, vehicle.published_ms)  # since the cut went through what was published


@kernel
def _choose_cut(path: Path, window: Window, last: int, is_full: bool) -> int:
    """The sample up to which the route becomes final, or 0 to wait.

    It is the last placed fix that later ones are unlikely to move. If there is none and the window is full
    or overdue, it is the surest fix of the window's early part.
    """
    samples, surest = window.samples, 0
    if path.last_placed < 0:
        return last
    end_ms = samples[path.last_placed].time_ms
    for index in range(path.last_placed - 1, 0, -1):
        if not path.spots[index].is_placed:
            continue
        column = column_of(window, index)
        may_thaw = 0 < MS_PER_S * column.beam.profile.repeated_s < _OVERDUE_MS
        has_lookahead = end_ms - samples[index].time_ms >= _LEAST_LOOKAHEAD_MS
        if column.margin >= _SECURE_NATS and has_lookahead and not may_thaw:
            return index
        is_surer = (
            surest > 0
            and index >= _FORCED_RANGE[0] * last
            and column.margin > column_of(window, surest).margin
        )
        if not surest or surest > _FORCED_RANGE[1] * last or is_surer:
            surest = index
    if not is_full and samples[last].time_ms - samples[0].time_ms < _OVERDUE_MS:
        return 0
    # The newest placed fix waits for another to bear it out. The samples after it, such as views in a tunnel,
    # wait long for a route to pass them.
    unplaced_ms = samples[last].time_ms - samples[min(path.last_placed + 1, last)].time_ms
    if surest or not (is_full or unplaced_ms > _LONG_SILENCE_MS):
        return surest
    return path.last_placed or last


@kernel
def close_route(terrain: Terrain, work: Workspace) -> None:
    """Makes every sample final, just as a long silence after them would."""
    settle(terrain, work, True)
    _close(terrain, work, work.window.count)


@kernel
def _close(terrain: Terrain, work: Workspace, stop: int) -> None:
    """Makes the first `stop` samples final. The last of them stays, for the route to go on from."""
    window, vehicle, cursor = work.window, work.vehicle, work.vehicle.cursor
    if stop <= cursor.is_emitted:
        return
    _reach_last_fix(terrain, work, stop)
    _find_path(terrain, work, stop - 1, True)
    _emit(terrain, work, stop - 1, True, True)
    advance(window, stop - 1)
    origin, anchor = window.origin, window.samples[0]
    if cursor.hypothesis != NO_HYPOTHESIS:
        origin.hypotheses[0] = origin.hypotheses[cursor.hypothesis]
        origin.hypotheses[0].cost = origin.hypotheses[0].gps_cost = 0.0
        origin.count, cursor.hypothesis = 1, 0
        anchor.lat, anchor.lon = cursor.lat, cursor.lon  # where another map would take the route up
        column_of(window, 0).beam = origin
    window.built = window.reached = 1
    vehicle.examined, vehicle.tried_ms = 1, max(vehicle.tried_ms, anchor.time_ms)


@kernel
def publish_tail(terrain: Terrain, work: Workspace, until_ms: int) -> None:
    """Emits the samples before a time as they stand, and changes nothing that a final route depends on."""
    window, vehicle, stop = work.window, work.vehicle, 0
    while stop < window.count and window.samples[stop].time_ms < until_ms:
        stop += 1
    if stop > vehicle.cursor.is_emitted:
        work.kept_cursor = vehicle.cursor
        forced = _reach_last_fix(terrain, work, stop)
        _find_path(terrain, work, stop - 1, False)
        _emit(terrain, work, stop - 1, True, False)
        forget_from(window, forced)
        vehicle.cursor, vehicle.published_ms = work.kept_cursor, window.samples[stop - 1].time_ms + 1


@kernel
def _reach_last_fix(terrain: Terrain, work: Workspace, stop: int) -> int:
    """Weighs the last fix before `stop`, if it was passed over. Returns its index if so, or else `stop`."""
    window, fix = work.window, stop - 1
    build(terrain, work, stop, True)
    weighed = last_weighed(window, fix)
    while fix > weighed and window.samples[fix].lat == NO_FIX:
        fix -= 1
    if fix == weighed or is_coarse(window.samples[fix], beam_at(window, fix).profile.fix):
        return stop
    forget_from(window, fix)
    extend(terrain, window, work.expansion, work.weights, fix, stop, fix)
    return fix


@kernel
def _find_path(terrain: Terrain, work: Workspace, last: int, ends: bool) -> None:
    cursor = work.vehicle.cursor
    build(terrain, work, last + 1, True)
    decode(terrain.edges, work.window, work.weights, last, cursor.hypothesis, ends)
    lay_path(terrain, work.path, work.window, cursor, last)


@kernel
def _emit(terrain: Terrain, work: Workspace, last: int, whole: bool, final: bool) -> None:
    vehicle, heading = work.vehicle, work.heading
    heading.revision, heading.received_ms = vehicle.revision, vehicle.received_ms
    heading.model, heading.final = vehicle.model, final
    weigh_doubts(terrain, work.path, work.window, work.weights, last)
    emit_spans(terrain, work.out, work.path, work.window, vehicle.cursor, heading, last, whole)
    vehicle.revision = heading.revision

"""The reconciler as the live services run it: it can also match a vehicle's past again, and orders erasures.

The archive replays stored observations in pieces. They go through the same matcher, but on a second state
that starts empty, so live fixes are answered as usual meanwhile. The spans that this gives replace the old
ones. A replay that reaches the present hands its state over, as if all had come in order.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256

import msgspec
import numpy as np

from whichroad.messages import wire
from whichroad.messages.clocks import LONGEST_STEP_MS
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.repairs import PRESENT_MS, Job, Piece, Progress, as_rows, messages_in
from whichroad.messages.routes import Answers, Routes, Spans, Status
from whichroad.messages.stage import Stage, State, Step
from whichroad.messages.times import HOUR_MS

_KEY_START = "\t"  # which no vehicle's name has
_MAX_HELD_ROWS = 256
_REVISIONS_PER_MS = 2000  # to start above the matcher, which counts up from the clock in microseconds
_MENDED_MS = LONGEST_STEP_MS + HOUR_MS  # an old route may reach so far past fixes whose clock was mended
_NOTHING = Routes()

Matcher = Stage[Observations, Routes]


class _Replay(msgspec.Struct, array_like=True):
    """A job under way.

    The archive lags, so a piece may lack the newest live rows. If the job is to reach the present, those are
    `held` and added to their piece. The `ticket` marks when holding began: a piece that quotes it was read
    after the archive had stored every earlier row.
    """

    next_ms: int  # all observations before this have been matched
    published_ms: int  # and spans up to this have been published
    ticket: int = 0  # 0 while nothing is held
    held: list[bytes] = []
    matcher_state: bytes = b""
    last_ms: int = 0  # the time of the last observation
    received_ms: int = 0  # and when it came
    trip: int = 0


class _Note(msgspec.Struct, array_like=True):
    """What is kept of a vehicle that was repaired, erased or loaded. New fields go last, with a default."""

    erased_ms: int = -1
    revision: int = 0  # of its last span; 0 leaves the numbering to the matcher
    job: Job = Job(0, 0, 0, 0)
    replay: _Replay | None = None
    input_ended_ms: int = 0  # where an end of input closed the route, until the vehicle's next sample

    def replay_to_present(self) -> _Replay | None:
        return self.replay if self.job.until_ms == PRESENT_MS else None


_BLANK = _Note()


@lru_cache(2**17)
def _key(vehicle: str) -> str:
    """A digest, since the note outlives an erasure."""
    return _KEY_START + sha256(vehicle.encode()).hexdigest()[:32]


class _Notes(dict[str, _Note]):
    def __init__(self, state: State) -> None:
        self._state = state

    def load(self, vehicles: set[str]) -> None:
        for vehicle in vehicles - self.keys():
            if stored := self._state.get(_key(vehicle)):
                try:
                    self[vehicle] = msgspec.msgpack.decode(stored, type=_Note)
                except (msgspec.DecodeError, ValueError):  # damaged; the archive starts its job over
                    self[vehicle] = _Note()

    def changes(self) -> dict[str, bytes | None]:
        encoded = {
            _key(vehicle): None if note == _BLANK else msgspec.msgpack.encode(note)
            for vehicle, note in self.items()
        }
        return {key: value for key, value in encoded.items() if value != self._state.get(key)}


class Repairing:
    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher

    def __call__(self, batch: Observations, state: State, /) -> Step[Routes]:
        notes, vehicles = _Notes(state), set(batch.vehicle.tolist())
        notes.load(vehicles)
        batch = _without_erased(batch, notes)
        is_piece = batch.kind == Kind.REPAIR
        live = self._match_live(batch[~is_piece] if is_piece.any() else batch, vehicles, state, notes)
        outputs, changes = [live.output] if len(live.output) else [], dict(live.state)
        for vehicle, sent_ms, piece in messages_in(batch[is_piece], Piece):
            note = notes.setdefault(vehicle, _Note())
            outputs += self._take(vehicle, note, piece, sent_ms, changes)
            if piece.wants_progress:
                replay = note.replay
                progress = Progress(1, note.job, *((replay.ticket, replay.next_ms) if replay else (0, None)))
                outputs.append(Routes(as_rows(vehicle, sent_ms, [progress]), Answers.of(1)))
        routes = _renumbered(Routes.concat(outputs or [_NOTHING]), notes)
        # Rows may be repeated only beside the note that they met, so a new note takes the state with it.
        noted = notes.changes()
        changes = {it: state[it] for it in notes if _key(it) in noted and it in state} | changes
        told = {*routes.spans.vehicle.tolist(), *batch.vehicle[batch.kind != Kind.SAMPLE].tolist()}
        told.update(it for it, note in notes.items() if note.replay or _key(it) in noted)
        repeatable = frozenset() if live.rejects else vehicles - told
        return Step(routes, changes | noted, live.rejects, repeatable)

    def _match_live(
        self, rows: Observations, vehicles: set[str], state: State, notes: _Notes
    ) -> Step[Routes]:
        if not len(rows):
            return Step(_NOTHING)
        known = state.keys() if (rows.kind == Kind.TICK).any() else vehicles & state.keys()
        step = self._matcher(rows, {key: state[key] for key in known if not key.startswith(_KEY_START)})
        notes.load(set(step.output.spans.vehicle.tolist()))
        return replace(step, output=_past_ends_of_input(_beside_replays(step.output, notes), notes))

    def _take(
        self, vehicle: str, note: _Note, piece: Piece, sent_ms: int, changes: dict[str, bytes | None]
    ) -> list[Routes]:
        job = piece.job
        if job.id > note.job.id:
            note.job, note.replay = job, _Replay(job.run_in_ms, job.from_ms)
            note.revision = max(note.revision, _REVISIONS_PER_MS * job.id)
        if job != note.job or not (replay := note.replay):
            return []
        replay.ticket = replay.ticket or sent_ms
        if (piece.ticket, piece.start_ms) != (replay.ticket, replay.next_ms):
            return []

        rows = wire.OBSERVATIONS.decode(piece.records + replay.held)[0].in_time_order()
        if replay.held:
            replay.held = wire.OBSERVATIONS.encode(rows[rows.time_ms >= piece.end_ms])[1]
            rows = rows[rows.time_ms < piece.end_ms]
        replay.next_ms, is_last = piece.end_ms, piece.end_ms == PRESENT_MS
        if len(rows):
            replay.last_ms, replay.received_ms = int(rows.time_ms[-1]), int(rows.received_ms[-1])
        outputs = [self._match(vehicle, rows, job, replay)]
        if is_last:
            outputs.append(self._match(vehicle, _closing_row(vehicle, job, replay), job, replay))
            outputs.append(_clearing_the_rest(vehicle, job, replay))
            if job.until_ms == PRESENT_MS and replay.matcher_state:
                changes[vehicle] = replay.matcher_state
        if is_last or replay.published_ms >= job.until_ms:
            note.replay = None
        return outputs

    def _match(self, vehicle: str, rows: Observations, job: Job, replay: _Replay) -> Routes:
        """The spans of the job's range. They leave no time uncovered, so that no old stretch stays."""
        step = self._matcher(rows, {vehicle: replay.matcher_state} if replay.matcher_state else {})
        replay.matcher_state = step.state.get(vehicle, replay.matcher_state) or b""
        found = step.output
        routes = replace(
            found, observations=_NOTHING.observations, answers=_NOTHING.answers, set_aside=_NOTHING.set_aside
        )
        if (found.spans.start_ms < job.from_ms).any() or (found.spans.end_ms > job.until_ms).any():
            routes = routes.within(job.from_ms, job.until_ms)
        if len(spans := routes.spans):
            since_ms = replay.published_ms or max(spans.start_ms[0] - _MENDED_MS, 0)
            published_ms = np.append(since_ms, spans.end_ms)
            routes = replace(
                routes, spans=spans.with_columns(start_ms=np.minimum(spans.start_ms, published_ms[:-1]))
            )
            replay.published_ms, replay.trip = int(published_ms[-1]), int(spans.trip[-1])
        if (found.spans.end_ms[found.spans.final] >= job.until_ms).any():
            return Routes.concat([routes, _clearing_the_rest(vehicle, job, replay)])
        return routes


def _closing_row(vehicle: str, job: Job, replay: _Replay) -> Observations:
    """Makes the matcher publish what it holds back: provisionally, if the vehicle may still be driving."""
    if job.until_ms == PRESENT_MS:
        return Observations.of(1, kind=Kind.TICK, received_ms=replay.received_ms + HOUR_MS)
    return Observations.of(
        1, vehicle=[vehicle], kind=Kind.END, time_ms=replay.last_ms, received_ms=replay.received_ms
    )


def _clearing_the_rest(vehicle: str, job: Job, replay: _Replay) -> Routes:
    """An empty span from the last one to the end of the job."""
    start_ms, end_ms = replay.published_ms, job.until_ms
    if end_ms == PRESENT_MS:
        end_ms = replay.last_ms + _MENDED_MS
    if not 0 < start_ms < end_ms:
        return _NOTHING
    replay.published_ms = end_ms
    stamps = {"trip": replay.trip or job.from_ms, "received_ms": replay.received_ms}
    return Routes(spans=Spans.of(1, vehicle=[vehicle], start_ms=start_ms, end_ms=end_ms, **stamps))


def _without_erased(batch: Observations, notes: _Notes) -> Observations:
    """An erasure overtakes rows that wait in the camera stages, and then comes again behind them."""
    erasures = np.flatnonzero(batch.kind == Kind.ERASE).tolist()
    fresh = np.zeros(len(batch), bool)
    for row in erasures:
        vehicle, erased_ms = batch.vehicle[row], int(batch.received_ms[row])
        if erased_ms > notes.get(vehicle, _Note()).erased_ms:
            notes[vehicle], fresh[row] = _Note(erased_ms), True
    if not (erased := {vehicle: note.erased_ms for vehicle, note in notes.items() if note.erased_ms >= 0}):
        return batch
    return batch[fresh | (batch.received_ms > [erased.get(vehicle, -1) for vehicle in batch.vehicle])]


def _beside_replays(routes: Routes, notes: Mapping[str, _Note]) -> Routes:
    """The live output. A late fix is not set aside, since a repair will put it into a span."""
    if (late := routes.set_aside.status == Status.TOO_LATE).any():
        routes = replace(routes, set_aside=routes.set_aside[~late])
    replays = {vehicle: replay for vehicle, note in notes.items() if (replay := note.replay_to_present())}
    if not replays:
        return routes
    seen, status = routes.observations_as_routed(), routes.answers.status.copy()
    for vehicle, replay in replays.items():
        taken = (seen.vehicle == np.array(vehicle, object)) & (seen.kind <= Kind.END)
        taken &= status != Status.TOO_LATE
        passed = taken & (seen.time_ms < replay.next_ms) & (status < Status.DUPLICATE)
        status[passed] = Status.TOO_LATE  # the state that is about to take over has missed them
        if replay.ticket:
            replay.held += wire.OBSERVATIONS.encode(seen[taken & (seen.time_ms >= replay.next_ms)])[1]
        if len(replay.held) > _MAX_HELD_ROWS:  # they will be in the archive by the next ticket
            replay.ticket, replay.held = 0, []
    published_ms = np.array(
        [replays[it].published_ms if it in replays else 0 for it in routes.spans.vehicle], np.int64
    )
    return replace(
        routes.within(published_ms, PRESENT_MS), answers=routes.answers.with_columns(status=status)
    )


def _past_ends_of_input(routes: Routes, notes: _Notes) -> Routes:
    """A sample that carries a drive on after an end of input counts as late, so a repair joins the parts."""
    seen, status = routes.observations, routes.answers.status.copy()
    ends_input = seen.ends_input()
    ended = {*seen.vehicle[ends_input], *(vehicle for vehicle, note in notes.items() if note.input_ended_ms)}
    if not ended:
        return routes
    time_ms = routes.observations_as_routed().time_ms.tolist()
    for row in np.flatnonzero((seen.kind <= Kind.END) & (status < Status.DUPLICATE)).tolist():
        if (vehicle := seen.vehicle[row]) not in ended:
            continue
        note = notes.setdefault(vehicle, _Note())
        if ends_input[row]:
            note.input_ended_ms = time_ms[row]
        elif note.input_ended_ms and seen.kind[row] == Kind.SAMPLE:
            if time_ms[row] - note.input_ended_ms <= HOUR_MS:  # a longer silence closes a route anyway
                status[row] = Status.TOO_LATE
            note.input_ended_ms = 0
    return replace(routes, answers=routes.answers.with_columns(status=status))


def _renumbered(routes: Routes, notes: Mapping[str, _Note]) -> Routes:
    """Two states count a repaired vehicle's spans, so its revisions come from here."""
    if not notes:
        return routes
    revision = routes.spans.revision.copy()
    for row, vehicle in enumerate(routes.spans.vehicle.tolist()):
        if (note := notes.get(vehicle)) and note.revision:
            revision[row] = note.revision = note.revision + 1
    return replace(routes, spans=routes.spans.with_columns(revision=revision))

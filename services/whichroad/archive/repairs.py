"""The archive's side of a repair: marks become jobs, and a job becomes rounds of stored observations.

All that a repair needs is in the database, so it survives any crash, and any replica may send the next round.
"""

import logging
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from threading import Event
from typing import Any

import numpy as np
from sqlalchemy import BigInteger, Connection, Row, case, delete, func, insert, literal, select, true, update

from whichroad.archive import clock_faults, history, marks, refusals, schema
from whichroad.archive.bulk import delete_keys
from whichroad.archive.database import Database
from whichroad.archive.selection import Selection
from whichroad.errors import Unavailable
from whichroad.messages import wire
from whichroad.messages.effort import cuts, effort
from whichroad.messages.observations import Observations
from whichroad.messages.refusals import Refusal
from whichroad.messages.repairs import PRESENT_MS, Job, Piece, Progress, as_rows, messages_in
from whichroad.messages.times import DAY_MS, HOUR_MS
from whichroad.runtime import clock, metrics

# What the matcher has learned of a receiver and a camera fades over 30 to 60 fixes, and a day's silence
# resets it. So after this many fixes of driving, or such a silence, a replay's start no longer matters.
MEMORY_FIXES = 1500

# A backlog comes in many requests, and is repaired in one go when they stop. They are further apart while
# other backlogs are coming in too.
QUIET_MS, QUIET_AMONG_OTHERS_MS = 2000, 30_000
LONGEST_WAIT_MS = 300_000
# A vehicle that is late all the time must not keep the matcher busy: it rests in proportion to its last job.
_REST_MS_PER_ROW = 0.2
_LONGEST_REST_MS = 60_000

# A round is answered only after the live traffic ahead of it, and so repairs slow down when that is heavy.
ROUND_ROWS = 4096
_LEAST_ROWS = 64  # what even an empty round counts as
_ANSWER_WITHIN_MS = 20_000
_MAX_JOBS = 256
_POLL_S = 0.05  # for answers
_LOOK_EVERY_MS = 400  # for marks

_marks, _jobs = schema.marks, schema.repairs
_DELETE_MARKS = delete_keys(_marks)
# An idle archive asks these all the time, and building a statement costs more than running it.
_asked, _made_ms = func.count().filter(_marks.c.asked), func.min(_marks.c.made_ms)
_MARKED = (
    select(_marks.c.vehicle, _made_ms, func.max(_marks.c.changed_ms), _asked)
    .group_by(_marks.c.vehicle)
    .order_by(_asked, _made_ms)
)
_JOBS_IN_TURN = select(_jobs).order_by(_jobs.c.sent_ms)

log = logging.getLogger(__name__)


def note_progress(connection: Connection, seen: Observations) -> None:
    """Call it in the transaction that stores the spans and observations before these rows."""
    for vehicle, sent_ms, progress in messages_in(seen, Progress):
        its_job = _jobs.c.vehicle == vehicle.encode()
        # If a replica with a faster clock made the last job, this one needs a greater id to be heard.
        connection.execute(
            update(_jobs).where(its_job, _jobs.c.id < progress.job.id).values(id=progress.job.id + 1)
        )
        its_job &= _jobs.c.id == progress.job.id
        if progress.next_ms is None:
            connection.execute(delete(_jobs).where(its_job))
        else:
            rows_out = case((_jobs.c.sent_ms == sent_ms, 0), else_=_jobs.c.rows_out)
            values = {"ticket": progress.ticket, "next_ms": progress.next_ms, "rows_out": rows_out}
            connection.execute(update(_jobs).where(its_job).values(values))


def ask_for(database: Database, selection: Selection, now_ms: int) -> set[str]:
    """Mark the selected trips, and return their vehicles."""
    trips = schema.trips.c
    driven = select(trips.vehicle, func.min(trips.trip), func.max(trips.trip)).group_by(trips.vehicle)
    driven = driven.where(*selection.of_vehicle(schema.trips), *selection.driven_trips(), trips.fix_count > 0)
    with database.writing() as connection:
        ranges = [
            (vehicle.decode(), first_ms, last_ms) for vehicle, first_ms, last_ms in connection.execute(driven)
        ]
        marks.add(connection, ranges, now_ms, asked=True)
    return {vehicle for vehicle, _, _ in ranges}


def waiting(database: Database, asked_only: bool = False) -> dict[str, int]:
    """The vehicles whose routes are out of date, each with the time that its repair has reached, or -1."""
    marked = select(_marks.c.vehicle, literal(-1, BigInteger)).where(_marks.c.asked if asked_only else true())
    with database.reading() as connection:
        rows = connection.execute(marked.union(select(_jobs.c.vehicle, _jobs.c.next_ms))).all()
    return {vehicle.decode(): reached_ms for vehicle, reached_ms in sorted(rows)}


@dataclass
class _Rest:
    rows: int = 0
    from_ms: int = 0

    def is_over(self, now_ms: int) -> bool:
        return now_ms >= self.from_ms + min(_REST_MS_PER_ROW * self.rows, _LONGEST_REST_MS)


class Repairer:
    """`send` puts rows on `scenes`. `with_scenes` classifies descriptors with the current model."""

    def __init__(
        self,
        database: Database,
        send: Callable[[Observations], object],
        with_scenes: Callable[[Observations], Observations] = lambda rows: rows,
    ) -> None:
        self._database, self._send, self._with_scenes = database, send, with_scenes
        self._rests: dict[bytes, _Rest] = {}
        self._started_ms = self._looked_ms = 0

    def run(self, stop: Event) -> None:
        trouble, is_busy = "", False
        while not stop.wait(2 if trouble else _POLL_S if is_busy else _LOOK_EVERY_MS / 1000):
            try:
                is_busy, trouble = self.turn(clock.now_ms()), ""
            except (Unavailable, ConnectionError) as error:
                if str(error) != trouble:
                    log.warning("Repairs wait: %s", error)
                trouble = str(error)

    def turn(self, now_ms: int) -> bool:
        """Start the jobs that are due, and send the rounds that have room. False if there is no job."""
        self._started_ms = self._started_ms or now_ms
        if abs(now_ms - self._looked_ms) >= _LOOK_EVERY_MS:
            self._looked_ms = now_ms
            for vehicle in self._due(now_ms):
                with self._database.reading() as connection:
                    late = clock_faults.late_ranges(connection, vehicle)
                    faults = clock_faults.look_for(connection, late, history.between)
                with self._database.writing() as connection:
                    _start_job(connection, vehicle, now_ms, faults)
        with self._database.reading() as connection:
            jobs = connection.execute(_JOBS_IN_TURN).all()
        lost_before_ms = max(now_ms - _ANSWER_WITHIN_MS, self._started_ms)
        ready = [job for job in jobs if not job.rows_out or job.sent_ms < lost_before_ms]
        room = ROUND_ROWS - sum(job.rows_out for job in jobs) + sum(job.rows_out for job in ready)
        for job in ready:
            if room >= ROUND_ROWS // 4:
                room -= self._send_round(job, room, now_ms)
        return bool(jobs)

    def _due(self, now_ms: int) -> list[bytes]:
        """Late data goes before a rematch, which may be of the whole fleet."""
        with self._database.reading() as connection:
            marked = connection.execute(_MARKED).all()
            busy = set(connection.scalars(select(_jobs.c.vehicle)))
        metrics.VEHICLES_TO_REPAIR.set(len(busy | {row.vehicle for row in marked}))
        self._rests = {
            name: rest for name, rest in self._rests.items() if name in busy or not rest.is_over(now_ms)
        }
        is_calm = all(now_ms >= latest_ms + QUIET_MS for _, _, latest_ms, _ in marked)
        quiet_ms, due = QUIET_MS if is_calm else QUIET_AMONG_OTHERS_MS, []
        for vehicle, first_ms, latest_ms, is_asked in marked:
            has_waited = now_ms >= min(latest_ms + quiet_ms, first_ms + LONGEST_WAIT_MS)
            if vehicle not in busy and (is_asked or (has_waited and vehicle not in self._rests)):
                due.append(vehicle)
        return due[: max(_MAX_JOBS - len(busy), 0)]

    def _send_round(self, job: Row[*tuple[Any, ...]], size: int, now_ms: int) -> int:
        """With no ticket yet, or no answer to the last round, it only asks where to go on."""
        page, ticket = None, 0 if job.rows_out else job.ticket
        rows, end_ms = Observations.of(), job.next_ms
        if ticket:
            horizon_ms = now_ms + DAY_MS  # the matcher believes no later time
            with self._database.reading() as connection:
                page = history.page(connection, job.vehicle, job.next_ms, horizon_ms, size)
            rows, end_ms = page.rows, PRESENT_MS if page.end_ms == horizon_ms else page.end_ms
        cost = max(len(rows), _LEAST_ROWS)
        unchanged = _jobs.c.vehicle == job.vehicle, _jobs.c.id == job.id, _jobs.c.sent_ms == job.sent_ms
        sent_ms = max(now_ms, job.sent_ms + 1)
        claim = update(_jobs).where(*unchanged).values(sent_ms=sent_ms, rows_out=cost)
        with self._database.writing() as connection:
            if not connection.execute(claim).rowcount:
                return 0  # another replica was quicker, or the vehicle was erased
            if page and len(page.rivals):
                refusals.count_rivals(connection, page.rivals, page.are_used)
        order = Job(job.id, job.run_in_ms, job.from_ms, job.until_ms)
        pieces = _pieces(order, ticket, self._with_scenes(rows), job.next_ms, end_ms)
        self._send(as_rows(job.vehicle.decode(), sent_ms, pieces))
        metrics.REPLAYED.inc(len(rows))
        rest = self._rests.setdefault(job.vehicle, _Rest())
        rest.rows, rest.from_ms = rest.rows + len(rows), now_ms
        return cost


def _pieces(job: Job, ticket: int, rows: Observations, start_ms: int, end_ms: int) -> list[Piece]:
    records = wire.OBSERVATIONS.encode(rows)[1]
    cuts_ms = sorted(set(rows.time_ms[cuts(effort(rows))].tolist()) - {start_ms})
    edges = zip(
        [start_ms, *cuts_ms, end_ms], [0, *np.searchsorted(rows.time_ms, cuts_ms), len(rows)], strict=True
    )
    return [
        Piece(1, job, ticket, first_ms, last_ms, records[first:last], last_ms == end_ms)
        for (first_ms, first), (last_ms, last) in pairwise(edges)
    ]


def _start_job(connection: Connection, vehicle: bytes, now_ms: int, faults: list[Refusal]) -> None:
    """Of the vehicle's earliest mark, and all that it reaches. A job's range runs from trip to trip."""
    if connection.scalar(select(schema.vehicles.c.vehicle).filter_by(vehicle=vehicle).with_for_update()):
        clock_faults.note(connection, faults, now_ms)  # unless it has just been erased
    marked = connection.execute(
        select(_marks).filter_by(vehicle=vehicle).order_by(_marks.c.first_ms).with_for_update()
    ).all()
    if not marked or connection.scalar(select(_jobs.c.id).filter_by(vehicle=vehicle)):
        return
    driven = select(schema.trips).filter_by(vehicle=vehicle).where(schema.trips.c.fix_count > 0)
    trips = connection.execute(driven.order_by(schema.trips.c.trip)).all()
    starts_ms = [trip.trip for trip in trips]

    def first_trip(mark: Any) -> int:
        """Late fixes near the start of a trip can change the one before it. -1 if there is none."""
        return bisect_right(starts_ms, mark.first_ms - (0 if mark.asked else HOUR_MS)) - 1

    first, until = first_trip(marked[0]), 0
    taken: list[tuple[Any, ...]] = []
    for mark in marked:
        if taken and first_trip(mark) > until:
            break
        after = bisect_right(starts_ms, mark.last_ms)
        if not mark.asked:
            after += _to_forget(trips[after:])
            after += after == len(trips) - 1  # the last trip may be under way
        first, until = min(first, first_trip(mark)), max(until, after)
        taken.append(tuple(mark[:3]))
    _DELETE_MARKS.execute(connection, taken)
    run_in = first - _to_forget(trips[:first][::-1]) if first > 0 else 0
    cuts_ms = [*(min(trip.trip, trip.start_ms) for trip in trips), PRESENT_MS]  # each with the way to it
    run_in_ms = cuts_ms[run_in] if run_in > 0 else 0
    bounds = {"from_ms": cuts_ms[first] if first >= 0 else 0, "until_ms": cuts_ms[until]}
    connection.execute(
        insert(_jobs).values(vehicle=vehicle, id=now_ms, run_in_ms=run_in_ms, next_ms=run_in_ms, **bounds)
    )


def _to_forget(trips: Sequence[Any]) -> int:
    """How many of these trips, nearest first, it takes for one end of them not to affect the other."""
    fixes = 0
    for count, (trip, further) in enumerate(pairwise(trips), 1):
        fixes += trip.moving_fixes
        if fixes >= MEMORY_FIXES:
            return count
        if max(further.trip - trip.end_ms, trip.trip - further.end_ms) > DAY_MS:
            return count + 1  # the place where the silence began still counts
    return len(trips)

"""The archive as its writers see it: routes in, old rows out, and erasure."""

import logging
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import numpy as np
from sqlalchemy import Connection, delete, exists, select

from whichroad.archive import (
    clock_faults,
    erasure,
    history,
    marks,
    observations,
    positions,
    refusals,
    repairs,
    revisions,
    schema,
)
from whichroad.archive.answers import Answers, lock
from whichroad.archive.bulk import Range
from whichroad.archive.database import Database
from whichroad.archive.rulebook import Rulebook
from whichroad.errors import Unavailable
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.routes import Routes, Spans, Status
from whichroad.messages.stage import State, Step
from whichroad.messages.table import Column
from whichroad.messages.times import DAY_MS
from whichroad.runtime import clock

EXPIRY_INTERVAL_S = 600
_TRIPS_PER_EXPIRY = 50  # in one transaction, so that writers never wait long

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Retention:
    """Counted from when the data was received, so that an old track sent today is kept as long as any."""

    trip_days: int = 400
    descriptor_days: int = 30  # the rest of an observation is kept as long as a trip


class Archive:
    """`location` is a PostgreSQL URL or the path of an SQLite file. Safe to share between threads.

    If it `announces`, changes of events are kept in the outbox, from which the caller must send them.
    """

    def __init__(
        self, location: str | Path, retention: Retention = Retention(), announces: bool = False
    ) -> None:
        self.database = Database(location)
        self.retention = retention
        self.rulebook = Rulebook(self.database)
        self.answers = Answers(self.database, self.rulebook, announces)
        self._announces = announces
        self._zigzags = clock_faults.Zigzags(history.between)

    def write(self, routes: Routes) -> None:
        """Store a batch in one transaction. Writing it again, whole or in part, changes nothing."""
        seen, spans = routes.observations, routes.spans
        if not len(seen) and not len(spans):
            return
        with self.database.writing() as connection:
            any_erased = _obey_erase_rows(connection, seen, self._announces)
            erased_ms = erasure.erased_ms(connection, {*seen.vehicle, *spans.vehicle})
            rows = (seen.kind <= Kind.END) & _came_after_erasure(erased_ms, seen)
            wanted_spans = _came_after_erasure(erased_ms, spans)
            seen, answers = seen[rows], routes.answers[rows]
            kept = routes.observations_as_routed()[rows]
            is_late = answers.status == Status.TOO_LATE
            outdated = [
                *marks.ranges_of(kept[is_late]),
                *marks.ranges_of(marks.resumed(connection, kept[~is_late])),
            ]
            positions.write(connection, _heard_ms(spans[wanted_spans], seen), seen, answers)
            refusals.add_unused(connection, seen, answers)
            if wanted_spans.any():
                outdated += revisions.apply(connection, routes, wanted_spans)
            kept = kept if self.retention.descriptor_days else observations.without_descriptors(kept)
            outdated += marks.ranges_of(observations.write(connection, kept, answers))
            marks.add(connection, outdated, clock.now_ms())
            self._zigzags.look_at(connection, routes, wanted_spans, clock.now_ms())
            repairs.note_progress(connection, routes.observations)
        if any_erased:
            self.database.scrub()

    def __call__(self, routes: Routes, state: State, /) -> Step[None]:
        """`write` as the last stage. A batch that comes again changes nothing, so it needs no state."""
        self.write(routes)
        return Step(None)

    def erase(self, vehicle: str, now_ms: int) -> dict[str, int]:
        """Delete a vehicle and refuse, from now on, all that it had sent. Counts the rows by table."""
        with self.database.writing() as connection:
            deleted = erasure.erase(connection, vehicle, now_ms, self._announces)
        self.database.scrub()
        return deleted

    def expire(self, now_ms: int) -> None:
        """Delete what is past its retention. A trip goes whole."""
        history.compact(self.database, now_ms - self.retention.descriptor_days * DAY_MS)
        before_ms = now_ms - self.retention.trip_days * DAY_MS
        history.expire(self.database, before_ms)
        trips, vehicles = schema.trips, schema.vehicles
        with self.database.reading() as connection:
            old = connection.execute(
                select(trips).where(trips.c.received_ms < before_ms).order_by(*trips.primary_key)
            ).all()
        for first in range(0, len(old), _TRIPS_PER_EXPIRY):
            with self.database.writing() as connection:
                some = old[first : first + _TRIPS_PER_EXPIRY]
                lock(connection, [trip.vehicle for trip in some])
                emptied = [
                    it
                    for trip in some
                    if (it := _delete_trip(connection, trip.vehicle, trip.trip, before_ms))
                ]
                self.answers.derive_silently(connection, emptied)
        with self.database.writing() as connection:
            has_trips = exists().where(trips.c.vehicle == vehicles.c.vehicle)
            connection.execute(delete(vehicles).where(vehicles.c.received_ms < before_ms, ~has_trips))
            connection.execute(delete(schema.refusals).where(schema.refusals.c.last_ms < before_ms))
            _expire_leftovers(connection, before_ms)

    def keep_expiring(self, stop: Event) -> None:
        """Expire now and then until `stop` is set. Run it in a thread of its own."""
        while not stop.is_set():
            try:
                self.expire(clock.now_ms())
            except Unavailable as error:
                log.warning("Old rows stay until the next try: %s", error)
            stop.wait(EXPIRY_INTERVAL_S)

    def close(self) -> None:
        self.database.close()


def _obey_erase_rows(connection: Connection, seen: Observations, announces: bool) -> bool:
    rows = np.flatnonzero(seen.kind == Kind.ERASE).tolist()
    for row in rows:
        vehicle, so_far = seen.vehicle[row], seen[: row + 1]
        through_ms = so_far.received_ms[so_far.vehicle == np.array(vehicle, object)].max()
        erasure.erase(connection, vehicle, int(through_ms), announces, marker_ms=int(seen.received_ms[row]))
    return bool(rows)


def _came_after_erasure(erased_ms: dict[str, int], rows: Observations | Spans) -> Column:
    if not erased_ms:
        return np.ones(len(rows), bool)
    return rows.received_ms > np.array([erased_ms.get(vehicle, -1) for vehicle in rows.vehicle], np.int64)


def _heard_ms(*tables: Observations | Spans) -> dict[str, int]:
    received_ms = np.concatenate([table.received_ms for table in tables])
    order = np.argsort(received_ms)
    vehicles = np.concatenate([table.vehicle for table in tables])
    return dict(zip(vehicles[order].tolist(), received_ms[order].tolist(), strict=True))


def _delete_trip(connection: Connection, vehicle: bytes, trip: int, before_ms: int) -> Range | None:
    """Returns the time that it took up, unless it was heard of again meanwhile."""
    trips, spans = schema.trips.c, schema.spans.c
    still_old = (trips.vehicle == vehicle) & (trips.trip == trip) & (trips.received_ms < before_ms)
    # Not DELETE ... RETURNING, which the SQLite of Red Hat 9 and Debian 11 is too old for.
    if not (gone := connection.execute(select(trips.start_ms, trips.end_ms).where(still_old)).first()):
        return None
    connection.execute(delete(schema.trips).where(still_old))
    # Whatever is older has gone before, so this range is short.
    connection.execute(
        delete(schema.spans).filter_by(vehicle=vehicle, trip=trip).where(spans.start_ms <= gone.end_ms)
    )
    return (vehicle, gone.start_ms, gone.end_ms + 1) if gone.start_ms <= gone.end_ms else None


def _expire_leftovers(connection: Connection, before_ms: int) -> None:
    """What would otherwise name a vehicle for ever, when all else of it has gone."""
    classes, known = schema.classes.c, select(schema.vehicles.c.vehicle)
    is_old = classes.is_live & (classes.set_ms < before_ms)
    connection.execute(delete(schema.classes).where(is_old, classes.vehicle.not_in(known)))
    connection.execute(delete(schema.outdated).where(schema.outdated.c.vehicle.not_in(known)))
    connection.execute(delete(schema.outbox).where(schema.outbox.c.made_ms < before_ms))

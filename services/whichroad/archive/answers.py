"""Deriving mileage, events and lines from the stored spans, wherever they are outdated.

A step locks some vehicles, derives whole quarter hours of each, and moves their outdated ranges on, all in
one transaction. So any replica may take any step, and one that is killed loses nothing.
"""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import Event

from sqlalchemy import Connection, select

from whichroad.archive import episodes, events, lines, mileage, outdated, schema
from whichroad.archive.bulk import Range
from whichroad.archive.context import portion_of
from whichroad.archive.database import Database, lock_rules
from whichroad.archive.rulebook import Rulebook
from whichroad.archive.selection import Selection
from whichroad.errors import Unavailable
from whichroad.messages.times import DAY_MS
from whichroad.results.events import episodes as find_episodes
from whichroad.results.rules import as_driven
from whichroad.runtime import metrics


@dataclass(frozen=True)
class _Size:
    """Of a step, for which writers wait."""

    vehicles: int
    spans: int  # of each, and then on to the end of that quarter hour


_BACKLOG = _Size(4, 1000)


def _live_size(waiting: int) -> _Size:
    """A step as such costs as much as 250 vehicles, so a large fleet's writers wait for larger ones."""
    return _Size(min(max(waiting // 12, 256), 1024), 16)


# A pass derives each live vehicle's quarter hour anew, however few spans it has gained. So a rest follows, in
# proportion to the pass's CPU time. A read through the API derives what it needs, and does not wait for one.
_REST_PER_CPU_S = 30
_SHORTEST_REST_S, _LONGEST_REST_S = 1, 300
_YIELD_S = 0.005  # between steps, since Python's locks are not fair to a waiting writer
_READ_PATIENCE_S = 120
_SET_ASIDE_S = 600

log = logging.getLogger(__name__)


class Answers:
    """If it `announces`, each change of an event also goes into the outbox."""

    def __init__(self, database: Database, rulebook: Rulebook, announces: bool) -> None:
        self._database, self._rulebook, self._announces = database, rulebook, announces
        self._failed_s: dict[bytes, float] = {}

    def catch_up(self, selection: Selection) -> None:
        """Before a read, so that it shows every span and rule that was stored when it began."""
        # With a margin, since an event can end, or turn out to have begun, outside the selection.
        around = replace(selection, from_ms=selection.from_ms - DAY_MS, to_ms=selection.to_ms + DAY_MS)
        deadline_s = time.monotonic() + _READ_PATIENCE_S
        waiting = self._outdated(around)
        size = _live_size(len(waiting))
        while waiting:
            unfinished = []
            for first in range(0, len(waiting), size.vehicles):
                if time.monotonic() > deadline_s:
                    raise Unavailable(
                        "mileage and events are being revised, after an upgrade or a change of rules; "
                        "try again later, or ask for one vehicle"
                    )
                unfinished += self._step(waiting[first : first + size.vehicles], size)
            waiting, size = sorted({*unfinished} & {*self._outdated(around)}) if unfinished else [], _BACKLOG

    def keep_up(self, stop: Event) -> None:
        """Until `stop` is set. Run it in a thread of its own."""
        backlog: list[bytes] = []
        due_s, trouble = 0.0, ""
        while not stop.wait(0 if backlog else max(due_s - time.monotonic(), 0)):
            try:
                if time.monotonic() >= due_s:
                    began_s = time.thread_time()
                    backlog = self._pass_over_fleet(backlog, stop)
                    rest_s = _REST_PER_CPU_S * (time.thread_time() - began_s)
                    due_s = time.monotonic() + min(max(rest_s, _SHORTEST_REST_S), _LONGEST_REST_S)
                if backlog:
                    backlog[: _BACKLOG.vehicles] = self._guarded_step(backlog[: _BACKLOG.vehicles], _BACKLOG)
                trouble = ""
            except Unavailable as error:
                if str(error) != trouble:
                    log.warning("Mileage and events wait: %s", error)
                backlog, due_s, trouble = [], time.monotonic() + 2 * _SHORTEST_REST_S, str(error)

    def derive_silently(self, connection: Connection, ranges: Sequence[Range]) -> None:
        """After spans have expired, which retracts no event. The caller has locked rules and vehicles."""
        left = outdated.merged(ranges)
        while left:
            earliest = {it[0]: it for it in reversed(left)}
            later = [it for it in left if it != earliest[it[0]]]
            left = sorted(
                later + self._derive(connection, sorted(earliest.values()), _BACKLOG, announces=False)
            )

    def _outdated(self, selection: Selection) -> list[bytes]:
        with self._database.reading() as connection:
            return outdated.vehicles_in(connection, selection)

    def _pass_over_fleet(self, backlog: Sequence[bytes], stop: Event) -> list[bytes]:
        """A small step for each outdated vehicle that is not in the backlog. Returns the new backlog."""
        waiting = self._outdated(Selection())
        metrics.VEHICLES_TO_REVISE.set(len(waiting))
        self._failed_s = {
            it: at_s for it, at_s in self._failed_s.items() if time.monotonic() < at_s + _SET_ASIDE_S
        }
        fresh, backlog = sorted({*waiting} - {*backlog, *self._failed_s}), list(backlog)
        size = _live_size(len(fresh))
        for first in range(0, len(fresh), size.vehicles):
            if not stop.is_set():
                backlog += self._guarded_step(fresh[first : first + size.vehicles], size)
        return backlog

    def _guarded_step(self, vehicles: Sequence[bytes], size: _Size) -> list[bytes]:
        """A vehicle that fails stays outdated and is set aside for a while, so that it stops no other."""
        try:
            return self._step(vehicles, size)
        except Unavailable:
            raise
        except Exception:
            if half := len(vehicles) // 2:
                return self._guarded_step(vehicles[:half], size) + self._guarded_step(vehicles[half:], size)
            log.exception("The mileage and events of a vehicle cannot be derived")
            self._failed_s[vehicles[0]] = time.monotonic()
            return []

    def _step(self, vehicles: Sequence[bytes], size: _Size) -> list[bytes]:
        """Returns those that are still outdated."""
        with self._database.writing() as connection:
            ranges, unfinished = outdated.take(connection, lock(connection, vehicles))
            left = self._derive(connection, ranges, size, self._announces) if ranges else []
            outdated.add(connection, left)
        time.sleep(_YIELD_S)
        return sorted(unfinished | {vehicle for vehicle, _, _ in left})

    def _derive(
        self, connection: Connection, wanted: Sequence[Range], size: _Size, announces: bool
    ) -> list[Range]:
        """Of different vehicles. Returns what is left of each."""
        portion = portion_of(connection, wanted, size.spans)
        ranges, rules = portion.ranges, self._rulebook.in_force(connection, [it[0] for it in wanted])
        lines.replace(connection, ranges, portion.pieces)
        mileage.replace(connection, ranges, as_driven(portion.pieces, rules))
        changed = episodes.replace(connection, ranges, find_episodes(portion.fixes, portion.pieces, rules))
        events.revise(connection, changed, rules, announces)
        return portion.left


def lock(connection: Connection, vehicles: Sequence[bytes]) -> list[bytes]:
    """The rules against a change, and then those of the vehicles that exist, in the order of every writer."""
    lock_rules(connection, to_change=False)
    name = schema.vehicles.c.vehicle
    return list(connection.scalars(select(name).where(name.in_(vehicles)).order_by(name).with_for_update()))

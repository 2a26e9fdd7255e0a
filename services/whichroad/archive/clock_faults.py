"""Mending the times of a live vehicle whose clock was set back, or that has a second device which lags.

Observations stay stored as they came. Around late data and zigzags, `look_for` counts the faults as refusals,
by the hour. Those counts tell the operator, and tell every later replay to pass those hours through `mended`.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, delete, select

from whichroad.archive import marks, refusals, schema
from whichroad.messages.clocks import LONGEST_STEP_MS, has_room, spare_ms, steps_back, without_lag
from whichroad.messages.observations import Observations
from whichroad.messages.refusals import Refusal
from whichroad.messages.routes import Routes, Status
from whichroad.messages.row_order import first_copies, is_valid
from whichroad.messages.table import Column
from whichroad.messages.times import HOUR_MS

CLOCK_SET_BACK, SECOND_DEVICE = "clock_set_back", "second_device"

_LONGEST_RUN_MS = 6 * HOUR_MS  # of fixes that one step moves
CONTEXT_MS = _LONGEST_RUN_MS + 3 * LONGEST_STEP_MS  # nothing further from a row decides its time
_MOST_MARKS = 8  # more days than this are history, which its reader has mended
_LEAST_JUMPS, _JUMP_SHARE = 3, 0.2  # of a span's fixes
_RETURN_MS = 60_000  # a leap forward within this of the step's size undoes it
_table = schema.refusals

Read = Callable[[Connection, bytes, int, int], Observations]  # a vehicle's rows in a range, in time order


class Mended(NamedTuple):
    time_ms: Column
    moved: dict[str, Column]  # which rows, by reason


def mended(rows: Observations) -> Mended:
    """The rows are of one vehicle, in time order."""
    steady_ms = _without_steps(rows) if len(rows) else rows.time_ms
    time_ms, order = steady_ms.copy(), np.argsort(steady_ms, kind="stable")
    time_ms[order] = without_lag(np.zeros(len(rows)), steady_ms[order], rows.lat[order], rows.lon[order])
    return Mended(time_ms, {CLOCK_SET_BACK: steady_ms != rows.time_ms, SECOND_DEVICE: time_ms != steady_ms})


def are_near(connection: Connection, vehicle: bytes, from_ms: int, to_ms: int) -> bool:
    """Whether `mended` may move a row into that range or out of it."""
    return bool(_counts(connection, vehicle, from_ms - HOUR_MS - LONGEST_STEP_MS, to_ms + LONGEST_STEP_MS))


def late_ranges(connection: Connection, vehicle: bytes) -> list[tuple[str, int, int]]:
    """Where to look before a repair."""
    late = schema.marks.c
    wanted = select(late.first_ms, late.last_ms).filter_by(vehicle=vehicle, asked=False)
    days = connection.execute(wanted.limit(_MOST_MARKS + 1)).all()
    return [(vehicle.decode(), *times_ms) for times_ms in days if len(days) <= _MOST_MARKS]


class Zigzags:
    """Looks for faults where nothing came late: at spans that are full of jumps."""

    def __init__(self, read: Read) -> None:
        self._read = read
        # A device that lags drives on alone for as long, with no jump. So all spans near a fault count.
        self._watched: set[str] = set()

    def look_at(self, connection: Connection, routes: Routes, wanted: Column, now_ms: int) -> None:
        """At the `wanted` spans, once their observations are stored."""
        spans, is_jump = routes.spans, routes.fixes.status == Status.JUMP
        if is_jump.sum() < _LEAST_JUMPS and not self._watched:
            return
        jumps = np.bincount(routes.span_of_fixes()[is_jump], minlength=len(spans))
        zigzags = jumps >= np.maximum(_LEAST_JUMPS, _JUMP_SHARE * spans.fix_count)
        is_watched = np.array([it in self._watched for it in spans.vehicle], bool)
        spans = spans[wanted & (zigzags | is_watched) & (spans.fix_count > 0)]
        for vehicle, end_ms in dict(zip(spans.vehicle.tolist(), spans.end_ms.tolist(), strict=True)).items():
            note(connection, look_for(connection, [(vehicle, end_ms, end_ms)], self._read), now_ms)
            if are_near(connection, vehicle.encode(), end_ms, end_ms):
                self._watched.add(vehicle)
            else:
                self._watched.discard(vehicle)


def look_for(connection: Connection, ranges: Iterable[tuple[str, int, int]], read: Read) -> list[Refusal]:
    """The counts around each vehicle's first and last time, where they are above those that are stored."""
    found: list[Refusal] = []
    for vehicle, first_ms, last_ms in ranges:
        name = vehicle.encode()
        nearby = read(connection, name, first_ms - LONGEST_STEP_MS, last_ms + LONGEST_STEP_MS)
        if (mended(nearby).time_ms != nearby.time_ms).any():
            around = first_ms - CONTEXT_MS, last_ms + CONTEXT_MS
            known = _counts(connection, name, around[0] - HOUR_MS, around[1])
            counts = _counted(read(connection, name, *around))
            found += [it for it in counts if it.times > known.get((it.reason.encode(), it.source), 0)]
    return found


def note(connection: Connection, found: list[Refusal], now_ms: int) -> None:
    """Stores what `look_for` found, and marks every time that those rows may have had or get."""
    latest = list(
        {(it.vehicle, it.reason, it.source): it for it in sorted(found, key=lambda it: it.times)}.values()
    )
    for it in latest:
        its_count = {"vehicle": it.vehicle.encode(), "reason": it.reason.encode(), "source": it.source}
        connection.execute(delete(_table).filter_by(**its_count))
    refusals.write(connection, latest)
    ranges = [(it.vehicle, it.source - LONGEST_STEP_MS, it.source + HOUR_MS) for it in latest]
    marks.add(connection, ranges, now_ms)


def _counts(connection: Connection, vehicle: bytes, from_ms: int, to_ms: int) -> dict[tuple[bytes, int], int]:
    wanted = select(_table.c.reason, _table.c.source, _table.c.times).where(
        _table.c.vehicle == vehicle,
        _table.c.reason.in_([CLOCK_SET_BACK.encode(), SECOND_DEVICE.encode()]),
        _table.c.source.between(from_ms, to_ms),
    )
    return {(reason, hour_ms): times for reason, hour_ms, times in connection.execute(wanted)}


def _counted(rows: Observations) -> list[Refusal]:
    """Each count's source is the hour that its rows were sent with."""
    hours_ms, found = rows.time_ms // HOUR_MS * HOUR_MS, []
    for reason, is_moved in mended(rows).moved.items():
        for hour_ms in np.unique(hours_ms[is_moved]).tolist():
            its = rows[is_moved & (hours_ms == hour_ms)]
            received_ms = int(its.received_ms.min()), int(its.received_ms.max())
            count = len(np.unique(its.time_ms))
            found.append(Refusal(rows.vehicle[0], "observation", reason, count, *received_ms, hour_ms, 0))
    return found


def _without_steps(rows: Observations) -> Column:
    """The clock is believed as it now stands, so that what is still to come fits: the past is timed earlier.

    If it has leapt forward again by as much, only what lies between is wrong, and is timed later.
    """
    time_ms, places = rows.time_ms.copy(), np.column_stack([rows.lat, rows.lon])
    original = first_copies(time_ms, places)
    turn = _turns(rows.received_ms[original], time_ms)[original]
    fixes = np.flatnonzero(is_valid(rows.lat, rows.lon) & (original == np.arange(len(rows))))
    sent = fixes[np.argsort(turn[fixes])]
    for at in steps_back(np.zeros(len(sent)), time_ms[sent], places[sent]).tolist():
        last, first, second = sent[at - 1 : at + 2]
        if time_ms[first] >= time_ms[last]:  # the step before has undone it
            continue
        shift_ms = time_ms[last] - time_ms[first] + time_ms[second] - time_ms[first]
        earlier = (turn < turn[first]) & (time_ms <= time_ms[last])
        later = (turn >= turn[first]) & (time_ms >= time_ms[first])
        onward = _in_order(fixes[later[fixes]], time_ms)
        if (until_ms := _return_ms(time_ms[onward], places[onward], shift_ms)) is not None:
            time_ms[later & (time_ms <= until_ms)] += shift_ms
        else:
            back = _in_order(fixes[earlier[fixes]], time_ms)[::-1]
            from_ms = _room_ms(time_ms[back], places[back], shift_ms)
            earlier &= time_ms > from_ms
            time_ms[earlier] = np.maximum(time_ms[earlier] - shift_ms, from_ms)
    return time_ms


def _in_order(rows: Column, time_ms: Column) -> Column:
    return np.asarray(rows[np.argsort(time_ms[rows], kind="stable")])


def _turns(received_ms: Column, time_ms: Column) -> Column:
    """Each row's place in the order of sending.

    A request's own order is not stored. Those of its rows that follow the last request's come first.
    """
    _, request = np.unique(received_ms, return_inverse=True)
    latest_ms = np.zeros(request.max() + 2, np.int64)
    np.maximum.at(latest_ms, request + 1, time_ms)
    is_behind = time_ms <= latest_ms[request]
    has_step = np.bincount(request, is_behind) % np.bincount(request) > 0
    is_behind &= ~np.append(False, has_step)[request]  # the one before ended on the clock as it now stands
    return np.argsort(np.lexsort((time_ms, is_behind, request)))


def _return_ms(time_ms: Column, places: Column, shift_ms: int) -> int | None:
    """The last time before the clock leaps forward by the shift, if it soon does."""
    steps_ms = np.diff(time_ms)
    returns = (spare_ms(time_ms, places) > shift_ms) & (steps_ms < shift_ms + _RETURN_MS)
    returns &= time_ms[:-1] < time_ms[0] + LONGEST_STEP_MS
    return int(time_ms[returns.argmax()]) if returns.any() else None


def _room_ms(time_ms: Column, places: Column, shift_ms: int) -> int:
    """Going back in time, the first time that may stay as it is.

    That is at a silence or a stop as long as the shift. Fixes that then have no room share one time.
    """
    stays = has_room(-time_ms, places, shift_ms) | (time_ms < time_ms[0] - _LONGEST_RUN_MS)
    return int(time_ms[stays.argmax()] if stays.any() else max(time_ms[-1] - shift_ms - HOUR_MS, 0))

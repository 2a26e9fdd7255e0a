"""Marks on the parts of a vehicle's time whose routes are out of date, until a repair takes them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, case

from whichroad.archive import schema
from whichroad.archive.bulk import find_keys, upsert
from whichroad.archive.selection import LATEST_MS
from whichroad.messages.observations import Observations
from whichroad.messages.times import DAY_MS, HOUR_MS


def _widen(old: Any, new: Any) -> dict[str, ColumnElement[Any]]:
    return {
        "first_ms": case((new.first_ms < old.first_ms, new.first_ms), else_=old.first_ms),
        "last_ms": case((new.last_ms > old.last_ms, new.last_ms), else_=old.last_ms),
        "changed_ms": new.changed_ms,
    }


_UPSERT = upsert(schema.marks, _widen)
_heard = schema.vehicles.c
_NEVER_HEARD = LATEST_MS, LATEST_MS
_FIND_HEARD = find_keys([_heard.vehicle], _heard.vehicle, _heard.seen_ms, _heard.received_ms)


def add(
    connection: Connection, ranges: Iterable[tuple[str, int, int]], now_ms: int, asked: bool = False
) -> None:
    """`ranges` are a vehicle with a first and a last time. Those that start on one day become one mark."""
    merged: dict[tuple[str, int], tuple[int, int]] = {}
    for vehicle, first_ms, last_ms in ranges:
        key = vehicle, first_ms // DAY_MS * DAY_MS
        so_far = merged.get(key, (first_ms, last_ms))
        merged[key] = min(first_ms, so_far[0]), max(last_ms, so_far[1])
    rows = [
        (name.encode(), day_ms, asked, *times, now_ms, now_ms) for (name, day_ms), times in merged.items()
    ]
    _UPSERT.execute(connection, rows)


def ranges_of(rows: Observations) -> Iterable[tuple[str, int, int]]:
    """One for each run of rows of the same vehicle and day."""
    if not len(rows):
        return ()
    day = rows.time_ms // DAY_MS
    starts = np.flatnonzero(np.append(True, (day[1:] != day[:-1]) | (rows.vehicle[1:] != rows.vehicle[:-1])))
    first_ms, last_ms = (it.reduceat(rows.time_ms, starts).tolist() for it in (np.minimum, np.maximum))
    return zip(rows.vehicle[starts], first_ms, last_ms, strict=True)


def resumed(connection: Connection, rows: Observations) -> Observations:
    """The rows that carry a drive on although their vehicle was not heard for a day.

    The reconciler takes them, but has closed the route meanwhile, as it would not have without the delay.
    """
    rows = rows[rows.received_ms - rows.time_ms > DAY_MS - HOUR_MS]
    if not len(rows):
        return rows
    names = [vehicle.encode() for vehicle in rows.vehicle]
    heard = {name: times for name, *times in _FIND_HEARD.fetch(connection, [(it,) for it in set(names)])}
    seen_ms, received_ms = np.array([heard.get(name, _NEVER_HEARD) for name in names]).T
    return rows[(rows.received_ms - received_ms >= DAY_MS) & (abs(rows.time_ms - seen_ms) < HOUR_MS)]

"""Marks on the parts of a vehicle's time whose routes are out of date, until a repair takes them."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, case

from whichroad.archive import schema
from whichroad.archive.bulk import upsert
from whichroad.messages.times import DAY_MS


def _widen(old: Any, new: Any) -> dict[str, ColumnElement[Any]]:
    return {
        "first_ms": case((new.first_ms < old.first_ms, new.first_ms), else_=old.first_ms),
        "last_ms": case((new.last_ms > old.last_ms, new.last_ms), else_=old.last_ms),
        "changed_ms": new.changed_ms,
    }


_UPSERT = upsert(schema.marks, _widen)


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

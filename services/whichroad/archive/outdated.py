"""The ranges of a vehicle's time whose answers must be derived again, until answers.py has done so.

Whoever changes spans or rules adds the range in the same transaction, so no crash can lose one.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, case, delete, insert, literal, select

from whichroad.archive import schema
from whichroad.archive.bulk import Range, delete_keys, find_keys, upsert
from whichroad.archive.selection import EARLIEST_MS, LATEST_MS, Selection
from whichroad.messages.times import DAY_MS, quarter_of

_table = schema.outdated
_NEAR_MS = 3 * DAY_MS  # ranges that are closer become one: a further step costs more than the driving between
_ADD = upsert(_table, lambda old, new: {"to_ms": case((new.to_ms > old.to_ms, new.to_ms), else_=old.to_ms)})
_FIND = find_keys([_table.c.vehicle], _table)
_DELETE = delete_keys(_table)


def add(connection: Connection, ranges: Iterable[Range]) -> None:
    """The caller has locked the vehicles."""
    _ADD.execute(connection, merged(ranges))


def add_all_time(connection: Connection, *which: ColumnElement[bool]) -> None:
    """For the vehicles that meet the conditions. The caller has locked the rules, to change them."""
    from_ms, to_ms = (literal(it, BigInteger) for it in (quarter_of(EARLIEST_MS), LATEST_MS))
    names = select(schema.vehicles.c.vehicle).where(*which)
    connection.execute(delete(_table).where(_table.c.from_ms == from_ms, _table.c.vehicle.in_(names)))
    connection.execute(insert(_table).from_select(_table.c.keys(), names.add_columns(from_ms, to_ms)))


def take(connection: Connection, vehicles: Sequence[bytes]) -> tuple[list[Range], set[bytes]]:
    """Remove and return each vehicle's earliest range. Also returns the vehicles that have more."""
    stored = _FIND.fetch(connection, [(vehicle,) for vehicle in vehicles])
    earliest: dict[bytes, Range] = {}
    for it in merged(stored):
        earliest.setdefault(it[0], it)
    taken = {(name, from_ms) for name, from_ms, _ in stored if _is_near(earliest[name], from_ms)}
    _DELETE.execute(connection, sorted(taken))
    return list(earliest.values()), {name for name, from_ms, _ in stored if (name, from_ms) not in taken}


def vehicles_in(connection: Connection, selection: Selection) -> list[bytes]:
    """Those with a range that overlaps the selection."""
    in_time = _table.c.from_ms < selection.to_ms, _table.c.to_ms > selection.from_ms
    wanted = select(_table.c.vehicle).where(*selection.of_vehicle(_table), *in_time)
    return list(connection.scalars(wanted.distinct().order_by(_table.c.vehicle)))


def merged(ranges: Iterable[Sequence[Any]]) -> list[Range]:
    """In order, as few as possible, and each from the start of a quarter hour."""
    joined: list[Range] = []
    for vehicle, from_ms, to_ms in sorted(map(tuple, ranges)):
        if joined and joined[-1][0] == vehicle and _is_near(joined[-1], quarter_of(from_ms)):
            joined[-1] = (vehicle, joined[-1][1], max(to_ms, joined[-1][2]))
        else:
            joined.append((vehicle, quarter_of(from_ms), to_ms))
    return joined


def _is_near(earlier: Range, from_ms: int) -> bool:
    return from_ms <= max(earlier[1:]) + _NEAR_MS

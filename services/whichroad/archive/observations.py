"""The observations, with their descriptors, kept as they came for repairs, `learn` and `replay`."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlalchemy import CTE, Connection, Select, func, select

from whichroad.archive import schema
from whichroad.archive.bulk import Bulk, Row, find_keys, number, upsert
from whichroad.archive.database import Database
from whichroad.archive.selection import Selection
from whichroad.messages import wire
from whichroad.messages.observations import Kind, Observations, View
from whichroad.messages.recording import Recorded
from whichroad.messages.routes import Answers, Status
from whichroad.messages.row_order import is_valid
from whichroad.messages.times import quarter_of
from whichroad.messages.topics import SCENES

_ROWS_PER_FETCH = 2000
_table = schema.observations
_INSERT = upsert(_table)

# `part` is the sum of these, and of PARTS_PER_TURN for each record of the same time before it in its request.
_HAS_VIEW, _HAS_NO_FIX, _IS_END, PARTS_PER_TURN = 1, 2, 4, 8
_LAST_TURN = 2**15 // PARTS_PER_TURN - 1

_REQUEST = _table.c.quarter_ms, _table.c.vehicle, _table.c.received_ms
_FIND_RECEIVED = find_keys(_REQUEST, *_REQUEST, _table.c.time_ms, _table.c.record)


def _find_a_fix(given: CTE, _: str) -> Select[*tuple[Any, ...]]:
    first = select(_table.c.record).where(
        _table.c.vehicle == given.c.vehicle,
        _table.c.time_ms == given.c.time_ms,
        _table.c.part.bitwise_and(number(_HAS_NO_FIX + _IS_END)) == number(0),
    )
    return select(first.suffix_with("LIMIT 1").correlate(given).scalar_subquery()).select_from(given)


_FIND_A_FIX = Bulk([_table.c.vehicle, _table.c.time_ms], _find_a_fix)


def write(connection: Connection, batch: Observations, answers: Answers) -> Observations:
    """Returns the fixes that the reconciler took for repeats, although they are in another place."""
    is_repeat, is_late = answers.status == Status.DUPLICATE, answers.status == Status.TOO_LATE
    _INSERT.execute(connection, _rows(batch[~(is_repeat | is_late)]))
    if is_late.any():
        _insert_in_turn(connection, batch[is_late])
    if not len(repeats := batch[is_repeat]):
        return repeats
    elsewhere = _elsewhere(connection, repeats[is_valid(repeats.lat, repeats.lon)])
    _insert_in_turn(connection, repeats)
    return elsewhere


def _rows(batch: Observations) -> list[Row]:
    images = (batch.view == View.FRAME) | (batch.view == View.FEATURES)
    vehicles, records = wire.OBSERVATIONS.encode(batch.without_views(images))
    part = (
        _IS_END * (batch.kind == Kind.END)
        + _HAS_NO_FIX * np.isnan(batch.lat)
        + _HAS_VIEW * (batch.view != View.NONE)
    )
    rows = zip(
        quarter_of(batch.received_ms).tolist(),
        map(str.encode, vehicles),
        batch.received_ms.tolist(),
        batch.time_ms.tolist(),
        part.tolist(),
        records,
        strict=True,
    )
    return list(rows)


def _insert_in_turn(connection: Connection, batch: Observations) -> None:
    """One request may have several records of one time. Each is kept, once, with its turn among them."""
    rows = _rows(batch)
    records: dict[Row, set[bytes]] = defaultdict(set)
    for *moment, record in _FIND_RECEIVED.fetch(connection, sorted({row[:3] for row in rows})):
        records[tuple(moment)].add(record)
    fresh = []
    for row in rows:
        moment, (part, record) = row[:4], row[4:]
        if record not in (known := records[moment]):
            fresh.append((*moment, part + PARTS_PER_TURN * min(len(known), _LAST_TURN), record))
            known.add(record)
    _INSERT.execute(connection, fresh)


def _elsewhere(connection: Connection, fixes: Observations) -> Observations:
    """Those that differ from a stored fix of their time. If several are stored, any will do."""
    moments = list(zip(map(str.encode, fixes.vehicle), fixes.time_ms.tolist(), strict=True))
    found = _FIND_A_FIX.fetch(connection, sorted(set(moments)))
    stored = wire.OBSERVATIONS.decode(record for (record,) in found if record)[0]
    places = {
        (vehicle.encode(), time_ms): place
        for vehicle, time_ms, *place in zip(
            stored.vehicle, stored.time_ms.tolist(), stored.lat, stored.lon, strict=True
        )
    }
    given = zip(moments, fixes.lat, fixes.lon, strict=True)
    return fixes[np.array([places.get(moment, place) != place for moment, *place in given], bool)]


def without_descriptors(rows: Observations) -> Observations:
    """Scenes stay. So does a checksum of each descriptor, by which the matcher knows a frozen camera."""
    checksums = [code and zlib.crc32(code).to_bytes(4) for code in rows.payload.tolist()]
    return rows.with_columns(payload=np.array(checksums, object), codebook=np.full(len(rows), "", object))


def recorded(database: Database, selection: Selection) -> Iterator[list[Recorded]]:
    """The selected observations in order of arrival. The selection's times are those of the driving."""
    with database.reading() as connection:
        arrived = quarters(connection)
    wanted = (
        select(_table.c.received_ms, _table.c.vehicle, _table.c.record)
        .where(_table.c.time_ms >= selection.from_ms, _table.c.time_ms < selection.to_ms)
        .where(*selection.of_vehicle(_table))
        .order_by(_table.c.received_ms, _table.c.vehicle, _table.c.time_ms, _table.c.part)
        .execution_options(yield_per=_ROWS_PER_FETCH)
    )
    for quarter_ms in arrived:
        with database.reading() as connection:
            for rows in connection.execute(wanted.where(_table.c.quarter_ms == quarter_ms)).partitions():
                yield [Recorded(SCENES.name, 0, *row) for row in rows]


def quarters(connection: Connection, until_ms: int = 2**62) -> list[int]:
    """The quarter hours that hold anything, found by hopping along the key rather than scanning it."""
    first = select(func.min(_table.c.quarter_ms).label("ms"))
    hops = first.cte(recursive=True)
    following = first.where(_table.c.quarter_ms > hops.c.ms).scalar_subquery()
    hops = hops.union_all(select(following).where(hops.c.ms < until_ms))
    return list(connection.scalars(select(hops.c.ms).where(hops.c.ms < until_ms).order_by(hops.c.ms)))

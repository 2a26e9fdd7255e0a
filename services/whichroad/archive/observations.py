"""The observations, with their descriptors, kept as they came for repairs, `learn` and `replay`."""

import zlib
from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection, func, select

from whichroad.archive import schema
from whichroad.archive.bulk import upsert
from whichroad.archive.database import Database
from whichroad.archive.selection import Selection
from whichroad.messages import wire
from whichroad.messages.observations import Kind, Observations, View
from whichroad.messages.recording import Recorded
from whichroad.messages.times import QUARTER_HOUR_MS
from whichroad.messages.topics import SCENES

_ROWS_PER_FETCH = 2000
_table = schema.observations
_INSERT = upsert(_table)


def write(connection: Connection, batch: Observations) -> None:
    images = (batch.view == View.FRAME) | (batch.view == View.FEATURES)
    vehicles, records = wire.OBSERVATIONS.encode(batch.without_views(images))
    part = 4 * (batch.kind == Kind.END) + 2 * np.isnan(batch.lat) + (batch.view != View.NONE)
    rows = zip(
        (batch.received_ms // QUARTER_HOUR_MS * QUARTER_HOUR_MS).tolist(),
        map(str.encode, vehicles),
        batch.received_ms.tolist(),
        batch.time_ms.tolist(),
        part.tolist(),
        records,
        strict=True,
    )
    _INSERT.execute(connection, list(rows))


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

"""A vehicle's observations in order of time, for as long as its trips are kept.

They are in the table `observations` at first. When their descriptors expire they move to `history`, a
quarter hour of driving to a compressed row.
"""

from collections import defaultdict
from hashlib import blake2b

import msgspec
import numpy as np
import zstandard
from sqlalchemy import Connection, delete, func, select

from whichroad.archive import observations, schema
from whichroad.archive.bulk import delete_keys, upsert
from whichroad.archive.database import Database
from whichroad.archive.packing import unpack
from whichroad.messages import wire
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.times import QUARTER_HOUR_MS

Page = tuple[Observations, int]  # and the time before which it lacks nothing

_ROWS_PER_MOVE = 4000  # in one transaction, so that writers never wait long
_ROWS_PER_MOMENT = 8  # a fix, a view and repeats of them; more could only be duplicates
_CHUNKS_PER_PAGE = 64
_SPANS_PER_PAGE = 256
_recent, _history = schema.observations, schema.history
_INSERT = upsert(_history)
_DELETE_RECENT = delete_keys(_recent)
_decode_records = msgspec.msgpack.Decoder(list[bytes]).decode


def compact(database: Database, before_ms: int) -> None:
    """Move what was received before then to `history`, without its descriptors."""
    with database.reading() as connection:
        quarters = observations.quarters(connection, until_ms=before_ms)
    for quarter_ms in quarters:
        old = select(_recent).where(_recent.c.quarter_ms == quarter_ms, _recent.c.received_ms < before_ms)
        # Locked, or an erasure could miss the rows on their way from one table to the other.
        old = old.order_by(*_recent.primary_key).limit(_ROWS_PER_MOVE).with_for_update()
        moved = _ROWS_PER_MOVE
        while moved == _ROWS_PER_MOVE:
            with database.writing() as connection:
                rows = connection.execute(old).all()
                _insert(connection, wire.OBSERVATIONS.decode(row.record for row in rows)[0])
                _DELETE_RECENT.execute(connection, [row[:-1] for row in rows])
            moved = len(rows)


def expire(database: Database, before_ms: int) -> None:
    with database.writing() as connection:
        connection.execute(delete(_history).where(_history.c.received_ms < before_ms))


def page(connection: Connection, vehicle: bytes, from_ms: int, to_ms: int, size: int) -> Page:
    """About the first `size` observations in [from_ms, to_ms). The page ends at `to_ms` if no more follow."""
    recent, to_ms = _recent_page(connection, vehicle, from_ms, to_ms, size)
    older, to_ms = _history_page(connection, vehicle, from_ms, to_ms, size)
    routed, to_ms = _routed_page(connection, vehicle, from_ms, to_ms)
    # Release 0.1.0 kept a fix for 30 days, but its routes for 400. No repair may drop a fix that they show.
    stored = Observations.concat([recent, older])
    stored_ms = stored.time_ms[(stored.kind == Kind.SAMPLE) & ~np.isnan(stored.lat)]
    rows = Observations.concat([stored, routed[~np.isin(routed.time_ms, stored_ms)]])
    rows = rows[(from_ms <= rows.time_ms) & (rows.time_ms < to_ms)].in_time_order()
    moment = 2 * rows.time_ms + rows.kind
    rows = rows[np.arange(len(rows)) - np.searchsorted(moment, moment) < _ROWS_PER_MOMENT]
    if len(rows) > size:
        to_ms = int(rows.time_ms[size])
    return rows[rows.time_ms < to_ms], to_ms


def _insert(connection: Connection, rows: Observations) -> None:
    rows = observations.without_descriptors(rows)
    chunks: dict[tuple[str, int], list[tuple[int, bytes]]] = defaultdict(list)
    quarters_ms = (rows.time_ms // QUARTER_HOUR_MS * QUARTER_HOUR_MS).tolist()
    for quarter_ms, received_ms, vehicle, record in zip(
        quarters_ms, rows.received_ms.tolist(), *wire.OBSERVATIONS.encode(rows), strict=True
    ):
        chunks[vehicle, quarter_ms].append((received_ms, record))
    packed = []
    for (vehicle, quarter_ms), chunk in chunks.items():
        records = zstandard.compress(msgspec.msgpack.encode([record for _, record in chunk]))
        digest = blake2b(records, digest_size=8).digest()
        packed.append((vehicle.encode(), quarter_ms, digest, max(chunk)[0], len(chunk), records))
    _INSERT.execute(connection, packed)


def _recent_page(connection: Connection, vehicle: bytes, from_ms: int, to_ms: int, size: int) -> Page:
    time_ms = _recent.c.time_ms
    wanted = select(_recent.c.record).where(_recent.c.vehicle == vehicle, time_ms >= from_ms, time_ms < to_ms)
    records = connection.scalars(wanted.order_by(time_ms).limit(size + 1)).all()
    rows = wire.OBSERVATIONS.decode(records)[0]
    return rows, to_ms if len(records) <= size else max(int(rows.time_ms[-1]), from_ms + 1)


def _history_page(connection: Connection, vehicle: bytes, from_ms: int, to_ms: int, size: int) -> Page:
    quarter_ms = _history.c.quarter_ms
    its_rows = _history.c.vehicle == vehicle, quarter_ms > from_ms - QUARTER_HOUR_MS
    counts = select(quarter_ms, func.sum(_history.c.count)).where(*its_rows, quarter_ms < to_ms)
    total = 0
    for start_ms, count in connection.execute(
        counts.group_by(quarter_ms).order_by(quarter_ms).limit(_CHUNKS_PER_PAGE)
    ).all():
        # The first quarter may be nearly all before the page, so it does not count towards the size.
        total += max(count if start_ms >= from_ms else 0, size // _CHUNKS_PER_PAGE + 1)
        if total >= size:
            to_ms = min(to_ms, start_ms + QUARTER_HOUR_MS)
            break
    chunks = connection.scalars(select(_history.c.records).where(*its_rows, quarter_ms < to_ms))
    records = [record for chunk in chunks for record in _decode_records(zstandard.decompress(chunk))]
    return wire.OBSERVATIONS.decode(records)[0], to_ms


def _routed_page(connection: Connection, vehicle: bytes, from_ms: int, to_ms: int) -> Page:
    """The fixes of the stored spans, as observations that were received when their trip was last heard of."""
    spans, trips = schema.spans.c, schema.trips.c
    reaching_in = select(func.max(spans.start_ms)).where(spans.vehicle == vehicle, spans.start_ms <= from_ms)
    wanted = (
        select(schema.spans, trips.received_ms)
        .join(schema.trips, (trips.vehicle == spans.vehicle) & (trips.trip == spans.trip))
        .where(spans.vehicle == vehicle, spans.start_ms >= (connection.scalar(reaching_in) or from_ms))
        .where(spans.start_ms < to_ms)
    )
    found = connection.execute(wanted.order_by(spans.start_ms).limit(_SPANS_PER_PAGE)).all()
    routes = unpack([row[:-1] for row in found])
    fixes, received_ms = routes.fixes, np.array([row.received_ms for row in found])[routes.span_of_fixes()]
    rows = Observations.of(
        len(fixes),
        vehicle=[vehicle.decode()],
        time_ms=fixes.time_ms,
        received_ms=received_ms,
        lat=fixes.lat,
        lon=fixes.lon,
    )
    return rows[~np.isnan(rows.lat)], min(to_ms, found[-1].end_ms) if len(found) == _SPANS_PER_PAGE else to_ms

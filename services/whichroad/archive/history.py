"""A vehicle's observations in order of time, for as long as its trips are kept.

They are in the table `observations` at first. When their descriptors expire they move to `history`, a
quarter hour of driving to a compressed row.
"""

from collections import defaultdict
from hashlib import blake2b
from typing import NamedTuple

import msgspec
import numpy as np
import zstandard
from sqlalchemy import Connection, delete, func, select

from whichroad.archive import clock_faults, observations, schema, shared_times
from whichroad.archive.bulk import delete_keys, upsert
from whichroad.archive.database import Database
from whichroad.archive.packing import unpack
from whichroad.messages import wire
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.row_order import own_times
from whichroad.messages.table import Column
from whichroad.messages.times import QUARTER_HOUR_MS, quarter_of

Page = tuple[Observations, int]  # and the time before which it lacks nothing


class Replayed(NamedTuple):
    rows: Observations
    end_ms: int  # they lack nothing before this, which is the horizon if no more follow
    rivals: Observations  # the fixes that were sent with the same time as one in another place
    are_used: Column  # for each of those, whether it is the first of its time in `rows`


_ROWS_PER_MOVE = 4000  # in one transaction, so that writers never wait long
_ROWS_PER_MOMENT = 8  # a fix, a view and repeats of them; more could only be duplicates
_MOST_ROWS_OF_ONE_TIME = 20_000  # from a clock that has stopped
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


def page(connection: Connection, vehicle: bytes, from_ms: int, horizon_ms: int, size: int) -> Replayed:
    """About the first `size` observations in [from_ms, horizon_ms), as `match` would be given them."""
    stored, to_ms = _stored_page(connection, vehicle, from_ms, horizon_ms, size)
    routed, to_ms = _routed_page(connection, vehicle, from_ms, to_ms)
    if clock_faults.are_near(connection, vehicle, from_ms, to_ms):
        context_ms = clock_faults.CONTEXT_MS
        stored = between(connection, vehicle, from_ms - context_ms, to_ms + context_ms)
        routed = routed[~shared_times.have_places_of(routed, stored)]  # at whatever time they were given
        stored = stored.timed_at(clock_faults.mended(stored).time_ms).in_time_order()
    # Release 0.1.0 kept a fix for 30 days, but its routes for 400. No repair may drop a fix that they show.
    rows = Observations.concat([stored, routed[~shared_times.are_among(routed, stored)]])
    rows = rows[(from_ms <= rows.time_ms) & (rows.time_ms < to_ms)].in_time_order()
    if len(rows) and (len(rows) > size or to_ms < horizon_ms):
        to_ms = _end_of_page(rows.time_ms, size, to_ms)
    last_ms = rows.time_ms[rows.kind == Kind.SAMPLE].max(initial=0) if to_ms == horizon_ms else horizon_ms
    rows = rows[~(rows.ends_input() & (rows.time_ms < last_ms))]

    own_ms = own_times(np.zeros(len(rows)), rows.time_ms, rows.lat, rows.lon)
    inside = rows.time_ms < to_ms
    rows, own_ms = rows[inside], np.minimum(own_ms[inside], to_ms - 1)
    rivals, are_used = shared_times.rivals(rows, own_ms)
    rows = shared_times.with_times(rows, own_ms)
    moment = 2 * rows.time_ms + rows.kind
    rows = rows[np.arange(len(rows)) - np.searchsorted(moment, moment) < _ROWS_PER_MOMENT]
    return Replayed(rows, to_ms, rivals, are_used)


def between(connection: Connection, vehicle: bytes, from_ms: int, to_ms: int) -> Observations:
    """All that is stored with a time in [from_ms, to_ms), as it came."""
    pages = [Observations.of()]
    while from_ms < to_ms:
        rows, end_ms = _stored_page(connection, vehicle, from_ms, to_ms, _MOST_ROWS_OF_ONE_TIME)
        pages.append(rows[(from_ms <= rows.time_ms) & (rows.time_ms < end_ms)])
        from_ms = end_ms
    return Observations.concat(pages)


def _stored_page(connection: Connection, vehicle: bytes, from_ms: int, to_ms: int, size: int) -> Page:
    recent, to_ms = _recent_page(connection, vehicle, from_ms, to_ms, size)
    older, to_ms = _history_page(connection, vehicle, from_ms, to_ms, size)
    return Observations.concat([older, recent]).in_time_order(), to_ms


def _end_of_page(time_ms: Column, size: int, latest_ms: int) -> int:
    """At one of these times if it can, since fixes that share a time are spread towards the next one."""
    later_ms = time_ms[time_ms > time_ms[0]]
    return int(max(time_ms[: size + 1][-1], later_ms[0])) if len(later_ms) else latest_ms


def _insert(connection: Connection, rows: Observations) -> None:
    rows = observations.without_descriptors(rows)
    chunks: dict[tuple[str, int], list[tuple[int, bytes]]] = defaultdict(list)
    quarters_ms = quarter_of(rows.time_ms).tolist()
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
    wanted = wanted.order_by(time_ms, _recent.c.received_ms, _recent.c.part // observations.PARTS_PER_TURN)
    for most in (size, _MOST_ROWS_OF_ONE_TIME):
        records = connection.scalars(wanted.limit(most + 1)).all()
        rows = wire.OBSERVATIONS.decode(records)[0]
        if len(records) <= most:
            return rows, to_ms
        if rows.time_ms[0] < rows.time_ms[-1]:
            break
    return rows, max(int(rows.time_ms[-1]), int(rows.time_ms[0]) + 1)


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

"""Applying spans to the stored routes, and keeping the sums of their trips in step."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from sqlalchemy import CTE, Connection, Select, exists, func, select

from whichroad.archive import outdated, schema
from whichroad.archive.bulk import Bulk, delete_keys, find, find_keys, upsert
from whichroad.archive.packing import PackedSpan, pack, unpack
from whichroad.archive.selection import EARLIEST_MS, LATEST_MS
from whichroad.messages.routes import Evidence, RoadClass, Routes, Spans
from whichroad.messages.table import Column
from whichroad.results.lines import millimetres

TripKey = tuple[bytes, int]

_MM_PER_MOVING_FIX = 5000
_LONGEST_LEG_MS = 30 * 60_000
_OUTER_SPANS = 2  # at each end of a trip; the first may hold only the gap before it


@dataclass(slots=True)
class Trip:
    """A row of the table `trips`."""

    vehicle: bytes
    trip: int
    revision: int = -1
    received_ms: int = 0
    start_ms: int = LATEST_MS
    end_ms: int = EARLIEST_MS
    camera: int = 0
    map: bytes = b""
    model: bytes = b""
    fix_count: int = 0
    distance_mm: int = 0
    motorway_mm: int = 0
    departed_ms: int = LATEST_MS
    arrived_ms: int = EARLIEST_MS
    moving_fixes: int = 0


_spans, _trips = schema.spans, schema.trips
_trip_row = attrgetter(*_trips.c.keys())


def _find_overlapped(given: CTE) -> Select[*tuple[Any, ...]]:
    # Stored spans are disjoint, so of those that start earlier only the last can reach into a range.
    earlier = _spans.alias("earlier")
    last_before = select(func.max(earlier.c.start_ms)).where(
        earlier.c.vehicle == given.c.vehicle, earlier.c.start_ms <= given.c.start_ms
    )
    first_ms = func.coalesce(last_before.correlate(given).scalar_subquery(), given.c.start_ms)
    return (
        select(_spans)
        .where(_spans.c.vehicle == given.c.vehicle)
        .where(_spans.c.start_ms >= first_ms, _spans.c.start_ms < given.c.end_ms)
        .where(_spans.c.end_ms > given.c.start_ms)
    )


def _find_last_final(given: CTE, _: str) -> Select[*tuple[Any, ...]]:
    final = select(func.max(_spans.c.start_ms)).where(_spans.c.vehicle == given.c.vehicle, _spans.c.final)
    in_repair = exists().where(schema.repairs.c.vehicle == given.c.vehicle)
    return select(given.c.vehicle, final.correlate(given).scalar_subquery()).where(~in_repair)


_FIND_TRIPS = find_keys(list(_trips.primary_key), _trips)
_PUT_TRIPS = upsert(
    _trips, lambda _, new: {spec.name: new[spec.name] for spec in _trips.c if not spec.primary_key}
)
_FIND_OVERLAPPED = find([_spans.c.vehicle, _spans.c.start_ms, _spans.c.end_ms], _find_overlapped)
_DELETE_SPANS = delete_keys(_spans)
_FIND_LAST_FINAL = Bulk([_spans.c.vehicle], _find_last_final)
_INSERT_SPANS = upsert(_spans)


def apply(connection: Connection, routes: Routes, wanted: Column) -> list[tuple[str, int, int]]:
    """Store the `wanted` spans, but for those whose trip has already reached their revision.

    Revisions are compared within a trip, so that a reconciler that lost its state is still heard. It may
    then take old fixes for new ones. The ranges of such spans are returned, to be repaired.
    """
    packed, rows = pack(routes), np.flatnonzero(wanted).tolist()
    trips = _load_trips(connection, {(packed[row].vehicle, packed[row].trip) for row in rows})
    fresh = [packed[row] for row in _advance(trips, packed, routes.spans, rows)]
    if not fresh:
        return []
    final_ms = dict(_FIND_LAST_FINAL.fetch(connection, sorted({(span.vehicle,) for span in fresh})))
    behind = [span for span in fresh if span.start_ms < (final_ms.get(span.vehicle) or EARLIEST_MS)]
    overlapped = _FIND_OVERLAPPED.fetch(connection, _ranges(fresh))
    stale = list({row[:2]: PackedSpan._make(row) for row in overlapped}.values())
    current = [span for span in _overlay([*sorted(stale), *fresh]) if span.fixes or span.stretches]
    _DELETE_SPANS.execute(connection, [span[:2] for span in stale])
    _INSERT_SPANS.execute(connection, current)

    trips |= _load_trips(connection, {(span.vehicle, span.trip) for span in stale} - trips.keys())
    for spans, sign in ((stale, -1), (current, 1)):
        if spans:
            changed = unpack(spans)
            _add_to_trips([trips[span.vehicle, span.trip] for span in spans], changed, sign)
    outdated.add(connection, [span[:3] for span in (*stale, *current)])
    for key in {(span.vehicle, span.trip) for span in stale if span.final}:
        _measure_again(connection, trips[key])
    _PUT_TRIPS.execute(connection, list(map(_trip_row, trips.values())))
    return [(span.vehicle.decode(), span.start_ms, span.end_ms - 1) for span in behind]


def _measure_again(connection: Connection, trip: Trip) -> None:
    """A repair can make a trip shorter, which adding to it cannot tell."""
    reaching_in = select(func.max(_spans.c.start_ms)).filter_by(vehicle=trip.vehicle)
    first_ms = connection.scalar(reaching_in.where(_spans.c.start_ms <= trip.start_ms)) or trip.start_ms
    spans = select(_spans).filter_by(vehicle=trip.vehicle, trip=trip.trip)
    spans = spans.where(_spans.c.start_ms.between(first_ms, trip.end_ms)).limit(_OUTER_SPANS)
    outer = [
        span
        for some in (spans, spans.where(func.length(_spans.c.stretches) > 0))
        for order in (_spans.c.start_ms, _spans.c.start_ms.desc())
        for span in connection.execute(some.order_by(order))
    ]
    if outer:
        trip.start_ms, trip.end_ms = trip.departed_ms, trip.arrived_ms = LATEST_MS, EARLIEST_MS
        _add_to_trips([trip] * len(outer), unpack(outer), 0)


def _load_trips(connection: Connection, keys: set[TripKey]) -> dict[TripKey, Trip]:
    stored = {row[:2]: Trip(*row) for row in _FIND_TRIPS.fetch(connection, sorted(keys))}
    return stored | {key: Trip(*key) for key in keys - stored.keys()}


def _advance(
    trips: dict[TripKey, Trip], packed: list[PackedSpan], spans: Spans, rows: list[int]
) -> list[int]:
    """Bring each trip up to its last span. Returns the rows of the spans that were not applied before."""
    revision, received_ms, camera = spans.revision.tolist(), spans.received_ms.tolist(), spans.camera.tolist()
    news = []
    for row in rows:
        trip = trips[packed[row].vehicle, packed[row].trip]
        if revision[row] > trip.revision:
            trip.revision, trip.received_ms = revision[row], max(trip.received_ms, received_ms[row])
            trip.camera = camera[row] or trip.camera
            trip.map = spans.map[row].encode() or trip.map  # a span that only clears has none
            trip.model = spans.model[row].encode() or trip.model
            news.append(row)
    return news


def _ranges(spans: Iterable[PackedSpan]) -> list[tuple[bytes, int, int]]:
    """The time that the spans cover, in as few ranges as possible."""
    ranges: list[tuple[bytes, int, int]] = []
    for vehicle, start_ms, end_ms in sorted(span[:3] for span in spans):
        if ranges and ranges[-1][0] == vehicle and start_ms <= ranges[-1][2]:
            ranges[-1] = (vehicle, ranges[-1][1], max(end_ms, ranges[-1][2]))
        else:
            ranges.append((vehicle, start_ms, end_ms))
    return ranges


def _overlay(spans: Iterable[PackedSpan]) -> list[PackedSpan]:
    """What is left when each span in turn replaces what lies in its range."""
    by_vehicle: dict[bytes, list[PackedSpan]] = defaultdict(list)
    for span in spans:
        if span.start_ms >= span.end_ms:
            continue
        laid, later = by_vehicle[span.vehicle], []
        while laid and laid[-1].end_ms > span.start_ms:
            old = laid.pop()
            if old.start_ms >= span.end_ms:
                later.append(old)
                continue
            if old.end_ms > span.end_ms:
                later.append(old.part(span.end_ms, old.end_ms))
            if old.start_ms < span.start_ms:
                laid.append(old.part(old.start_ms, span.start_ms))
        laid += [span, *reversed(later)]
    return [span for laid in by_vehicle.values() for span in laid]


def _add_to_trips(trip_of_span: Sequence[Trip], routes: Routes, sign: int) -> None:
    stretches, of_stretch, of_fix = routes.stretches, routes.span_of_stretches(), routes.span_of_fixes()
    length_mm = millimetres(stretches.length_m)
    on_motorway = stretches.road_class == RoadClass.MOTORWAY
    count = len(trip_of_span)
    extent_ms = _extents(
        count,
        (of_fix, routes.fixes.time_ms),
        (of_stretch, stretches.start_ms),
        (of_stretch, stretches.end_ms),
    )
    # A trip's id is the time of its first fix, and its first leg leads there from the fix before.
    own = stretches.start_ms >= routes.spans.trip[of_stretch] - _LONGEST_LEG_MS
    own &= stretches.evidence != Evidence.GAP
    driven_ms = _extents(
        count, (of_stretch[own], stretches.start_ms[own]), (of_stretch[own], stretches.end_ms[own])
    )
    sums = [
        np.bincount(of_stretch, mm, count).astype(np.int64) for mm in (length_mm, length_mm * on_motorway)
    ]
    sums.append(np.minimum(routes.spans.fix_count, sums[0] // _MM_PER_MOVING_FIX))
    per_span = np.column_stack(
        [*extent_ms, *driven_ms, sign * np.column_stack([routes.spans.fix_count, *sums])]
    )
    for trip, (start_ms, end_ms, departed_ms, arrived_ms, fixes, mm, motorway_mm, moving) in zip(
        trip_of_span, per_span.tolist(), strict=True
    ):
        trip.start_ms, trip.end_ms = min(trip.start_ms, start_ms), max(trip.end_ms, end_ms)
        trip.departed_ms, trip.arrived_ms = (
            min(trip.departed_ms, departed_ms),
            max(trip.arrived_ms, arrived_ms),
        )
        trip.fix_count += fixes
        trip.distance_mm += mm
        trip.motorway_mm += motorway_mm
        trip.moving_fixes += moving


def _extents(count: int, *times: tuple[Column, Column]) -> tuple[Column, Column]:
    """Each span's earliest and latest time, from pairs of span numbers and times."""
    first_ms, last_ms = np.full(count, LATEST_MS), np.full(count, EARLIEST_MS)
    for span, time_ms in times:
        np.minimum.at(first_ms, span, time_ms)
        np.maximum.at(last_ms, span, time_ms)
    return first_ms, last_ms

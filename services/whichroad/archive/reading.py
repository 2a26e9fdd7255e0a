"""Vehicles, trips, stretches and fixes out of the archive, as frames of bounded size.

No connection is held between frames, so a slow download keeps nobody waiting.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import polars as pl
from sqlalchemy import Double, LargeBinary, Select, Table, false, func, literal, select, tuple_

from whichroad.archive import schema
from whichroad.archive.database import Database
from whichroad.archive.packing import unpack
from whichroad.archive.rulebook import Rulebook
from whichroad.archive.selection import EARLIEST_MS, Selection, vehicle_groups
from whichroad.messages.layouts import FIX, ROUTES_VERSION, STRETCH
from whichroad.messages.routes import Camera, Routes
from whichroad.results.frames import fix_frame, stretch_frame
from whichroad.results.lines import Lines
from whichroad.results.rules import Rules, as_driven
from whichroad.results.runs import RunJoiner

_VEHICLES_PER_FRAME = 2500
_VEHICLES_PER_TRIP_QUERY = 50
_TRIPS_PER_FRAME = 1250
_SPANS_PER_QUERY = 250
# Of stretches or fixes. The first frame fills a page of the default size, and each is twice the last.
_FIRST_FRAME_ROWS, _MOST_FRAME_ROWS = 2000, 16_000


class _Part(NamedTuple):
    """What a reader wants of the spans."""

    column: str
    row_bytes: int
    unread: str  # a column that it has no need of


_STRETCHES = _Part("stretches", STRETCH.record(ROUTES_VERSION).itemsize, unread="fixes")
_FIXES = _Part("fixes", FIX.record(ROUTES_VERSION).itemsize, unread="points")


def vehicles(database: Database, selection: Selection, ignored_only: bool = False) -> Iterator[pl.DataFrame]:
    """The table `vehicles`. The selection's times are those at which a vehicle was last heard."""
    table = schema.vehicles
    wanted = select(table).where(
        table.c.received_ms >= selection.from_ms, table.c.received_ms < selection.to_ms
    )
    if ignored_only:
        wanted = wanted.where(table.c.camera > Camera.TRUSTED.value)
    for names in vehicle_groups(database, selection, _VEHICLES_PER_FRAME):
        in_group = wanted.where(table.c.vehicle.between(names[0], names[-1]) if names else false()).order_by(
            table.c.vehicle
        )
        yield _frame(database, table, in_group).with_columns(key_ms=0)


def trips(database: Database, selection: Selection) -> Iterator[pl.DataFrame]:
    """The rows of `trips` that overlap the selection's times."""
    table = schema.trips
    # A trip whose every fix was later given to another keeps its row, to remember its revision.
    wanted = select(table).where(*selection.driven_trips(), table.c.fix_count + table.c.distance_mm > 0)
    wanted = wanted.order_by(*table.primary_key).limit(_TRIPS_PER_FRAME)
    first = selection.cursor.vehicle.encode(), selection.cursor.key_ms
    for names in vehicle_groups(database, selection, _VEHICLES_PER_TRIP_QUERY):
        first = max(first, (names[0], EARLIEST_MS)) if names else first
        in_group = wanted.where(table.c.vehicle <= names[-1] if names else false())
        while True:
            rows = _frame(database, table, in_group.where(tuple_(*table.primary_key) >= first))
            yield rows.with_columns(key_ms="trip")
            if len(rows) < _TRIPS_PER_FRAME:
                break
            first = rows["vehicle"][-1].encode(), rows["trip"][-1] + 1


def trip_lines(database: Database, trips: pl.DataFrame) -> pl.Series:
    """The packed line of each row of a frame that `trips` gave."""
    periods = trips.group_by("vehicle", maintain_order=True).agg(pl.min("start_ms"), pl.max("end_ms") + 1)
    spans = (
        span
        for vehicle, from_ms, to_ms in periods.iter_rows()
        for span in _spans_of(database, vehicle.encode(), Selection(from_ms=from_ms, to_ms=to_ms), _STRETCHES)
    )
    parts: dict[tuple[str, int], list[bytes]] = defaultdict(list)
    for routes, _ in _in_frames(spans, _STRETCHES):
        for vehicle, trip, line in stretch_frame(routes).select("vehicle", "trip", "line").iter_rows():
            parts[vehicle, trip].append(line)
    lines = [b"".join(parts[key]) for key in trips.select("vehicle", "trip").iter_rows()]
    return Lines.unpack(pl.Series(lines, dtype=pl.Binary)).without_repeats().packed()


def stretches(
    database: Database, selection: Selection, rulebook: Rulebook | None = None
) -> Iterator[pl.DataFrame]:
    """Frames as `join_runs` gives them. A run that crosses the selection's edge is cut between its pieces.

    With no `rulebook` they are a car's, in no region.
    """
    joiner = RunJoiner()
    for routes, last in _routes(database, selection, _STRETCHES):
        pieces = stretch_frame(routes)
        pieces = as_driven(pieces, rulebook.for_rows(pieces) if rulebook else Rules())
        runs = joiner.add(selection.in_time(pieces), last)
        yield selection.from_cursor(runs.with_columns(key_ms="time_ms"))


def fixes(database: Database, selection: Selection) -> Iterator[pl.DataFrame]:
    for routes, _ in _routes(database, selection, _FIXES):
        yield selection.from_cursor(selection.in_time(fix_frame(routes)).with_columns(key_ms="time_ms"))


def _frame(database: Database, table: Table, query: Select[Any]) -> pl.DataFrame:
    with database.reading() as connection:
        return frame_of(table, connection.execute(query).all())


def frame_of(table: Table, rows: Sequence[Sequence[Any]]) -> pl.DataFrame:
    kinds: dict[type, pl.DataType] = {LargeBinary: pl.Binary(), Double: pl.Float64()}
    columns = list(zip(*rows, strict=True)) or [()] * len(table.c)
    frame = pl.DataFrame(
        pl.Series(spec.name, values, kinds.get(type(spec.type), pl.Int64))
        for spec, values in zip(table.c, columns, strict=True)
    )
    return frame.cast({pl.Binary: pl.String})


def _routes(database: Database, selection: Selection, part: _Part) -> Iterator[tuple[Routes, bool]]:
    """The spans that reach into the selection, `_in_frames`."""
    names = chain.from_iterable(vehicle_groups(database, selection, _VEHICLES_PER_FRAME))
    return _in_frames((span for name in names for span in _spans_of(database, name, selection, part)), part)


def _in_frames(spans: Iterable[Any], part: _Part) -> Iterator[tuple[Routes, bool]]:
    """Each with whether it is the last. They start small, so that a page costs little more than its rows."""
    gathered: list[Any] = []
    gathered_bytes, frame_rows = 0, _FIRST_FRAME_ROWS
    for span in spans:
        if gathered_bytes >= frame_rows * part.row_bytes:
            yield unpack(gathered), False
            gathered, gathered_bytes, frame_rows = [], 0, min(2 * frame_rows, _MOST_FRAME_ROWS)
        gathered.append(span)
        gathered_bytes += max(len(getattr(span, part.column)), part.row_bytes)
    yield unpack(gathered), True


def _spans_of(database: Database, vehicle: bytes, selection: Selection, part: _Part) -> Iterator[Any]:
    spans, trips = schema.spans.c, schema.trips.c
    from_ms, to_ms = selection.from_ms, selection.to_ms
    if vehicle == selection.cursor.vehicle.encode():
        # From just before the cursor, to see which pieces there only continue a run of the previous page.
        from_ms = max(from_ms, selection.cursor.key_ms - 1)
    its_spans = [spans.vehicle == vehicle]
    with database.reading() as connection:
        if selection.trip is not None:
            this_trip = select(trips.start_ms, trips.end_ms).filter_by(vehicle=vehicle, trip=selection.trip)
            if not (trip := connection.execute(this_trip).first()):
                return
            from_ms, to_ms = max(from_ms, trip.start_ms), min(to_ms, trip.end_ms + 1)
        reaching_in = select(func.max(spans.start_ms)).where(*its_spans, spans.start_ms <= from_ms)
        from_ms = connection.scalar(select(func.coalesce(reaching_in.scalar_subquery(), from_ms))) or 0
    if selection.trip is not None:
        its_spans.append(spans.trip == selection.trip)
    wanted = (
        select(*(literal(b"") if spec.name == part.unread else spec for spec in spans))
        .where(*its_spans, spans.start_ms < to_ms)
        .order_by(spans.start_ms)
        .limit(_SPANS_PER_QUERY)
    )
    while True:
        with database.reading() as connection:
            rows = connection.execute(wanted.where(spans.start_ms >= from_ms)).all()
        yield from rows
        if len(rows) < _SPANS_PER_QUERY:
            return
        from_ms = rows[-1].end_ms

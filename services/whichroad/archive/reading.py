"""Vehicles, trips, stretches and fixes out of the archive, as frames of bounded size.

No connection is held between frames, so a slow download keeps nobody waiting.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from sqlalchemy import Double, LargeBinary, Select, Table, false, func, literal, select

from whichroad.archive import schema
from whichroad.archive.database import Database
from whichroad.archive.packing import unpack
from whichroad.archive.rulebook import Rulebook
from whichroad.archive.selection import Selection, vehicle_groups
from whichroad.messages.routes import Camera, Routes
from whichroad.results.frames import fix_frame, stretch_frame
from whichroad.results.rules import Rules, as_driven
from whichroad.results.runs import RunJoiner

_VEHICLES_PER_FRAME = 2500
_VEHICLES_PER_TRIP_FRAME = 50
_SPANS_PER_STRETCH_FRAME = 4000
_SPANS_PER_FIX_FRAME = 1000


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
    for names in vehicle_groups(database, selection, _VEHICLES_PER_TRIP_FRAME):
        in_group = wanted.where(table.c.vehicle.in_(names)).order_by(table.c.vehicle, table.c.trip)
        yield selection.from_cursor(_frame(database, table, in_group).with_columns(key_ms="trip"))


def stretches(
    database: Database, selection: Selection, rulebook: Rulebook | None = None
) -> Iterator[pl.DataFrame]:
    """Frames as `join_runs` gives them. A run that crosses the selection's edge is cut between its pieces.

    With no `rulebook` they are a car's, in no region.
    """
    joiner = RunJoiner()
    for routes, last in _spans(database, selection, _SPANS_PER_STRETCH_FRAME, unread=("fixes",)):
        pieces = stretch_frame(routes)
        pieces = as_driven(pieces, rulebook.for_rows(pieces) if rulebook else Rules())
        runs = joiner.add(selection.in_time(pieces), last)
        yield selection.from_cursor(runs.with_columns(key_ms="time_ms"))


def fixes(database: Database, selection: Selection) -> Iterator[pl.DataFrame]:
    for routes, _ in _spans(database, selection, _SPANS_PER_FIX_FRAME, unread=("points",)):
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


def _spans(
    database: Database, selection: Selection, size: int, unread: Sequence[str]
) -> Iterator[tuple[Routes, bool]]:
    """The spans that reach into the selection, about `size` at a time, and whether they are the last."""
    gathered: list[Any] = []
    for names in vehicle_groups(database, selection, _VEHICLES_PER_FRAME):
        for name in names:
            for rows in _spans_of(database, name, selection, size, unread):
                if len(gathered) >= size:
                    yield unpack(gathered), False
                    gathered = []
                gathered += rows
    yield unpack(gathered), True


def _spans_of(
    database: Database, vehicle: bytes, selection: Selection, size: int, unread: Sequence[str]
) -> Iterator[Sequence[Any]]:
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
        select(*(literal(b"") if spec.name in unread else spec for spec in spans))
        .where(*its_spans, spans.start_ms < to_ms)
        .order_by(spans.start_ms)
        .limit(size)
    )
    while True:
        with database.reading() as connection:
            rows = connection.execute(wanted.where(spans.start_ms >= from_ms)).all()
        yield rows
        if len(rows) < size:
            return
        from_ms = rows[-1].end_ms

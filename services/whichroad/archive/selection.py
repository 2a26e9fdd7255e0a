"""Which part of the archive a reader wants.

Readers yield frames in the order of `vehicle` and a column `key_ms`, so one kind of cursor pages them all.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl
from sqlalchemy import ColumnElement, Table, select

from whichroad.archive import schema
from whichroad.archive.database import Database
from whichroad.messages.observations import spellings

EARLIEST_MS, LATEST_MS = -(2**62), 2**62


class Cursor(NamedTuple):
    """Where a page starts: `skip` rows after the first that has this vehicle and key."""

    vehicle: str = ""
    key_ms: int = EARLIEST_MS
    skip: int = 0


@dataclass(frozen=True)
class Selection:
    vehicle: str | None = None
    trip: int | None = None
    from_ms: int = EARLIEST_MS
    to_ms: int = LATEST_MS  # not included
    cursor: Cursor = Cursor()

    def of_vehicle(self, table: Table) -> list[ColumnElement[bool]]:
        if self.vehicle is None:
            return [table.c.vehicle >= self.cursor.vehicle.encode()]
        names = [name.encode() for name in spellings(self.vehicle) if name >= self.cursor.vehicle]
        return [table.c.vehicle.in_(names)]

    def overlapping_trips(self) -> list[ColumnElement[bool]]:
        trips = schema.trips.c
        in_time = [trips.end_ms >= self.from_ms, trips.start_ms < self.to_ms]
        return in_time if self.trip is None else [*in_time, trips.trip == self.trip]

    def driven_trips(self) -> list[ColumnElement[bool]]:
        """Those that overlap by more than the gap before them or the parking after them."""
        trips = schema.trips.c
        never_moved = trips.departed_ms > trips.arrived_ms
        return [
            *self.overlapping_trips(),
            trips.trip < self.to_ms,
            never_moved | (trips.arrived_ms >= self.from_ms),
        ]

    def ranges(self, vehicles: list[bytes]) -> list[tuple[bytes, int, int]]:
        """The selected time of each, less what earlier pages held."""
        resumed, resumed_ms = self.cursor.vehicle.encode(), max(self.from_ms, self.cursor.key_ms)
        return [(name, resumed_ms if name == resumed else self.from_ms, self.to_ms) for name in vehicles]

    def in_time(self, rows: pl.DataFrame, time: str = "time_ms") -> pl.DataFrame:
        return rows.filter(pl.col(time).is_between(self.from_ms, self.to_ms, closed="left"))

    def from_cursor(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(
            (pl.col("vehicle") != self.cursor.vehicle) | (pl.col("key_ms") >= self.cursor.key_ms)
        )


def vehicle_groups(database: Database, selection: Selection, size: int) -> Iterator[list[bytes]]:
    """The names of the selected vehicles, in order and `size` at a time. The last group may be empty."""
    name = schema.vehicles.c.vehicle
    wanted = select(name).where(*selection.of_vehicle(schema.vehicles)).order_by(name).limit(size)
    last = b""
    while True:
        with database.reading() as connection:
            names = list(connection.scalars(wanted.where(name > last)))
        yield names
        if len(names) < size:
            return
        last = names[-1]

"""Telling that a drive is stored already at other times, as when its file is read in another time zone."""

import time

import polars as pl

from whichroad.archive import history
from whichroad.archive.database import Database
from whichroad.errors import InputError
from whichroad.messages.observations import Observations
from whichroad.messages.row_order import is_valid
from whichroad.messages.times import HOUR_MS, QUARTER_HOUR_MS, iso_second
from whichroad.runtime.clock import now_ms

_FURTHEST_MS = 23 * HOUR_MS  # between two zones; a drive that is copied to another day is not one
_LOOK_EVERY_MS = 24 * HOUR_MS
_PATIENCE_S = 20  # the last row may never come: it may have been refused or erased
_LEAST_PLACES = 5  # no receiver repeats so many exactly, and all by the same time


class Copies:
    """Takes one file after another, with each vehicle's rows in time order."""

    def __init__(self, database: Database) -> None:
        self._database, self._began_ms = database, 0
        self._looked = "", 0  # at which vehicle, and at what time
        # Of the files before: each vehicle's last time, and until when to wait for the archive to have it.
        self._under_way: dict[str, tuple[int, float]] = {}

    def begin_file(self) -> None:
        self._began_ms, self._looked = now_ms(), ("", 0)
        self._under_way = {name: it for name, it in self._under_way.items() if it[1] > time.monotonic()}

    def note_kept(self, rows: Observations) -> None:
        self._under_way[rows.vehicle[0]] = int(rows.time_ms[-1]), time.monotonic() + _PATIENCE_S

    def refuse(self, rows: Observations) -> None:
        """Raises InputError if they are a copy of what was received before their file."""
        vehicle, first_ms = rows.vehicle[0], int(rows.time_ms[0])
        if self._looked[0] != vehicle:
            self._wait_for_the_last_file(vehicle)
            self._looked = vehicle, first_ms - _LOOK_EVERY_MS
        if first_ms < self._looked[1] + _LOOK_EVERY_MS:
            return
        given = _places(rows[rows.time_ms < first_ms + _LOOK_EVERY_MS]).unique(["lat", "lon"], keep="none")
        if len(given) >= _LEAST_PLACES:  # else it stands, and the next rows are tried
            self._looked = vehicle, first_ms
            around = first_ms - _FURTHEST_MS, int(given["time_ms"].to_numpy().max()) + _FURTHEST_MS + 1
            stored = self._stored(vehicle, *around)
            if late_ms := _offset_ms(given, _places(stored[stored.received_ms <= self._began_ms])):
                raise InputError(
                    f"{vehicle}: its drive of {iso_second(first_ms)} is stored already, "
                    f"{abs(late_ms) / HOUR_MS:g} h {'later' if late_ms > 0 else 'earlier'}, and would "
                    "count twice; give the zone of that load, or if that was wrong, erase the vehicle first"
                )

    def _wait_for_the_last_file(self, vehicle: str) -> None:
        last_ms, deadline_s = self._under_way.pop(vehicle, (0, 0))
        while time.monotonic() < deadline_s and not len(self._stored(vehicle, last_ms, last_ms + 1)):
            time.sleep(0.1)

    def _stored(self, vehicle: str, from_ms: int, to_ms: int) -> Observations:
        with self._database.reading() as connection:
            return history.between(connection, vehicle.encode(), from_ms, to_ms)


def _places(rows: Observations) -> pl.DataFrame:
    rows = rows[is_valid(rows.lat, rows.lon)]
    return pl.DataFrame({"lat": rows.lat, "lon": rows.lon, "time_ms": rows.time_ms}).unique()


def _offset_ms(given: pl.DataFrame, stored: pl.DataFrame) -> int:
    """By how much the stored copy is later, or 0 if there is none."""
    offset = pl.col("offset")
    offsets = given.join(stored, ["lat", "lon"]).select(offset=pl.col("time_ms_right") - pl.col("time_ms"))
    offsets = offsets.filter(offset % QUARTER_HOUR_MS == 0, offset.abs() <= _FURTHEST_MS)
    counts = dict(offsets.group_by("offset").len().rows())
    best = max(counts, key=lambda it: (counts[it], it == 0), default=0)
    return int(best) if counts.get(best, 0) >= _LEAST_PLACES else 0

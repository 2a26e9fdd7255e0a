"""Telling that a drive is stored already at other times, as when its file is read in another time zone."""

from dataclasses import dataclass

import polars as pl

from whichroad.archive import history
from whichroad.archive.database import Database
from whichroad.errors import InputError
from whichroad.messages.observations import Observations
from whichroad.messages.row_order import is_valid
from whichroad.messages.times import HOUR_MS, QUARTER_HOUR_MS, iso_second

_FURTHEST_MS = 23 * HOUR_MS  # between two zones; a drive that is copied to another day is not one
_LOOK_EVERY_MS = 24 * HOUR_MS
_LEAST_PLACES = 5  # no receiver repeats so many exactly, and all by the same time


@dataclass
class Copies:
    """Give it each vehicle's rows in time order. It compares them with what was received `before_ms`."""

    database: Database
    before_ms: int
    _looked: tuple[str, int] = "", 0  # at which vehicle, and at what time

    def refuse(self, rows: Observations) -> None:
        """Raises InputError if they are such a copy."""
        vehicle, first_ms = rows.vehicle[0], int(rows.time_ms[0])
        if self._looked[0] == vehicle and first_ms < self._looked[1] + _LOOK_EVERY_MS:
            return
        given = _places(rows[rows.time_ms < first_ms + _LOOK_EVERY_MS]).unique(["lat", "lon"], keep="none")
        if len(given) >= _LEAST_PLACES:  # else it stands, and the next rows are tried
            self._looked = vehicle, first_ms
            around = first_ms - _FURTHEST_MS, int(given["time_ms"].to_numpy().max()) + _FURTHEST_MS + 1
            with self.database.reading() as connection:
                stored = history.between(connection, vehicle.encode(), *around)
            if late_ms := _offset_ms(given, _places(stored[stored.received_ms < self.before_ms])):
                raise InputError(
                    f"{vehicle}: its drive of {iso_second(first_ms)} is stored already, "
                    f"{abs(late_ms) / HOUR_MS:g} h {'later' if late_ms > 0 else 'earlier'}, and would "
                    "count twice; give the zone of that load, or if that was wrong, erase the vehicle first"
                )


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

"""Telling that a drive is stored already at other times, as when its file is read in another time zone."""

import time
from itertools import pairwise

import numpy as np
import polars as pl

from whichroad.archive import erasure, history
from whichroad.archive.database import Database
from whichroad.errors import InputError
from whichroad.messages.observations import Observations
from whichroad.messages.row_order import is_valid
from whichroad.messages.times import DAY_MS, HOUR_MS, QUARTER_HOUR_MS, iso_second
from whichroad.runtime.clock import now_ms

_FURTHEST_MS = 23 * HOUR_MS  # between two zones; a drive that is copied to another day is not one
_LEAST_PLACES = 5
_LEAST_SHARE = 0.9  # of the fixes whose time is stored too. Two runs of a timetable agree in far fewer
_PATIENCE_MS = 20_000  # for a row that may never come, since it may have been refused


class Copies:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._under_way: dict[str, tuple[int, int]] = {}  # each vehicle's last time, and when it was kept

    def begin_file(self) -> None:
        self._under_way = {
            name: it for name, it in self._under_way.items() if now_ms() < it[1] + _PATIENCE_MS
        }

    def note_kept(self, rows: Observations) -> None:
        """Of one vehicle. The next file waits until the archive has them."""
        self._under_way[rows.vehicle[0]] = int(rows.time_ms[-1]), now_ms()

    def refuse(self, rows: Observations) -> None:
        """Raises InputError if any of these rows, of one vehicle and in time order, are such a copy."""
        vehicle = rows.vehicle[0]
        self._wait_for_the_last_file(vehicle)
        days = np.flatnonzero(np.diff(rows.time_ms // DAY_MS)) + 1
        for first, stop in pairwise([0, *days.tolist(), len(rows)]):
            first_ms, last_ms = rows.time_ms[[first, stop - 1]].tolist()
            with self._database.reading() as connection:
                around = first_ms - _FURTHEST_MS, last_ms + _FURTHEST_MS + 1
                stored = history.between(connection, vehicle.encode(), *around)
            if len(stored) and (late_ms := _offset_ms(_places(rows[first:stop]), _places(stored))):
                raise InputError(
                    f"{vehicle}: its driving of {iso_second(first_ms)[:10]} is stored already, "
                    f"{abs(late_ms) / HOUR_MS:g} h {'later' if late_ms > 0 else 'earlier'}, and would "
                    "count twice; give the zone of that load, or if that was wrong, erase the vehicle first"
                )

    def _wait_for_the_last_file(self, vehicle: str) -> None:
        last_ms, kept_ms = self._under_way.pop(vehicle, (0, 0))
        while now_ms() < kept_ms + _PATIENCE_MS:
            with self._database.reading() as connection:
                is_erased = erasure.erased_ms(connection, [vehicle]).get(vehicle, 0) >= kept_ms
                if is_erased or len(history.between(connection, vehicle.encode(), last_ms, last_ms + 1)):
                    return
            time.sleep(0.1)


def _places(rows: Observations) -> pl.DataFrame:
    rows = rows[is_valid(rows.lat, rows.lon)]
    return pl.DataFrame({"lat": rows.lat, "lon": rows.lon, "time_ms": rows.time_ms}).unique()


def _offset_ms(given: pl.DataFrame, stored: pl.DataFrame) -> int:
    """By how much the stored copy is later, or 0 if there is none."""
    given = given.unique(["lat", "lon"], keep="none")  # a vehicle that stands repeats itself at any offset
    offset = pl.col("offset")
    offsets = given.join(stored, ["lat", "lon"]).select(offset=pl.col("time_ms_right") - pl.col("time_ms"))
    offsets = offsets.filter(offset % QUARTER_HOUR_MS == 0, offset.abs() <= _FURTHEST_MS)
    counts = dict(offsets.group_by("offset").len().rows())
    best = int(max(counts, key=lambda it: (counts[it], it == 0), default=0))
    compared = int((given["time_ms"] + best).is_in(stored["time_ms"].implode()).sum())
    return best if counts.get(best, 0) >= max(_LEAST_PLACES, _LEAST_SHARE * compared) else 0

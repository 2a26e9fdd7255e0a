"""Mends a clock that is set back in mid-drive. Sorted by time, the rows on both sides would be shuffled."""

import numpy as np
import polars as pl

from whichroad.ingest.tracks.fixes import HAS_FIX, places_of
from whichroad.ingest.tracks.problems import quoted
from whichroad.ingest.tracks.source import Source
from whichroad.messages.clocks import has_room, steps_back
from whichroad.messages.table import Column

_WHAT = "steps mended: the clock went back in mid-drive, so the rows up to the next stop are timed later"


class ClockSteps:
    """Takes a file's blocks in order. Rows that are merely late or unsorted do not carry the drive on."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._ahead: dict[str, tuple[int, int, Column]] = {}  # the shift, and the last fix's time and place

    def mended(self, rows: pl.DataFrame) -> pl.DataFrame:
        goes_back = (pl.col("time_ms").diff() < 0).over("vehicle")
        suspects = {*rows.select("vehicle", "time_ms").filter(goes_back)["vehicle"], *self._ahead}
        if not suspects:
            return rows
        fixes = rows.with_row_index().filter(HAS_FIX & pl.col("vehicle").is_in(list(suspects)))
        fixes = fixes.sort("vehicle", maintain_order=True)
        vehicles, time_ms, places = fixes["vehicle"], fixes["time_ms"].to_numpy().copy(), places_of(fixes)
        for vehicle, (shift_ms, last_ms, last_place) in self._ahead.items():
            first, stop = (vehicles.search_sorted(vehicle, side) for side in ("left", "right"))
            times = np.append(last_ms, time_ms[first:stop])
            _shift(shift_ms, times, np.vstack([last_place, places[first:stop]]))
            time_ms[first:stop] = times[1:]
        for row in steps_back(vehicles.rle_id().to_numpy(), time_ms, places).tolist():
            vehicle, back_ms = vehicles[row], int(time_ms[row - 1] - time_ms[row])
            where = f"vehicle {quoted(vehicle)}, {self._source.place(fixes['line'][row])}"
            self._source.count(_WHAT, f"{where}, by {back_ms / 1000:g} s")
            own = slice(row, vehicles.search_sorted(vehicle, "right"))
            _shift(back_ms + int(time_ms[row + 1] - time_ms[row]), time_ms[own], places[own])
        shifts_ms = pl.Series(time_ms) - fixes["time_ms"]
        ends = fixes.with_columns(shift_ms=shifts_ms).group_by("vehicle").last()
        for vehicle, shift_ms, last_ms, *place in ends.select(
            "vehicle", "shift_ms", "time_ms", "lat", "lon"
        ).rows():
            self._ahead[vehicle] = shift_ms, last_ms, np.array(place)
            if not shift_ms:
                del self._ahead[vehicle]
        return rows.with_columns(rows["time_ms"].clone().scatter(fixes["index"], time_ms))


def _shift(shift_ms: int, time_ms: Column, places: Column) -> None:
    """In place, up to a silence or stop that has room for the shift, or a row of another time altogether."""
    others = np.flatnonzero(np.diff(time_ms) < -shift_ms)
    stop = others[0] + 1 if len(others) else len(time_ms)
    room = np.flatnonzero(has_room(np.maximum.accumulate(time_ms[:stop]), places[:stop], shift_ms))
    if len(room):
        time_ms[: room[0]] = np.minimum(time_ms[: room[0]] + shift_ms, time_ms[room[0]])
    else:
        time_ms[:stop] += shift_ms

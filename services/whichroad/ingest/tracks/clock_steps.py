"""Mends a clock that is set back in mid-drive. Sorted by time, the rows on both sides would be shuffled."""

import numpy as np
import polars as pl

from whichroad.ingest.tracks.fixes import HAS_FIX, places_of
from whichroad.ingest.tracks.problems import quoted
from whichroad.ingest.tracks.source import Source
from whichroad.messages.steps import metres_between, steps_m
from whichroad.messages.table import Column
from whichroad.messages.times import HOUR_MS

_LONGEST_STEP_MS = 2 * HOUR_MS
_MOVING_MPS = 3.0
_DRIVABLE_MPS = 40.0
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
        for row in _steps_back(vehicles.rle_id().to_numpy(), time_ms, places).tolist():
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
    """In place, up to a silence that has room for the shift, or a row of another time altogether."""
    steps_ms = np.diff(time_ms)
    ends = (steps_ms - shift_ms > 1000 * steps_m(places) / _DRIVABLE_MPS) | (steps_ms < -shift_ms)
    time_ms[: ends.argmax() + 1 if ends.any() else None] += shift_ms


def _steps_back(vehicle: Column, time_ms: Column, places: Column) -> Column:
    """The rows that are dated before the last, yet go straight on at the pace of the legs around."""
    steps_ms = np.diff(time_ms)
    legs = np.flatnonzero((steps_ms < 0) & (steps_ms > -_LONGEST_STEP_MS))
    legs = legs[(legs >= 2) & (legs < len(steps_ms) - 2)]
    around = legs[:, None] + np.array([-2, -1, 1, 2])
    metres, beside_ms = steps_m(places), steps_ms[around]
    usual_m = metres[around].mean(axis=1)
    across_m = metres_between(places[legs - 1], places[legs + 2])
    is_step = (
        (vehicle[legs - 2] == vehicle[legs + 3])
        & (beside_ms.max(axis=1) < 3 * beside_ms.min(axis=1))
        & (1000 * metres[around] > _MOVING_MPS * beside_ms).all(axis=1)
        & (np.abs(metres[legs] - usual_m) < usual_m / 2)
        & (across_m > 0.8 * (metres[legs - 1] + metres[legs] + metres[legs + 1]))
    )
    return np.asarray(legs[is_step] + 1)

"""Mends a clock that is set back in mid-drive. Sorted by time, the rows on both sides would be shuffled."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
import polars as pl

from whichroad.ingest.tracks.fixes import HAS_FIX, SCHEMA, places_of, retimed
from whichroad.ingest.tracks.problems import Problems, quoted
from whichroad.ingest.tracks.source import Source
from whichroad.messages.clocks import LONGEST_STEP_MS, has_room, steps_back
from whichroad.messages.table import Column
from whichroad.results.spill import ORDER, sorted_rows

_WHAT = "steps mended: the clock went back in mid-drive, so the rows up to the next stop are timed later"
_MOST_HELD_ROWS = 50_000
_VEHICLE, _TURN = pl.col("vehicle"), pl.col("line").abs()


def without_clock_steps(
    chunks: Iterable[pl.DataFrame], files: Sequence[str], problems: Problems
) -> Iterator[pl.DataFrame]:
    """The chunks are in order of vehicle and time, and stay so. Their `file` is an index into `files`.

    This comes after the sort, since a block of a large fleet's file has too few rows of each vehicle.
    """
    held: list[pl.DataFrame] = []
    for chunk, following in pairwise(chain(chunks, [pl.DataFrame(schema=SCHEMA)])):
        rows = _mended(sorted_rows([*held, chunk]) if held else chunk, files, problems)
        vehicle, last_ms = chunk.select(ORDER).row(-1)
        held, stop = [], len(rows)
        if vehicle in following["vehicle"].head(1):  # it goes on there, and so may a step
            own = rows.tail(_MOST_HELD_ROWS).filter(vehicle=vehicle)
            from_ms = np.clip(own["time_ms"][0], last_ms - 2 * LONGEST_STEP_MS, last_ms)
            held = [rows.filter(pl.col("time_ms") >= from_ms, vehicle=vehicle)]
            stop -= len(held[0])
        yield rows[:stop]


def _mended(rows: pl.DataFrame, files: Sequence[str], problems: Problems) -> pl.DataFrame:
    files_on = pl.col("file").cast(pl.Int64).diff()
    goes_back = ((files_on < 0) | (files_on == 0) & (_TURN.diff() < 0)) & _VEHICLE.eq(_VEHICLE.shift())
    suspects = rows.select(_VEHICLE.filter(goes_back).unique()).to_series()
    if suspects.is_empty():
        return rows
    fixes = rows.with_row_index().filter(HAS_FIX, _VEHICLE.is_in(suspects.implode()), _TURN.is_not_null())
    fixes = _as_logged(fixes)
    tracks, time_ms, places = (
        fixes["vehicle"].rle_id().to_numpy(),
        fixes["time_ms"].to_numpy().copy(),
        places_of(fixes),
    )
    firsts = np.flatnonzero(np.append(True, (np.diff(time_ms) != 0) | (np.diff(tracks) != 0)))
    steps = firsts[steps_back(tracks[firsts], time_ms[firsts], places[firsts])].tolist()
    for row, next_step in pairwise([*steps, len(fixes)]):
        vehicle, file, line = fixes.select("vehicle", "file", "line").row(row)
        back_ms = int(time_ms[row - 1] - time_ms[row])
        problems.count(
            files[file], _WHAT, f"vehicle {quoted(vehicle)}, {Source.place(line)}, by {back_ms / 1000:g} s"
        )
        # A shift that gets as far as the next step makes that one longer, and so goes on.
        own = slice(row, min(np.searchsorted(tracks, tracks[row], "right"), next_step))
        next_ms = time_ms[firsts[np.searchsorted(firsts, row) + 1]]
        _shift(back_ms + int(next_ms - time_ms[row]), time_ms[own], places[own])
    return retimed(rows, rows["time_ms"].clone().scatter(fixes["index"], time_ms)) if steps else rows


def _as_logged(fixes: pl.DataFrame) -> pl.DataFrame:
    """Each vehicle's files in turn, and each file's rows. One that lists the newest first is turned round."""
    fixes = fixes.select("index", *ORDER, "lat", "lon", "file", "line").sort("vehicle", "file", _TURN)
    direction = pl.when(pl.col("time_ms").diff().sign().sum() < 0).then(-1).otherwise(1)
    return fixes.sort("vehicle", "file", _TURN * direction.over("vehicle", "file"))


def _shift(shift_ms: int, time_ms: Column, places: Column) -> None:
    """In place, up to a silence or stop that has room for the shift, or a row of another time altogether."""
    others = np.flatnonzero(np.diff(time_ms) < -shift_ms)
    stop = others[0] + 1 if len(others) else len(time_ms)
    room = np.flatnonzero(has_room(np.maximum.accumulate(time_ms[:stop]), places[:stop], shift_ms))
    if len(room):
        time_ms[: room[0]] = np.minimum(time_ms[: room[0]] + shift_ms, time_ms[room[0]])
    else:
        time_ms[:stop] += shift_ms

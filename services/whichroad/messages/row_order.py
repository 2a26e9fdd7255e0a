"""Times for fixes that share one, from the order of their rows.

Fixes in different places share a time for one of three reasons:

- The clock is coarse, as when times are cut to the minute. They are spread evenly over its tick.
- The clock has stopped, or an export gave every point one time. They are timed by the distance between them.
- Two devices report under one name. Their rows are not one path, so they keep their time.
"""

import numpy as np

from whichroad.messages.steps import FASTEST_MPS, metres_between, nominal_ms, steps_m
from whichroad.messages.table import Column

_COARSEST_TICK_MS = 15 * 60_000  # spreading over a longer one would turn a drive into a crawl
_MOVING_M = 30.0  # less than this from one time to the next may be noise, which has no order
_LEAST_SHARE = 0.2  # of the way to the next time; a second receiver in the same vehicle covers less
_HOLE_MPS = 35.0
_LONG_RUN = 4  # so many fixes at one time are no glitch, and may well bend or turn back


def is_valid(lat: Column, lon: Column) -> Column:
    return np.asarray((np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0)))


def own_times(vehicle: Column, time_ms: Column, lat: Column, lon: Column) -> Column:
    """Each row's time. Rows are sorted by vehicle and time, and are otherwise in the sender's order.

    No time moves back, or reaches the vehicle's next one. A row that repeats another shares its time still,
    and a row with no valid fix keeps its own.
    """
    times = time_ms.copy()
    rows = np.flatnonzero(is_valid(lat, lon))
    vehicle, places = vehicle[rows], np.column_stack([lat, lon])[rows]
    shared = (np.diff(vehicle) == 0) & (np.diff(time_ms[rows]) == 0) & np.diff(places, axis=0).any(axis=1)
    affected = np.unique(vehicle[1:][shared])
    for own in map(slice, np.searchsorted(vehicle, affected), np.searchsorted(vehicle, affected, "right")):
        times[rows[own]] = _of_one_vehicle(time_ms[rows[own]], places[own])
    return times


class _Runs:
    """The runs of rows that have one time."""

    def __init__(self, time_ms: Column) -> None:
        self.first = np.flatnonzero(np.diff(time_ms, prepend=time_ms[0] - 1))
        self.count = np.diff(self.first, append=len(time_ms))
        self.last = self.first + self.count - 1
        self.of_row = np.repeat(np.arange(len(self.first)), self.count)
        self.to_next_ms = np.diff(time_ms[self.first], append=np.inf)
        self.followed = np.flatnonzero(self.to_next_ms <= _COARSEST_TICK_MS)


def _of_one_vehicle(time_ms: Column, places: Column) -> Column:
    runs, order = _Runs(time_ms), np.arange(len(time_ms))
    if _is_newest_first(runs, places):
        order = (runs.first + runs.last)[runs.of_row] - order
    places = places[order]
    original = first_copies(time_ms, places)
    distinct = np.flatnonzero(original == np.arange(len(time_ms)))
    distinct_runs = _Runs(time_ms[distinct])
    if _are_two_devices(distinct_runs, places[distinct]):
        return time_ms
    offsets_ms = np.zeros(len(time_ms), np.int64)
    offsets_ms[distinct], fits_tick = _over_the_tick(distinct_runs, places[distinct])
    offsets_ms = offsets_ms[original]
    for run in np.flatnonzero(~fits_tick & (distinct_runs.count >= min(_LONG_RUN, len(distinct)))):
        rows = slice(runs.first[run], runs.last[run] + 1)
        offsets_ms[rows] = _by_distance(steps_m(places[rows]), runs.to_next_ms[run])
    return np.asarray(time_ms + offsets_ms[order])


def _is_newest_first(runs: _Runs, places: Column) -> bool:
    """Sorting such a file by time leaves each run backwards, so the next run joins its first row."""
    this, following = runs.followed, runs.followed + 1
    forwards = metres_between(places[runs.last[this]], places[runs.first[following]]).sum()
    backwards = metres_between(places[runs.first[this]], places[runs.last[following]]).sum()
    within = metres_between(places[runs.first[this]], places[runs.last[this]]).sum()
    return bool(forwards - backwards > within / 2)


def first_copies(time_ms: Column, places: Column) -> Column:
    """For each row, the first row with the same time and place."""
    order = np.lexsort((*places.T, time_ms))
    is_new = np.append(True, (np.diff(time_ms[order]) != 0) | np.diff(places[order], axis=0).any(axis=1))
    original = np.empty_like(order)
    original[order] = order[is_new][np.cumsum(is_new) - 1]
    return original


def _are_two_devices(runs: _Runs, places: Column) -> bool:
    """On one path, the middle of a run lies on the way from its start to the next run's. Most runs decide."""
    shared = runs.followed[runs.count[runs.followed] > 1]
    first, count = runs.first[shared], runs.count[shared]
    start, middle, end = places[first], places[first + count // 2], places[first + count]
    whole, done, left = metres_between(start, end), metres_between(start, middle), metres_between(middle, end)
    on_the_way = (done > _LEAST_SHARE * whole) & ((count >= _LONG_RUN) | (np.maximum(done, left) < whole))
    votes = on_the_way[np.maximum(whole, done) > _MOVING_M]
    return bool(2 * votes.sum() < len(votes))


def _over_the_tick(runs: _Runs, places: Column) -> tuple[Column, Column]:
    """Each row's offset from its time, and for each run whether most of its steps can be driven in a tick."""
    tick_ms = runs.to_next_ms[runs.followed].min() if len(runs.followed) else 0
    step_ms = (tick_ms / runs.count)[runs.of_row]
    rank = np.arange(len(places)) - runs.first[runs.of_row]
    metres = np.append(0, steps_m(places))
    too_fast = metres > FASTEST_MPS * step_ms / 1000
    fits = 2 * np.add.reduceat(too_fast & (rank > 0), runs.first, dtype=np.int64) <= runs.count - 1

    # One such step, where an outlier would make two, is where fixes are missing. It gets time to be driven.
    is_hole = too_fast & (np.add.reduceat(too_fast, runs.first, dtype=np.int64) == 1)[runs.of_row]
    is_hole &= (metres < _HOLE_MPS * (tick_ms - step_ms) / 1000) & (runs.count >= _LONG_RUN)[runs.of_row]
    hole_ms = 1000 * metres * is_hole / _HOLE_MPS
    missed_ms = np.cumsum(hole_ms)
    missed_ms -= (missed_ms - hole_ms)[runs.first][runs.of_row]
    step_ms = ((tick_ms - missed_ms[runs.last]) / runs.count)[runs.of_row]
    return ((rank * step_ms + missed_ms) * fits[runs.of_row]).astype(np.int64), fits


def _by_distance(metres: Column, to_next_ms: float) -> Column:
    """A run's offsets at the nominal speed, or faster if the next time comes sooner; zeros if none can be."""
    offsets_ms = np.append(0, np.cumsum(nominal_ms(metres) * (metres > 0)))
    room_ms = min(offsets_ms[-1], to_next_ms * len(metres) / (len(metres) + 1))
    if np.median(metres) * len(metres) > FASTEST_MPS * room_ms / 1000 and room_ms < offsets_ms[-1]:
        room_ms = 0
    return np.asarray(offsets_ms * (room_ms / offsets_ms[-1]), np.int64)

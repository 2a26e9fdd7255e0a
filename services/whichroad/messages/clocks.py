"""Telling from a vehicle's places that a clock was set back, or that a second device lags the first.

Sorted by time, such fixes are shuffled: the route zigzags, loses distance, or drives a road twice.
"""

from itertools import combinations, pairwise

import numpy as np

from whichroad.messages.row_order import is_valid
from whichroad.messages.steps import FASTEST_MPS, metres_between, steps_m
from whichroad.messages.table import Column
from whichroad.messages.times import HOUR_MS

LONGEST_STEP_MS = 2 * HOUR_MS
_MOVING_MPS = 1.5
_DRIVABLE_MPS = 40.0
_NEAR_M = 40.0  # of two receivers in one vehicle
_APART_M = 300.0  # more than GPS error explains
_STEADY_LEGS = 12  # on each side of a step
_CONTEXT_FIXES = LONGEST_STEP_MS // 1000
_MOST_TRIED = 256  # steps of one vehicle
_LEAST_CLASHES = 4  # more than a wild fix makes
_LEAST_HOPS = 8  # to and fro between two devices
_PAUSE_MS = HOUR_MS  # between hops, after which the lag may be another
_HOPS_TRIED, _LEAST_SHARE = 24, 0.6  # of those, that one lag must explain
_CELL_DECIMALS, _LEAST_CELLS = 2, 3  # of about a kilometre; a parked vehicle and its echo cover fewer
_LEAST_LAG_MS, _LAG_TOLERANCE = 20_000, 0.4
_CRAWL_MS = 900_000  # in which two devices are too close to hop
_NEIGHBOURS = 3  # on each side of a time
_RUN_FIXES = 10  # on each side of a row
_BENDS = 1.3  # a road's length over that of its leg


def steps_back(vehicle: Column, time_ms: Column, places: Column) -> Column:
    """Of fixes in the sender's order, those that are dated before the last and yet carry its drive on.

    Such a fix lies a usual leg from the last. So may one that is merely late, but it fits in at its own time.
    """
    steps_ms, metres = np.diff(time_ms), steps_m(places)
    legs = np.flatnonzero((steps_ms < 0) & (np.diff(vehicle) == 0))
    back_ms = np.zeros(len(steps_ms) + 2 * _STEADY_LEGS, np.int64)
    back_ms[legs + _STEADY_LEGS] = -steps_ms[legs]
    is_alone = (legs >= 2) & (legs < len(steps_ms) - 2)
    for other in range(1, _STEADY_LEGS):  # where several go back about as far, two devices take turns
        nearby_ms = np.maximum(back_ms[legs + _STEADY_LEGS - other], back_ms[legs + _STEADY_LEGS + other])
        is_alone &= 4 * nearby_ms < -steps_ms[legs]
    legs = legs[is_alone]
    around = legs[:, None] + np.array([-2, -1, 1, 2])
    is_joined = (vehicle[legs - 2] == vehicle[legs + 3]) & (steps_ms[around].min(axis=1) > 0)
    is_joined &= (steps_ms[legs] > -LONGEST_STEP_MS) & (
        metres[legs] < 2 * metres[around].max(axis=1) + _NEAR_M
    )
    legs, found = legs[is_joined], []
    is_tried = np.arange(len(legs)) - np.searchsorted(vehicle[legs], vehicle[legs]) < _MOST_TRIED
    for leg in legs[is_tried].tolist():
        first, stop = np.searchsorted(vehicle, [vehicle[leg], vehicle[leg] + 1])
        own = slice(max(first, leg - _CONTEXT_FIXES), min(stop, leg + _CONTEXT_FIXES))
        if _is_step(time_ms[own], places[own], leg - own.start):
            found.append(leg + 1)
    return np.array(found, np.int64)


def _is_step(time_ms: Column, places: Column, leg: int) -> bool:
    """Whether the times put the vehicle in two places at once, or all speaks for the end of summer time.

    Nothing less will do: honest trips come in any order, and one may well end where an earlier one began.
    """
    order = np.flatnonzero((time_ms[leg + 1] <= time_ms) & (time_ms <= time_ms[leg]))
    order = order[np.argsort(time_ms[order], kind="stable")]
    meetings = np.diff(order > leg)  # in time order, of a row from before the leg and one from after it
    apart_m, apart_ms = steps_m(places[order])[meetings], np.diff(time_ms[order])[meetings]
    clashes = int((apart_m > 2 * _NEAR_M + _DRIVABLE_MPS * apart_ms / 1000).sum())
    if clashes >= max(_LEAST_CLASHES, len(apart_m) / 2):
        return True
    around = slice(leg - 1, leg + 3)
    has_hole = (apart_m > _APART_M + 2 * steps_m(places[around]).max()).any()  # or nothing is to be gained
    return bool(has_hole) and _drives_on_an_hour_back(time_ms[around], places[around])


def _drives_on_an_hour_back(time_ms: Column, places: Column) -> bool:
    """Whether three legs, with an hour added to the second, are driven steadily and with no turning back."""
    steps_ms, across_m = np.diff(time_ms), metres_between(places[:1], places[3:])[0]
    steps_ms[1] += HOUR_MS
    beside_ms = steps_ms[::2]
    is_steady = beside_ms.min() / 2 < steps_ms[1] < 2 * beside_ms.max() < 10 * beside_ms.min()
    return bool(is_steady and across_m > max(steps_m(places).sum() / 2, _MOVING_MPS * steps_ms.sum() / 1000))


def spare_ms(time_ms: Column, places: Column) -> Column:
    """How much shorter each leg could be and still be driven."""
    return np.asarray(np.diff(time_ms) - 1000 * steps_m(places) / _DRIVABLE_MPS)


def has_room(time_ms: Column, places: Column, shift_ms: int) -> Column:
    """Which fixes end a silence or a stop so long that those before could be timed later by the shift."""
    stands = time_ms - shift_ms >= time_ms[0]
    for share in (0.25, 0.5, 0.75, 1):
        then = np.searchsorted(time_ms, time_ms - share * shift_ms, "right") - 1
        stands &= metres_between(places, places[then]) < min(_NEAR_M, shift_ms / 1000)
    return np.asarray(stands | np.append(False, spare_ms(time_ms, places) > shift_ms))


def without_lag(vehicle: Column, time_ms: Column, lat: Column, lon: Column) -> Column:
    """Each row's time, for rows that are sorted by vehicle and time.

    Where the fixes hop between two places because a second device reports the same drive later, the fixes
    of one get the times of the other's.
    """
    times, rows = time_ms.copy(), np.flatnonzero(is_valid(lat, lon))
    vehicle, places = vehicle[rows], np.column_stack([lat[rows], lon[rows]])
    is_hop = steps_m(places) > _APART_M + FASTEST_MPS * np.diff(time_ms[rows]) / 1000
    hops = np.flatnonzero(is_hop & (np.diff(vehicle) == 0))
    hops_ms, of_hop = time_ms[rows[hops]], vehicle[hops]
    starts = np.flatnonzero(np.append(True, (np.diff(of_hop) != 0) | (np.diff(hops_ms) > _PAUSE_MS)))
    for first, stop in pairwise([*starts.tolist(), len(hops)]):
        if stop - first >= _LEAST_HOPS:
            own = slice(*np.searchsorted(vehicle, [of_hop[first], of_hop[first] + 1]))
            its_ms = time_ms[rows[own]]
            mended_ms = _either_way(its_ms, places[own], hops[first:stop] - own.start)
            times[rows[own]] = np.where(mended_ms != its_ms, mended_ms, times[rows[own]])
    return times


def _either_way(time_ms: Column, places: Column, hops: Column) -> Column:
    """If the first device reports rarely, only its fixes lie on legs of the other, so they move."""
    mended_ms = _Track(time_ms, places).without_lag(hops)
    if (mended_ms != time_ms).any():
        return mended_ms
    return -_Track(-time_ms[::-1], places[::-1]).without_lag(len(time_ms) - 2 - hops[::-1])[::-1]


class _Track:
    def __init__(self, time_ms: Column, places: Column) -> None:
        self.time_ms, self.places = time_ms, places

    def without_lag(self, hops: Column) -> Column:
        """A hop is from a row to the next. At one of its ends is a fix that repeats an earlier one."""
        time_ms, tried = self.time_ms, hops[:: len(hops) // _HOPS_TRIED + 1]
        ends = np.append(tried, tried + 1)
        if len(np.unique(self.places[ends].round(_CELL_DECIMALS), axis=0)) < _LEAST_CELLS:
            return time_ms
        hop_m = np.tile(metres_between(self.places[tried], self.places[tried + 1]), 2)
        guesses_ms = np.array([self._since_last_here_ms(row) for row in ends.tolist()])
        guesses_ms = guesses_ms[hop_m < _DRIVABLE_MPS * guesses_ms / 1000]
        backers = (np.abs(guesses_ms / guesses_ms[:, None] - 1) < _LAG_TOLERANCE).sum(axis=1)
        lags_ms = np.unique(guesses_ms[2 * backers >= _LEAST_SHARE * len(tried)]).tolist()

        def repeats(lag_ms: int) -> Column:
            others = self._repeated(ends, lag_ms)
            is_near = 3 * metres_between(self.places[others], self.places[ends]) < hop_m
            return np.asarray((others >= 0) & is_near & (hop_m < _DRIVABLE_MPS * abs(lag_ms) / 1000))

        # The other end is no outlier, but on its way. A vehicle that stands repeats itself at any lag, and
        # one on a loop is repeated in turn.
        is_beside_a_drive = np.roll(self._is_on_its_way(ends), len(tried))
        shares = [
            (is_beside_a_drive & repeats(it) & ~repeats(it // 2) & ~repeats(-it)).sum() for it in lags_ms
        ]
        if max(shares, default=0) < _LEAST_SHARE * len(tried):
            return time_ms
        lag_ms = int(np.median(np.array(lags_ms)[np.equal(shares, max(shares))]))
        # With no hop about there is one device, so a bus may well go round again.
        about_ms = 2 * lag_ms + _CRAWL_MS
        first, stop = (np.searchsorted(time_ms[hops], time_ms + it) for it in (-about_ms, about_ms))
        rows, source = np.flatnonzero(first < stop), np.arange(len(time_ms))
        repeated = self._repeated(rows, lag_ms)
        source[rows] = np.where(repeated >= 0, repeated, rows)
        # A few that fit no leg, in a run of repeats and with no hop among them, are that device's too.
        repeats_so_far = np.cumsum(source != np.arange(len(source)))
        left = rows[(repeated < 0) & (rows >= _RUN_FIXES) & (rows < len(source) - _RUN_FIXES)]
        left = left[repeats_so_far[left + _RUN_FIXES] - repeats_so_far[left - _RUN_FIXES] > 1.5 * _RUN_FIXES]
        left = left[np.searchsorted(hops, left - _RUN_FIXES) == np.searchsorted(hops, left + _RUN_FIXES)]
        source[left] = np.searchsorted(time_ms, time_ms[left] - lag_ms)
        return np.asarray(time_ms[source])

    def _is_on_its_way(self, rows: Column) -> Column:
        """Whether each can be driven to from one of the fixes just before it, and on to one just after."""
        sides = []
        for side in (-1, 1):
            others = (rows[:, None] + side * np.arange(1, _NEIGHBOURS + 1)).clip(0, len(self.time_ms) - 1)
            metres = metres_between(self.places[others.ravel()], self.places[rows.repeat(_NEIGHBOURS)])
            reach_m = _DRIVABLE_MPS * np.abs(self.time_ms[others] - self.time_ms[rows, None]) / 1000
            sides.append((metres.reshape(others.shape) < reach_m).any(axis=1))
        return np.asarray(sides[0] & sides[1])

    def _since_last_here_ms(self, row: int) -> int:
        """Since the nearest earlier fix but the last few, or 0 if none is near."""
        time_ms = self.time_ms[row]
        before = slice(*np.searchsorted(self.time_ms, [time_ms - LONGEST_STEP_MS, time_ms - _LEAST_LAG_MS]))
        metres = metres_between(self.places[before], self.places[row : row + 1])
        is_near = metres.min(initial=np.inf) < _APART_M
        return int(time_ms - self.time_ms[before][metres.argmin()]) if is_near else 0

    def _repeated(self, rows: Column, lag_ms: int) -> Column:
        """For each row, the nearer end of a leg of about `lag_ms` earlier on which it lies, or -1."""
        time_ms, places = self.time_ms, self.places
        middle = np.searchsorted(time_ms, time_ms[rows] - lag_ms)
        others = [(middle + it).clip(0, len(time_ms) - 1) for it in range(-_NEIGHBOURS, _NEIGHBOURS)]
        metres = [metres_between(places[it], places[rows]) for it in others]
        for it, its_m in zip(others, metres, strict=True):
            its_m[np.abs(time_ms[rows] - lag_ms - time_ms[it]) > abs(lag_ms) * _LAG_TOLERANCE] = np.inf
        is_on_leg = np.zeros(len(rows), bool)
        for (start, start_m), (end, end_m) in combinations(zip(others, metres, strict=True), 2):
            leg_m = metres_between(places[start], places[end])
            is_driven = leg_m < _NEAR_M + _DRIVABLE_MPS * (time_ms[end] - time_ms[start]) / 1000
            is_on_leg |= is_driven & (start_m + end_m < _BENDS * leg_m + 2 * _NEAR_M)
        return np.where(is_on_leg, np.choose(np.argmin(metres, axis=0), others), -1)

"""The limits, tolls and bans that were in force on pieces of road while they were driven."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from whichroad.roads.graph import DAY_MINUTES, WEEK_MINUTES, Records
from whichroad.roads.limits import Limit
from whichroad.roads.road_map import RoadMap

_MINUTE_MS = 60_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_MINUTE = _EPOCH.weekday() * DAY_MINUTES
_ANY_OFFSET_MINUTES = (-12 * 60, 14 * 60)
_CLOCK_STEP_MINUTES = 15  # clocks are changed only at multiples of this


def rules_in_force(
    road_map: RoadMap, ways: Records, is_backward: Records, start_ms: Records, end_ms: Records
) -> Records:
    """A `graph.RULE` for each piece. One that spans a change gets the highest limit and the least toll."""
    table = road_map.arrays.rules
    rules: Records = table.take(np.where(is_backward, ways["backward_rule"], ways["forward_rule"]))
    timed = np.flatnonzero(rules["is_timed"])
    if not len(timed):
        return rules
    utc = np.stack([start_ms[timed], np.maximum(end_ms[timed] - 1, start_ms[timed])]) // _MINUTE_MS
    offsets = _utc_offsets(road_map, ways["zone"][timed], utc)
    first, last = utc[0] + offsets.min(axis=(0, 2)), utc[1] + offsets.max(axis=(0, 2))
    monday, keys = rules["key"][timed], table["key"]
    start = monday + (first + _EPOCH_MINUTE) % WEEK_MINUTES
    end = start + last - first
    row, end_row = np.searchsorted(keys, [start, end], "right") - 1
    rules[timed] = table[row]
    for k in np.flatnonzero((row != end_row) | (end >= monday + WEEK_MINUTES)).tolist():
        week = np.arange(*np.searchsorted(keys, [monday[k], monday[k] + WEEK_MINUTES]))
        begun = week[(keys[week] - start[k]) % WEEK_MINUTES <= end[k] - start[k]]
        _relax(rules[timed[k]], table[[row[k], *begun]])
    return rules


def _utc_offsets(road_map: RoadMap, zones: Records, minutes: Records) -> Records:
    """(2, n, 2): the bounds of each offset, for (2, n) minutes since the epoch in n zones."""
    steps = (minutes // _CLOCK_STEP_MINUTES) << 32 | zones
    distinct, index = np.unique(steps, return_inverse=True)
    moments = (_EPOCH + timedelta(minutes=step * _CLOCK_STEP_MINUTES) for step in (distinct >> 32).tolist())
    offsets = np.array(list(map(_utc_offset, road_map.names(distinct & 0xFFFFFFFF), moments)))
    return np.asarray(offsets[index.reshape(minutes.shape)])


def _utc_offset(zone: str, moment: datetime) -> tuple[int, int]:
    """The least and the most that it may be. They differ if this machine's tables lack the zone."""
    try:
        minutes = (moment.astimezone(ZoneInfo(zone)).utcoffset() or timedelta()) // timedelta(minutes=1)
    except (ZoneInfoNotFoundError, ValueError, OverflowError):
        return _ANY_OFFSET_MINUTES
    return minutes, minutes


def _relax(rule: np.void, spanned: Records) -> None:
    rule["toll"] = spanned["toll"].all(axis=0)
    for kind, limits in enumerate(zip(spanned["limit_kmh"].T, spanned["limit_source"].T, strict=True)):
        rule["limit_kmh"][kind], rule["limit_source"][kind] = max(map(Limit, *limits), key=Limit.leniency)

"""What a repair needs in order to give fixes that share a time their own, as `match` does for files."""

import numpy as np

from whichroad.messages.observations import Kind, Observations
from whichroad.messages.row_order import first_copies, is_valid
from whichroad.messages.table import Column
from whichroad.roads.geodesy import to_units


def are_among(routed: Observations, stored: Observations) -> Column:
    """Whether each fix of a route is a stored one, at its own time or at one that `own_times` gave it."""
    stored = stored[(stored.kind == Kind.SAMPLE) & ~np.isnan(stored.lat)]
    found = np.isin(routed.time_ms, stored.time_ms)
    if not found.all():
        stored = stored[is_valid(stored.lat, stored.lon)]
        sent_ms = np.append(0, stored.time_ms)[np.searchsorted(stored.time_ms, routed.time_ms, "right")]
        shared = stored[np.isin(stored.time_ms, stored.time_ms[1:][np.diff(stored.time_ms) == 0])]
        known = set(zip(shared.time_ms, to_units(shared.lat), to_units(shared.lon), strict=True))
        found |= [it in known for it in zip(sent_ms, to_units(routed.lat), to_units(routed.lon), strict=True)]
    return np.asarray(found)


def have_places_of(routed: Observations, stored: Observations) -> Column:
    stored = stored[is_valid(stored.lat, stored.lon)]
    return np.isin(*(to_units(it.lat) + 1j * to_units(it.lon) for it in (routed, stored)))


def rivals(rows: Observations, own_ms: Column) -> tuple[Observations, Column]:
    """The fixes that share a time with one in another place, and whether the matcher will take each."""
    valid = np.flatnonzero(is_valid(rows.lat, rows.lon))
    if np.diff(rows.time_ms[valid]).all():
        return rows[:0], np.zeros(0, bool)
    places = np.column_stack([rows.lat, rows.lon])[valid]
    distinct = valid[np.unique(first_copies(rows.time_ms[valid], places))]
    are_used = np.zeros(len(distinct), bool)
    are_used[np.unique(own_ms[distinct], return_index=True)[1]] = True
    _, moment, counts = np.unique(rows.time_ms[distinct], return_inverse=True, return_counts=True)
    return rows[distinct[counts[moment] > 1]], are_used[counts[moment] > 1]


def with_times(rows: Observations, own_ms: Column) -> Observations:
    """In the new order. An end marker stays behind all the rows of its old time."""
    own_ms = np.where(rows.kind == Kind.END, np.maximum.accumulate(own_ms), own_ms)
    return rows.timed_at(own_ms)[np.lexsort((rows.kind, own_ms))]

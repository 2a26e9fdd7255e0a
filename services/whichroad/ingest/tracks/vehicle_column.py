"""Notices, from the fixes, a column that tells vehicles apart, whatever its heading."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from whichroad.ingest.tracks.columns import simplified
from whichroad.ingest.tracks.fixes import HAS_FIX, places_of
from whichroad.messages.steps import FASTEST_MPS, metres_between, steps_m
from whichroad.messages.table import Column

_LEAST_ROWS_EACH = 3
_LEAST_CHANGES = 4
_MOVED_M = 50.0  # well over the noise
_RELOCATED_M, _RELOCATED_STEPS = 500.0, 5
_RECENT_S = 600.0
_LEAST_AGREEMENT = 0.75
_AS_GOOD = 1.25
# One vehicle's good and bad fixes also form two tracks, and these are the columns that mark them.
_QUALITY_HEADING = re.compile(r"provider|source|src|dop$|sat(s|ellite)|quality|signal|method|fix|valid")
_QUALITY_VALUE = r"(?i)^(?:gps|gnss|network|fused|passive|cell|gsm|lbs|wi-?fi|true|false)$"
_MEASUREMENT = r"^[-+]?\d+[.,]\d*[1-9]\d*$"


def possible_labels(names: Sequence[str], sample: pl.DataFrame, taken: set[int]) -> list[int]:
    """The spare columns whose cells could be names: they are filled in, repeat, and are no measurements."""
    return [
        index
        for index, (name, cells) in enumerate(zip(names, sample, strict=True))
        if index not in taken
        and not _QUALITY_HEADING.search(simplified(name))
        and 2 * cells.null_count() < len(cells)
        and _LEAST_ROWS_EACH * len(values := cells.drop_nulls().unique()) <= len(cells)
        and 2 * values.str.contains(f"{_QUALITY_VALUE}|{_MEASUREMENT}").sum() < len(values)
    ]


def labelled(fixes: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """The valid fixes in order, with the `labels` of their `line`."""
    rows = fixes.filter(HAS_FIX).select("line", "vehicle", "time_ms", "lat", "lon").join(labels, "line")
    return rows.sort("vehicle", "time_ms", "line").with_columns(row=pl.int_range(pl.len()))


def separating_column(rows: pl.DataFrame, labels: Sequence[str]) -> str | None:
    """The label whose values follow separate tracks at one time, where the vehicles as named do not.

    Of labels that do so equally well, as a vehicle's and its trips' do, the one with the fewest values wins.
    """
    places, time_s = places_of(rows), rows["time_ms"].to_numpy() / 1000
    found = []
    for name in labels:
        if rows.n_unique(["vehicle", name]) > rows[name].n_unique():
            continue  # it would join vehicles that have different names
        own = rows.select(pl.col("row").shift(fill_value=-1).over("vehicle", name)).to_series()
        if mean_step_m := _mean_step_if_separate(own.to_numpy(), time_s, places):
            found.append((mean_step_m, rows[name].n_unique(), name))
    as_good = [entry[1:] for entry in found if entry[0] <= _AS_GOOD * min(found)[0]]
    return min(as_good)[1] if as_good else None


def relocating_column(rows: pl.DataFrame, labels: Sequence[str]) -> str | None:
    """A label that changes only where the track starts again far away: another vehicle, or another trip."""
    metres = steps_m(places_of(rows))
    for name in labels if len(metres) else ():
        changes = rows[name].ne_missing(rows[name].shift()).to_numpy()[1:]
        is_far = metres[changes] > max(_RELOCATED_M, _RELOCATED_STEPS * np.median(metres))
        if changes.any() and is_far.mean() >= _LEAST_AGREEMENT:
            return name
    return None


def _mean_step_if_separate(own: Column, time_s: Column, places: Column) -> float | None:
    """`own` is each row's previous one with the same label, or -1.

    Where the label changes, a fix of another vehicle follows on from its own previous fix, and not from the
    row just before it. With a label such as the street or the ignition it is the other way round.
    """
    rows = np.flatnonzero(own >= 0)
    own_m, own_s = metres_between(places[own[rows]], places[rows]), time_s[rows] - time_s[own[rows]]
    mixed_m, mixed_s = steps_m(places)[rows - 1], np.diff(time_s)[rows - 1]
    # Rows with one time may be a whole tick of the clock apart.
    tick_s = np.diff(np.unique(time_s)).min(initial=_RECENT_S)
    is_leap = mixed_m > _MOVED_M + FASTEST_MPS * np.maximum(mixed_s, tick_s)
    # A shuttle that reports only at its two stops looks like two parked vehicles, so those take a leap.
    tells = (own[rows] != rows - 1) & (mixed_m > _MOVED_M) & (is_leap | (own_m > _MOVED_M))
    follows_own = (own_m <= _MOVED_M + FASTEST_MPS * np.maximum(own_s, tick_s)) & (
        (own_m < mixed_m) | (is_leap & (own_s <= _RECENT_S))
    )
    if tells.sum() < _LEAST_CHANGES or follows_own[tells].mean() < _LEAST_AGREEMENT:
        return None
    return _MOVED_M + float(own_m.mean())

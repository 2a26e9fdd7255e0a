"""The stored episodes, from which events are joined without reading any span again."""

from collections.abc import Sequence

import polars as pl
from sqlalchemy import Connection

from whichroad.archive import schema
from whichroad.archive.bulk import Range
from whichroad.archive.bundles import Bundles, within
from whichroad.messages.times import DAY_MS, QUARTER_HOUR_MS
from whichroad.results.events import EPISODE
from whichroad.results.events.merging import merged

_QUARTERS = Bundles(schema.episode_bundles, EPISODE, "quarter_ms", QUARTER_HOUR_MS)
# Whole days, merged when they are first needed, so that a month in the depot is 30 rows to each new span.
_DAYS = Bundles(schema.merged_days, EPISODE, "quarter_ms", DAY_MS)
_DAY_MS = pl.col("quarter_ms") // DAY_MS * DAY_MS


def replace(connection: Connection, ranges: Sequence[Range], episodes: pl.DataFrame) -> list[Range]:
    """Those in the ranges, which are whole quarter hours. Returns the ranges in which events may change.

    Each reaches back to where its old episodes began, since those may have joined earlier ones meanwhile.
    """
    old = _QUARTERS.read(connection, ranges)
    began_ms = dict(old.group_by(pl.col("vehicle").cast(pl.Binary)).agg(pl.min("start_ms")).rows())
    _QUARTERS.replace(connection, ranges, episodes.filter(within(episodes, "quarter_ms", ranges)))
    _DAYS.delete(connection, ranges)
    return [(name, min(began_ms.get(name, from_ms), from_ms), to_ms) for name, from_ms, to_ms in ranges]


def chains(connection: Connection, windows: Sequence[Range], changed_ms: dict[bytes, int]) -> pl.DataFrame:
    """The episodes of the windows' quarter hours, merged. Days before `changed_ms` may be kept merged."""
    edges, settled = [], []
    for vehicle, from_ms, to_ms in windows:
        first_ms, last_ms = from_ms + -from_ms % DAY_MS, changed_ms[vehicle] // DAY_MS * DAY_MS
        if first_ms < last_ms:
            edges += [(vehicle, from_ms, first_ms), (vehicle, last_ms, to_ms)]
            settled.append((vehicle, first_ms, last_ms))
        else:
            edges.append((vehicle, from_ms, to_ms))
    found = [_QUARTERS.read(connection, edges), *(_whole_days(connection, settled) if settled else [])]
    return merged(pl.concat(found).sort("vehicle", "quarter_ms", maintain_order=True))


def _whole_days(connection: Connection, ranges: Sequence[Range]) -> list[pl.DataFrame]:
    known = _DAYS.read(connection, ranges)
    has = set(known.select(pl.col("vehicle").cast(pl.Binary), _DAY_MS).unique().rows())
    missing = [
        (vehicle, day_ms, day_ms + DAY_MS)
        for vehicle, from_ms, to_ms in ranges
        for day_ms in range(from_ms, to_ms, DAY_MS)
        if (vehicle, day_ms) not in has
    ]
    made = merged(_QUARTERS.read(connection, missing).with_columns(day_ms=_DAY_MS), "day_ms")
    _DAYS.add(connection, made)
    return [known, made]

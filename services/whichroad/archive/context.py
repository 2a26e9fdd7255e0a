"""Which quarter hours a change of spans affects, and which spans it takes to derive those."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl
from sqlalchemy import CTE, Connection, Select, func, select

from whichroad.archive import schema
from whichroad.archive.bulk import RANGE, Bulk, Range, find_ranges, first_of, number
from whichroad.archive.bundles import within
from whichroad.archive.packing import unpack
from whichroad.archive.selection import EARLIEST_MS
from whichroad.messages.times import QUARTER_HOUR_MS, quarter_of
from whichroad.results.events import CONTEXT_MS, IS_BELIEVED
from whichroad.results.frames import fix_frame, stretch_frame

_spans = schema.spans.c
_FIND_SPANS = find_ranges(_spans.start_ms)
_LOOK_FURTHER = 8  # times as far back, each time that no believed fix is found


@dataclass(frozen=True)
class Portion:
    """What one step derives, of some outdated ranges of different vehicles."""

    ranges: list[Range]  # whole quarter hours
    left: list[Range]  # for later steps
    fixes: pl.DataFrame  # these and the pieces reach beyond the ranges
    pieces: pl.DataFrame


def portion_of(connection: Connection, outdated: Sequence[Range], most_spans: int) -> Portion:
    """Of each range, so many spans and the rest of the quarter hour."""
    ranges, left, needed, next_fix_in = [], [], [], []
    for vehicle, from_ms, to_ms, context_ms, next_ms, limit_ms in _bounds(most_spans).fetch(
        connection, outdated
    ):
        # A change reaches the next believed fix, and any quarter hour that has that fix in its context.
        end_ms = _quarter_after(to_ms - 1 if next_ms is None else next_ms + CONTEXT_MS)
        until_ms = end_ms if limit_ms is None else min(end_ms, _quarter_after(limit_ms))
        ranges.append((vehicle, from_ms, until_ms))
        needed.append((vehicle, EARLIEST_MS if context_ms is None else context_ms, until_ms))
        if until_ms < end_ms:
            left.append((vehicle, until_ms, to_ms))
        elif next_ms is not None:
            next_fix_in.append((vehicle, to_ms, next_ms))
    fixes, pieces = _read(connection, ranges, needed)
    reached_ms, has_next_fix = {it[0]: it[2] for it in ranges}, _with_believed_fix(fixes, next_fix_in)
    left += [
        (name, reached_ms[name], next_ms) for name, _, next_ms in next_fix_in if name not in has_next_fix
    ]
    return Portion(ranges, left, fixes, pieces)


def _read(
    connection: Connection, ranges: list[Range], needed: list[Range]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Back to a believed fix, and to the span before its own, whose last piece may end at that fix.

    `needed` reach so far, unless the receiver had failed.
    """
    while True:
        routes = unpack(sorted(map(tuple, _FIND_SPANS.fetch(connection, needed))))
        fixes = fix_frame(routes)
        before = [(vehicle, EARLIEST_MS, from_ms - CONTEXT_MS + 1) for vehicle, from_ms, _ in ranges]
        after_first_span = fixes.filter(pl.col("span") > pl.col("span").first().over("vehicle"))
        lacking = _with_believed_fix(fixes, ranges) - _with_believed_fix(after_first_span, before)
        further = [
            (vehicle, _further_back(first_ms, from_ms) if vehicle in lacking else first_ms, to_ms)
            for (vehicle, first_ms, to_ms), (_, from_ms, _) in zip(needed, ranges, strict=True)
        ]
        if further == needed:
            return fixes, stretch_frame(routes)
        needed = further


def _further_back(first_ms: int, from_ms: int) -> int:
    return EARLIEST_MS if first_ms <= 0 else from_ms - _LOOK_FURTHER * (from_ms - first_ms)


def _with_believed_fix(fixes: pl.DataFrame, ranges: Sequence[Range]) -> set[bytes]:
    if not ranges:
        return set()
    found = fixes["vehicle"].filter(within(fixes, "time_ms", ranges) & fixes.select(IS_BELIEVED).to_series())
    return set(found.unique().cast(pl.Binary))


@cache
def _bounds(most_spans: int) -> Bulk:
    """Each range, with the start of its context, the end of the next span that has a fix, and the start of
    the first span that is one too many."""

    def build(given: CTE, _: str) -> Select[*tuple[Any, ...]]:
        start_ms, end_ms, has_fix = _spans.start_ms, _spans.end_ms, func.length(_spans.fixes) > number(0)
        before_ms = given.c.from_ms - number(CONTEXT_MS)
        is_before = (start_ms < before_ms) & (end_ms <= before_ms)
        return select(
            given,
            first_of(given, start_ms, start_ms.desc(), is_before, has_fix, skip=1),
            first_of(given, end_ms, start_ms, start_ms >= given.c.to_ms, has_fix),
            first_of(given, start_ms, start_ms, start_ms >= given.c.from_ms, skip=most_spans),
        )

    return Bulk(RANGE, build)


def _quarter_after(time_ms: int) -> int:
    return int(quarter_of(time_ms)) + QUARTER_HOUR_MS

"""Which signs belong together, and which episodes are events."""

from typing import NamedTuple

import polars as pl

from whichroad.results.events.kinds import EPISODE, FIRSTS, LASTS, SUMS, EventKind
from whichroad.results.events.speeding import lead_in_errors
from whichroad.results.rules import Rules


class _Shape(NamedTuple):
    pause_ms: int  # the longest time between two signs that merge
    least_ms: int = 0  # of an event's signs, as are the next two
    least_mm: int = 0
    least_signs: int = 1


_NEVER = -(2**62)
_SHAPES = {
    EventKind.TOLL_POINT: _Shape(_NEVER),
    EventKind.TOLL_ROAD: _Shape(_NEVER),
    # One bad fix makes one leg faster and the next slower, so it cannot make two legs of speeding.
    EventKind.SPEEDING: _Shape(0, least_signs=2),
    EventKind.FORBIDDEN: _Shape(_NEVER, least_mm=50_000),
    EventKind.STOP: _Shape(0, least_ms=300_000),
    EventKind.GAP: _Shape(1, least_mm=100_000),
    EventKind.JAM: _Shape(60_000, 60_000, 50_000, 2),
    EventKind.TUNNEL: _Shape(10_000, 4_000, 50_000, 2),
}
# These merge where one piece starts at the end of the last, however long the vehicle waited there.
_ALONG_ROADS = [EventKind.TOLL_ROAD.value, EventKind.FORBIDDEN.value]
_SAME_PLACE_DEGREES = 2e-5
_LEAST_LEAD_IN_ERRORS = 3.0

LONGEST_PAUSE_MS = max(shape.pause_ms for shape in _SHAPES.values())


def merged(rows: pl.DataFrame, *same: str) -> pl.DataFrame:
    """Signs or episodes, merged where they follow each other and agree in the columns `same`."""
    rows = rows.sort("vehicle", "kind", "start_ms", maintain_order=True)
    pause_ms = pl.col("start_ms") - pl.col("end_ms").shift()
    step = (pl.col("lat") - pl.col("end_lat").shift()).abs() + (
        pl.col("lon") - pl.col("end_lon").shift()
    ).abs()
    goes_on = pl.col("kind").is_in(_ALONG_ROADS) & (step < _SAME_PLACE_DEGREES) & _as_before("trip")
    follows = pl.all_horizontal(
        goes_on | (pause_ms <= _of_kind("pause_ms")),
        *map(_as_before, ("vehicle", "kind", "limit_kmh", *same)),
    )
    number = (~follows.fill_null(False)).cum_sum().alias("number")
    return (
        rows.group_by(number, maintain_order=True)
        .agg(
            pl.col(*FIRSTS).first(),
            pl.col("name").replace("", None).first(ignore_nulls=True).fill_null(""),
            pl.col(*LASTS).last(),
            pl.col(*SUMS).sum(),
        )
        .select(*EPISODE)
    )


def join_episodes(episodes: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """The events among some episodes, in the same columns, ordered by vehicle and time."""
    is_speeding = pl.col("kind") == EventKind.SPEEDING.value
    shown_ms, lead = pl.col("shown_ms"), lead_in_errors(rules.tolerance_kmh)
    events = merged(episodes).filter(
        shown_ms >= pl.when(is_speeding).then(1000 * rules.least_speeding_s).otherwise(_of_kind("least_ms")),
        (2 * shown_ms >= pl.col("end_ms") - pl.col("start_ms")) | pl.col("kind").is_in(_ALONG_ROADS),
        ~is_speeding | (lead >= _LEAST_LEAD_IN_ERRORS),
        pl.col("distance_mm") >= _of_kind("least_mm"),
        pl.col("signs") >= _of_kind("least_signs"),
    )
    # That GPS error alone gave the lead is a further doubt. Its tails are long, hence the logistic curve.
    doubted = pl.col("doubted") + (pl.col("weight") - pl.col("doubted")) / (1 + lead.exp())
    events = events.with_columns(
        pl.when(is_speeding).then(doubted.cast(pl.Int64, strict=False)).otherwise("doubted")
    )
    return events.sort("vehicle", "start_ms", "kind", maintain_order=True)


def _as_before(name: str) -> pl.Expr:
    return pl.col(name) == pl.col(name).shift()


def _of_kind(field: str) -> pl.Expr:
    return pl.lit(pl.Series([getattr(_SHAPES[kind], field) for kind in EventKind])).gather(pl.col("kind"))

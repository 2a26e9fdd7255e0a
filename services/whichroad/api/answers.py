"""The tables that are derived from a match, as arrays."""

from datetime import tzinfo
from functools import cached_property

import polars as pl

from whichroad.messages.routes import Routes
from whichroad.messages.table import Column
from whichroad.results.events import event_rows, events_of
from whichroad.results.frames import stretch_frame
from whichroad.results.mileage import daily_sums, mileage_rows
from whichroad.results.options import ResultOptions
from whichroad.results.rules import Rules, as_driven
from whichroad.results.runs import join_runs
from whichroad.results.spill import ORDER
from whichroad.results.text import with_typed_times


class Answers:
    """Of routes in which no span revises another."""

    def __init__(self, routes: Routes, rules: Rules | None) -> None:
        self._routes, self.rules = routes, rules or Rules()

    @cached_property
    def _driven(self) -> pl.DataFrame:
        return as_driven(stretch_frame(self._routes).sort(ORDER, maintain_order=True), self.rules)

    def runs(self) -> pl.DataFrame:
        return join_runs(self._driven)

    def mileage(self, zone: tzinfo) -> dict[str, Column]:
        return _arrays(mileage_rows(daily_sums(self._driven, zone), ResultOptions()))

    def events(self) -> dict[str, Column]:
        rows = with_typed_times(event_rows(events_of(self._routes, self.rules)))
        numbers = pl.col("way_id", "node_id", "limit_kmh").fill_null(0)
        return _arrays(rows.with_columns(numbers, pl.col("trip").cast(pl.Datetime("ms"))))


def _arrays(rows: pl.DataFrame) -> dict[str, Column]:
    return {column.name: column.to_numpy() for column in rows}

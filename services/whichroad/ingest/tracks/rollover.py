"""Mends the times of a receiver whose week counter ran over, which sets them back by 19.6 years."""

import polars as pl

from whichroad.ingest.tracks.problems import Problems, quoted
from whichroad.messages.times import ROLLOVER_MS, is_rolled_over

_TIME, _LATEST = pl.col("time_ms"), pl.col("latest_ms")


class Rollover:
    """Only where a vehicle's old times, once mended, carry on from its latest one."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._latest_ms: dict[str, int] = {}
        self._rolled: set[str] = set()

    def mended(self, rows: pl.DataFrame) -> pl.DataFrame:
        spans = rows.group_by("vehicle").agg(_TIME.min().alias("first"), _TIME.max())
        suspects = {}
        for vehicle, first_ms, last_ms in spans.iter_rows():
            latest_ms = self._latest_ms[vehicle] = max(last_ms, self._latest_ms.get(vehicle, last_ms))
            if 2 * (latest_ms - first_ms) > ROLLOVER_MS:
                suspects[vehicle] = latest_ms
        if not suspects:
            return rows
        rows = rows.with_columns(latest_ms=pl.col("vehicle").replace_strict(suspects, default=None))
        self._rolled.update(rows.filter(is_rolled_over(_TIME, _LATEST))["vehicle"])
        early = (
            pl.col("vehicle").is_in(list(self._rolled)) & (2 * (_LATEST - _TIME) > ROLLOVER_MS)
        ).fill_null(False)
        if len(found := rows.filter(early)):
            what = "times moved on by 1,024 weeks: GPS week rollover"
            self._problems.count(f"vehicle {quoted(found['vehicle'][0])}", what, count=len(found))
        return rows.with_columns(_TIME + early.cast(pl.Int64) * ROLLOVER_MS).drop("latest_ms")

"""Applying the reconciler's revisions, so that each fix and each metre counts once."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from whichroad.messages.observations import Kind
from whichroad.messages.routes import Routes, Spans
from whichroad.messages.table import Column
from whichroad.results.frames import fix_frame, set_aside_frame, stretch_frame
from whichroad.results.spill import RUN_ROWS, Spill, in_order

_PENDING_ROWS = 20_000
_PENDING_BATCHES = 500


class Ledger:
    """Takes batches of routes, and gives back the fixes and stretches that no later span replaced.

    Rows wait in `folder` with the serial number of their span. Memory holds only the bounds of the spans
    that reach back over earlier ones.
    """

    def __init__(self, folder: Path | None = None, run_rows: int = RUN_ROWS) -> None:
        self._fixes, self._stretches = Spill(folder, run_rows), Spill(folder, run_rows)
        self._pending: list[Routes] = []
        self._pending_rows = 0
        self._serial = 0
        self._told_until_ms: dict[str, int] = {}
        self._revisions: dict[str, array[int]] = defaultdict(lambda: array("q"))  # start, end, serial, ...
        self._erased_before: dict[str, int] = {}

    def add(self, routes: Routes) -> None:
        erased = routes.observations.vehicle[routes.observations.kind == Kind.ERASE]
        if len(erased):
            self._flush()
            self._erased_before.update(dict.fromkeys(erased, self._serial))
        if len(routes.spans) or len(routes.set_aside):
            self._pending.append(replace(routes, observations=_NONE.observations, answers=_NONE.answers))
            self._pending_rows += len(routes.fixes) + len(routes.stretches) + len(routes.set_aside)
        if self._pending_rows >= _PENDING_ROWS or len(self._pending) >= _PENDING_BATCHES:
            self._flush()

    def settled(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Frames of fixes and of stretches, in bounded chunks ordered by vehicle and time. Call it once."""
        self._flush()
        for fixes, stretches in in_order(self._fixes, self._stretches):
            fixes = self._standing(fixes)
            if fixes["span"].has_nulls():  # a duplicate follows its original, whichever came first
                fixes = fixes.sort("vehicle", "time_ms", pl.col("span").is_null(), maintain_order=True)
            yield fixes.drop("span"), self._standing(stretches).drop("span")

    def close(self) -> None:
        self._fixes.close()
        self._stretches.close()

    def _flush(self) -> None:
        routes = Routes.concat(self._pending)
        self._pending, self._pending_rows = [], 0
        self._note_revisions(routes.spans)
        serial = pl.col("span").fill_null(0) + self._serial
        self._fixes.add(fix_frame(routes).with_columns(serial=serial))
        if len(routes.set_aside):
            self._fixes.add(set_aside_frame(routes).with_columns(serial=serial))
        self._stretches.add(stretch_frame(routes).with_columns(serial=serial))
        self._serial += len(routes.spans) + 1

    def _note_revisions(self, spans: Spans) -> None:
        bounds = zip(spans.vehicle, spans.start_ms.tolist(), spans.end_ms.tolist(), strict=True)
        for serial, (vehicle, start_ms, end_ms) in enumerate(bounds, self._serial):
            told_until_ms = self._told_until_ms.get(vehicle, start_ms)
            if start_ms < told_until_ms:
                self._revisions[vehicle].extend((start_ms, end_ms, serial))
            self._told_until_ms[vehicle] = max(told_until_ms, end_ms)

    def _standing(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not self._revisions and not self._erased_before:
            return rows.drop("serial")
        time_ms, serial = rows["time_ms"].to_numpy(), rows["serial"].to_numpy()
        in_a_span = rows["span"].is_not_null().to_numpy()
        gone = np.zeros(len(rows), bool)
        end = 0
        for count, vehicle in rows["vehicle"].rle().struct.unnest().iter_rows():
            own, end = slice(end, end + count), end + count
            gone[own] = serial[own] < self._erased_before.get(vehicle, 0)
            if vehicle in self._revisions:
                revisions = np.array(self._revisions[vehicle]).reshape(-1, 3)
                gone[own] |= in_a_span[own] & (serial[own] < _last_revision(time_ms[own], revisions))
        return rows.filter(~gone).drop("serial")


_NONE = Routes()


def _last_revision(sorted_time_ms: Column, revisions: Column) -> Column:
    """For each time, the serial number of the last revision that covers it, or 0."""
    last = np.zeros(len(sorted_time_ms), np.int64)
    rows = np.searchsorted(sorted_time_ms, revisions[:, :2])
    for first, end, serial in np.column_stack([rows, revisions[:, 2]])[rows[:, 0] < rows[:, 1]].tolist():
        last[first:end] = serial
    return last

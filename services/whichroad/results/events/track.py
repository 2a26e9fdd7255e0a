"""Fixes and pieces side by side: which piece a fix lies in, and how far the vehicle had come."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from whichroad.messages.routes import Status
from whichroad.messages.table import Column, offsets
from whichroad.results.lines import millimetres

# A sign depends on nothing later than itself, and on nothing before the last believed fix that is this much
# older, other than the pieces that end at or after that fix.
CONTEXT_MS = 60_000
IS_BELIEVED = pl.col("status") <= Status.OFF_MAP.value

_LONGEST_BREAK_MS = 10_000
_LONGEST_REACH_MS = 40_000  # so that the leg before, with its own past, lies in the context


@dataclass(frozen=True)
class Track:
    """Of any number of vehicles. Keys are times in ms, on an axis where each vehicle has its own range."""

    fixes: pl.DataFrame
    pieces: pl.DataFrame
    fix_keys: Column
    piece_keys: Column
    range_ms: int

    @classmethod
    def of(cls, fixes: pl.DataFrame, pieces: pl.DataFrame) -> Self:
        """Both are ordered by vehicle and time."""
        runs = [rows["vehicle"].rle().struct.unnest() for rows in (fixes, pieces)]
        vehicles = pl.concat([run["value"] for run in runs]).unique().sort()
        times_ms = [rows["time_ms"].to_numpy() for rows in (fixes, pieces)]
        range_ms = max(int(time_ms.max(initial=0)) for time_ms in times_ms) + 2 * CONTEXT_MS
        fix_keys, piece_keys = (
            np.repeat(vehicles.search_sorted(run["value"]).cast(pl.Int64), run["len"]) * range_ms + time_ms
            for run, time_ms in zip(runs, times_ms, strict=True)
        )
        return cls(fixes, pieces, fix_keys, piece_keys, range_ms)

    def only(self, wanted: pl.Expr) -> Self:
        """With fewer fixes."""
        kept = self.fixes.select(wanted).to_series()
        if kept.all():
            return self
        keys = self.fix_keys[kept.to_numpy()]
        return type(self)(self.fixes.filter(kept), self.pieces, keys, self.piece_keys, self.range_ms)

    def short_breaks(self, legs: Column) -> tuple[Column, Column]:
        """For some of the legs, the fix that ends the one before, and whether a sign may reach back to it."""
        keys, before = self.fix_keys, np.append(legs[0] - 1, legs[:-1])
        is_short = keys[legs - 1] - keys[before] <= _LONGEST_BREAK_MS
        return before, is_short & (keys[legs] - keys[before] <= _LONGEST_REACH_MS)

    def same_vehicle(self, keys: Column, others: Column) -> Column:
        return np.asarray(keys // self.range_ms == others // self.range_ms)

    @cached_property
    def legs(self) -> Column:
        """A leg runs from one fix of a vehicle to its next, and is named by the row of the later."""
        return np.flatnonzero(self.same_vehicle(self.fix_keys[:-1], self.fix_keys[1:])) + 1

    @cached_property
    def piece_of_fix(self) -> Column:
        """The last piece that starts at or before each fix. It may be another vehicle's, or -1."""
        return np.asarray(np.searchsorted(self.piece_keys, self.fix_keys, "right") - 1)

    @cached_property
    def remaining_mm(self) -> Column:
        remaining_m = self.fixes["remaining_m"].to_numpy()
        if np.isnan(remaining_m).any():  # in spans of version 1, where the pace is taken to be even
            start_ms, end_ms, length_m = (self.of_pieces(name) for name in ("time_ms", "end_ms", "length_m"))
            left = np.maximum(end_ms - self.fixes["time_ms"].to_numpy(), 0) / np.maximum(end_ms - start_ms, 1)
            remaining_m = np.where(np.isnan(remaining_m), left * length_m, remaining_m)
        return millimetres(remaining_m)

    @cached_property
    def odometer_mm(self) -> Column:
        """At each fix. Only differences within a vehicle mean anything."""
        driven_mm = offsets(millimetres(self.pieces["length_m"].to_numpy()))
        return np.asarray(driven_mm[self.piece_of_fix + 1] - self.remaining_mm)

    def leg_sizes(self) -> tuple[Column, Column]:
        """The mm and the ms of each of `legs`."""
        return np.diff(self.odometer_mm)[self.legs - 1], np.diff(self.fix_keys)[self.legs - 1]

    def of_pieces(self, name: str) -> Column:
        """A numeric column at `piece_of_fix`, with 0 where the vehicle has no piece yet."""
        is_own = self.same_vehicle(np.append(self.piece_keys, -1)[self.piece_of_fix], self.fix_keys)
        return np.where(is_own, np.append(self.pieces[name].to_numpy(), 0)[self.piece_of_fix], 0)

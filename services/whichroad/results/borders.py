"""Cutting the pieces of stretches at the borders of regions, so that each lies in one set of them."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from whichroad.messages.table import Column, offsets
from whichroad.results.lines import Lines, millimetres
from whichroad.roads.geodesy import metres_between
from whichroad.roads.ragged import ranges

if TYPE_CHECKING:
    from whichroad.results.regions import Regions

_CUT = ("time_ms", "end_ms", "continues", "length_m", "line")  # what the parts of a piece differ in


def cut_at_borders(pieces: pl.DataFrame, regions: "Regions") -> pl.DataFrame:
    """Adds `region`. A piece's parts share out its time by length, and add up to it to the millimetre."""
    lines = Lines.unpack(pieces["line"])
    places, firsts = lines.lon_lat(), offsets(lines.counts)[:-1]
    near = regions.near_a_border(np.minimum.reduceat(places, firsts), np.maximum.reduceat(places, firsts))
    whole = pieces.select(_CUT).with_row_index("row").with_columns(region=regions.at(places[firsts]))
    if len(near):
        parts = _parts(whole[near], regions)
        whole = pl.concat([whole.filter(~pl.col("row").is_in(near)), parts]).sort("row", maintain_order=True)
    return pieces.drop(_CUT)[whole["row"]].hstack(whole.drop("row")).select(*pieces.columns, "region")


def _parts(pieces: pl.DataFrame, regions: "Regions") -> pl.DataFrame:
    course = _Course(Lines.unpack(pieces["line"]))
    length_mm = millimetres(pieces["length_m"].to_numpy())
    crossed, share = course.crossings(regions)
    cuts = pl.DataFrame({"piece": crossed, "mm": np.rint(share * length_mm[crossed]).astype(np.int64)})
    beginnings = pl.DataFrame({"piece": np.arange(len(pieces)), "mm": np.zeros_like(length_mm)})
    cuts = (
        pl.concat([beginnings, cuts.filter(pl.col("mm") < length_mm[crossed])]).unique().sort("piece", "mm")
    )
    piece, from_mm = cuts["piece"].to_numpy(), cuts["mm"].to_numpy()
    is_last = np.append(piece[1:] != piece[:-1], True)
    to_mm = np.where(is_last, length_mm[piece], np.roll(from_mm, -1))
    start, end = (mm / np.maximum(length_mm[piece], 1) for mm in (from_mm, to_mm))
    duration_ms = pl.col("end_ms") - pl.col("time_ms")
    return pieces[piece].with_columns(
        time_ms=pl.col("time_ms") + (duration_ms * pl.Series(start)).cast(pl.Int64),
        end_ms=pl.col("time_ms") + (duration_ms * pl.Series(end)).cast(pl.Int64),
        continues=pl.col("continues") | pl.Series(from_mm > 0),
        length_m=(to_mm - from_mm) / 1000,
        line=course.between(piece, start, end).packed(),
        region=regions.at(course.places_at(piece, (start + end) / 2)),
    )


class _Course:
    """Lines on one axis, where 2k + s is the place at the share s of the length of line k."""

    def __init__(self, lines: Lines) -> None:
        self._places, self._line = lines.lon_lat(), lines.line_of_points()
        lon, lat = self._places.T
        steps_m = metres_between(lat[:-1], lon[:-1], lat[1:], lon[1:]) * (np.diff(self._line) == 0)
        self._segments = np.flatnonzero(steps_m)
        along_mm = offsets(millimetres(steps_m))  # whole, so that no line affects another
        ends = offsets(lines.counts)
        first_mm, last_mm = along_mm[ends[:-1]][self._line], along_mm[ends[1:] - 1][self._line]
        self._share = (along_mm - first_mm) / np.maximum(last_mm - first_mm, 1)
        self._axis = 2 * self._line + self._share

    def crossings(self, regions: "Regions") -> tuple[Column, Column]:
        """The line and the share of each place where one meets a border."""
        starts, ends = self._places[self._segments], self._places[self._segments + 1]
        row, places = regions.crossings(starts, ends)
        on_segment = np.hypot(*(places - starts[row]).T) / np.hypot(*(ends - starts)[row].T)
        point = self._segments[row]
        return self._line[point], self._share[point] + on_segment * np.diff(self._share)[point]

    def places_at(self, line: Column, share: Column) -> Column:
        at = np.minimum(2 * line + share, self._axis[np.searchsorted(self._line, line, "right") - 1])
        return np.column_stack([np.interp(at, self._axis, degrees) for degrees in self._places.T])

    def between(self, line: Column, start: Column, end: Column) -> Lines:
        first = np.searchsorted(self._axis, 2 * line + start, "right") - 1
        counts = np.maximum(np.searchsorted(self._axis, 2 * line + end) - first + 1, 2)
        places, ends = self._places.take(ranges(first, counts), axis=0, mode="clip"), offsets(counts)
        places[ends[:-1]], places[ends[1:] - 1] = self.places_at(line, start), self.places_at(line, end)
        return Lines.of_degrees(places[:, 1], places[:, 0], counts)

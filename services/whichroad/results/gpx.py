"""The matched route as GPX 1.1: a track for each trip, and a new segment wherever the road is unknown."""

import re
from html import escape
from itertools import pairwise
from typing import IO

import numpy as np
import polars as pl

from whichroad.messages.routes import RoadClass
from whichroad.messages.table import Column
from whichroad.results.lines import Lines
from whichroad.results.text import iso_time

HEAD = (
    b'<?xml version="1.0" encoding="UTF-8"?>\n'
    b'<gpx version="1.1" creator="whichroad" xmlns="http://www.topografix.com/GPX/1/1">\n'
)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class GpxWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._trip: tuple[str, int] | None = None
        self._last_point: str | None = None  # of the open segment, if there is one
        file.write(HEAD)

    def add(self, runs: pl.DataFrame) -> None:
        on_road = pl.col("road_class") != RoadClass.UNMATCHED.value
        parts = runs.select(pl.struct("vehicle", "trip", on_road).rle()).to_series().struct.unnest()
        lines = Lines.unpack(runs["line"])
        points = _track_points(lines, runs["time_ms"].to_numpy(), runs["end_ms"].to_numpy())
        bounds = np.append(0, np.cumsum(lines.counts))[[0, *parts["len"].cum_sum()]].tolist()
        for (vehicle, trip, matched), (first, end) in zip(
            parts["value"].struct.unnest().iter_rows(), pairwise(bounds), strict=True
        ):
            if not matched:
                self._end_segment()
            elif end > first:
                self._write_points((vehicle, trip), points[first:end].to_list())

    def finish(self) -> None:
        self._end_track()
        self._file.write(b"</gpx>\n")

    def _write_points(self, trip: tuple[str, int], points: list[str]) -> None:
        if trip != self._trip:
            self._end_track()
            self._trip = trip
            self._file.write(f"<trk><name>{escape(_NOT_IN_XML.sub(' ', trip[0]), False)}</name>\n".encode())
        if self._last_point is None:
            self._file.write(b"<trkseg>\n")
        fresh = [point for before, point in pairwise([self._last_point, *points]) if point != before]
        self._file.write("".join(map(str, fresh)).encode())
        self._last_point = points[-1]

    def _end_segment(self) -> None:
        if self._last_point is not None:
            self._file.write(b"</trkseg>\n")
        self._last_point = None

    def _end_track(self) -> None:
        self._end_segment()
        if self._trip:
            self._file.write(b"</trk>\n")
        self._trip = None


def _track_points(lines: Lines, start_ms: Column, end_ms: Column) -> pl.Series:
    """Each point as an element, timed as if its stretch were driven at one speed."""
    line = lines.line_of_points()
    north, east = np.diff(lines.points, axis=0, prepend=lines.points[:1]).T
    # Whole numbers, so that the running sum does not depend on where the chunk starts.
    along = np.cumsum(np.hypot(north, east * np.cos(np.radians(lines.points[:, 0] / 1e6))).astype(np.int64))
    last = np.cumsum(lines.counts)[line] - 1
    first = last + 1 - lines.counts[line]
    share = (along - along[first]) / np.maximum(along[last] - along[first], 1)
    time_ms = start_ms[line] + np.rint(share * (end_ms - start_ms)[line]).astype(np.int64)
    element = pl.format('<trkpt lat="{}" lon="{}"><time>{}</time></trkpt>\n', "lat", "lon", "time")
    return lines.degrees().with_columns(time=iso_time(pl.lit(pl.Series(time_ms)))).select(element).to_series()

"""Many polylines in flat arrays."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from whichroad.messages.table import Column

UNITS_PER_DEGREE = 1_000_000  # about 0.1 m
POINT_BYTES = 8


def millimetres(metres: Column) -> Column:
    """Whole ones, whose sums do not depend on the order of adding."""
    return np.rint(metres.astype(np.float64) * 1000).astype(np.int64)


@dataclass(frozen=True)
class Lines:
    points: Column  # (n, 2) int32: latitude and longitude in millionths of a degree
    counts: Column  # points in each line

    @classmethod
    def of_degrees(cls, lat: Column, lon: Column, counts: Column) -> Self:
        return cls(np.rint(np.column_stack([lat, lon]) * UNITS_PER_DEGREE).astype(np.int32), counts)

    @classmethod
    def unpack(cls, packed: pl.Series) -> Self:
        data = packed.cast(pl.List(pl.UInt8)).explode(empty_as_null=False).to_numpy()
        points = data.view(np.int32).reshape(-1, 2)
        return cls(points, packed.bin.size().cast(pl.Int64).to_numpy() // POINT_BYTES)

    def packed(self) -> pl.Series:
        """Each line's points as bytes, so that a line can be one cell of a frame."""
        data = self.points.tobytes()
        offsets = (np.append(0, np.cumsum(self.counts)) * POINT_BYTES).tolist()
        return pl.Series([data[start:end] for start, end in pairwise(offsets)], dtype=pl.Binary)

    def lon_lat(self) -> Column:
        """The points in degrees, in the order that shapely takes."""
        return self.points[:, ::-1] / UNITS_PER_DEGREE

    def line_of_points(self) -> Column:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def joined(self, starts: Column) -> Self:
        """One line from each of `starts` up to the next, without the points that repeat at the joints."""
        joined = type(self)(self.points, np.add.reduceat(self.counts, starts))
        return joined.without_repeats()

    def without_repeats(self) -> Self:
        line, whole_point = self.line_of_points(), self.points.view(np.int64).ravel()
        kept = np.ones(len(line), bool)
        kept[1:] = (whole_point[1:] != whole_point[:-1]) | (line[1:] != line[:-1])
        points = whole_point[kept].view(np.int32).reshape(-1, 2)
        return type(self)(points, np.bincount(line[kept], minlength=len(self.counts)))

    def as_text(self, form: str) -> pl.Series:
        """Each line's points, with commas between; null for none. `form` takes a longitude and a latitude."""
        points = self.degrees().select(point=pl.format(form, "lon", "lat"))
        points = points.with_columns(line=pl.Series(self.line_of_points()).set_sorted())
        joined = points.group_by("line", maintain_order=True).agg("point")
        point = pl.col("point")
        # A line string needs two positions, and a vehicle that stood still has one.
        positions = pl.when(point.list.len() == 1).then(pl.concat_list(point, point)).otherwise(point)
        texts = joined.select(positions.list.join(",")).to_series()
        return pl.repeat(None, len(self.counts), dtype=pl.String, eager=True).scatter(joined["line"], texts)

    def degrees(self) -> pl.DataFrame:
        """The points as `lat` and `lon`, in decimals that print with six places and no exponent."""
        millionths = pl.DataFrame({"lat": self.points[:, 0], "lon": self.points[:, 1]})
        return millionths.select(pl.all().cast(pl.Decimal(16, 6)) / UNITS_PER_DEGREE)

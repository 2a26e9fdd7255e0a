"""Distance by vehicle, day, road class, toll and region.

Sums are whole millimetres over the pieces of stretches, so they do not depend on the order of adding or on
how time is divided.
"""

from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo

import numpy as np
import polars as pl

from whichroad.messages.routes import Evidence, RoadClass, Stretches
from whichroad.messages.table import Column
from whichroad.messages.times import DAY_MS, QUARTER_HOUR_MS
from whichroad.results.lines import millimetres
from whichroad.results.options import ResultOptions
from whichroad.results.text import label, names_of
from whichroad.roads.ragged import ranges

KEYS = ("vehicle", "day", "road_class", "toll", "region")
DOUBT = (0.1, 0.9)  # a `p_motorway` between these leaves a stretch's class in doubt
LEAST_CONFIDENCE = 0.9  # below it, the road itself is in doubt
_EPOCH = date(1970, 1, 1).toordinal()

_SUMS = ("distance_mm", "uncertain_mm")
_DISTANCE, _UNCERTAIN = map(pl.col, _SUMS)
_IS_OFF_ROAD = pl.col("road_class") == RoadClass.UNMATCHED.value
# The distance of a row of sums, and the four parts that add up to it.
MILLIMETRES = {
    "distance": _DISTANCE,
    "certain": (_DISTANCE - _UNCERTAIN) * ~_IS_OFF_ROAD,
    "uncertain": _UNCERTAIN * ~_IS_OFF_ROAD,
    "unmatched": (_DISTANCE - _UNCERTAIN) * _IS_OFF_ROAD,
    "gap": _UNCERTAIN * _IS_OFF_ROAD,
}


@dataclass(frozen=True)
class Tally:
    """A row for each part of a stretch that lies between two edges."""

    row: Column  # the stretch
    interval: Column  # the index of the edge at or before the part
    distance_mm: Column
    uncertain_mm: Column  # of that distance, by `is_uncertain`


def is_uncertain(stretches: Stretches) -> Column:
    """On a road: inferred, or in doubt. Off the roads: a gap."""
    doubted = (stretches.p_motorway > DOUBT[0]) & (stretches.p_motorway < DOUBT[1])
    doubted |= (stretches.confidence < LEAST_CONFIDENCE) | (stretches.evidence == Evidence.INFERRED)
    return np.where(stretches.road_class == RoadClass.UNMATCHED, stretches.evidence == Evidence.GAP, doubted)


def tally(stretches: Stretches, edges_ms: Column) -> Tally:
    """Share each stretch's length out by time among the intervals that start at the sorted `edges_ms`."""
    first = np.searchsorted(edges_ms, stretches.start_ms, "right") - 1
    parts = np.maximum(np.searchsorted(edges_ms, stretches.end_ms) - first, 1)
    row = np.repeat(np.arange(len(parts)), parts)
    part = np.arange(len(row)) - (np.cumsum(parts) - parts)[row]
    interval = first[row] + part
    start_ms, duration_ms = stretches.start_ms[row], (stretches.end_ms - stretches.start_ms)[row]
    length_mm = millimetres(stretches.length_m)[row]
    before = np.where(part == 0, 0, (edges_ms[interval] - start_ms) / np.maximum(duration_ms, 1))
    until = np.where(part == parts[row] - 1, 1, np.roll(before, -1))
    distance_mm = (np.rint(length_mm * until) - np.rint(length_mm * before)).astype(np.int64)
    return Tally(row, interval, distance_mm, distance_mm * is_uncertain(stretches)[row])


def local_days(start_ms: Column, end_ms: Column, zone: tzinfo) -> tuple[Column, Column]:
    """The dates in `zone` that the periods may touch, and the time in ms at which each date begins."""
    utc_days = pl.DataFrame({"first": start_ms // DAY_MS, "last": end_ms // DAY_MS}).unique().rows()
    days = sorted({day for first, last in utc_days for day in range(first - 1, last + 2)})
    midnights = [datetime.combine(date.fromordinal(_EPOCH + day), time(), zone).timestamp() for day in days]
    return np.array(days, "datetime64[D]"), np.array(midnights, np.int64) * 1000


def daily_sums(pieces: pl.DataFrame, zone: tzinfo) -> pl.DataFrame:
    """The KEYS, `distance_mm` and `uncertain_mm` of pieces `as_driven`."""
    days, midnights_ms = local_days(pieces["time_ms"].to_numpy(), pieces["end_ms"].to_numpy(), zone)
    return added_up(_parts(pieces, midnights_ms, pl.Series("day", days)))


def quarter_sums(pieces: pl.DataFrame) -> pl.DataFrame:
    """As `daily_sums`, but by `quarter_ms` and `trip`, from which the days of any zone can be added up."""
    first, last = (pieces[name].to_numpy() // QUARTER_HOUR_MS for name in ("time_ms", "end_ms"))
    edges_ms = np.unique(ranges(first, np.maximum(last - first, 0) + 1)) * QUARTER_HOUR_MS
    parts = _parts(pieces, edges_ms, pl.Series("quarter_ms", edges_ms))
    return parts.group_by(pl.exclude(_SUMS), maintain_order=True).sum()


def _parts(pieces: pl.DataFrame, edges_ms: Column, periods: pl.Series) -> pl.DataFrame:
    """The `tally` of pieces, with their keys, and the row of `periods` that belongs to each edge."""
    used = pieces.select("end_ms", "p_motorway", "confidence", "evidence", "road_class", start_ms="time_ms")
    stretches = Stretches.of(len(pieces), **{column.name: column.to_numpy() for column in used})
    stretches = stretches.with_columns(length_m=pieces["length_m"].to_numpy())  # whose parts need 64 bits
    parts = tally(stretches, edges_ms)
    keys = pieces.select("vehicle", "trip", "road_class", "toll", "region")[parts.row]
    return keys.with_columns(
        periods.gather(parts.interval), distance_mm=parts.distance_mm, uncertain_mm=parts.uncertain_mm
    )


def added_up(sums: pl.DataFrame) -> pl.DataFrame:
    return sums.group_by(KEYS).agg(pl.col(_SUMS).sum()).sort(KEYS)


def mileage_rows(sums: pl.DataFrame, options: ResultOptions) -> pl.DataFrame:
    """The table of mileage.csv, from what `added_up` gives."""
    return sums.filter(_DISTANCE > 0).select(
        "vehicle",
        "day",
        label(pl.col("road_class"), names_of(RoadClass)).alias("road_class"),
        "toll",
        *(
            (mm / (1000 * options.metres_per_unit)).round(3).alias(f"{name}_{options.units}")
            for name, mm in MILLIMETRES.items()
        ),
        "region",
    )

"""Distance stored by quarter hour, and summed by local day as it is read."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

import numpy as np
import polars as pl
from sqlalchemy import Connection

from whichroad.archive import schema
from whichroad.archive.bulk import Range, delete_ranges, insert_frame
from whichroad.archive.bundles import Bundles, Fetched, within
from whichroad.archive.database import Database
from whichroad.archive.selection import EARLIEST_MS, Selection
from whichroad.messages.table import Column
from whichroad.messages.times import DAY_MS
from whichroad.results.mileage import added_up, local_days, quarter_sums

_SUMS = ("distance_mm", "uncertain_mm")
_KINDS = ("road_class", "toll", "region")
_BUNDLES = Bundles(
    schema.mileage_bundles,
    pl.Schema(
        {"vehicle": pl.String, "quarter_ms": pl.Int64, "road_class": pl.UInt8, "toll": pl.Boolean}
        | {"region": pl.String}
        | dict.fromkeys(_SUMS, pl.Int64)
    ),
    "quarter_ms",
    DAY_MS,
    order=(*_KINDS, "quarter_ms"),
)


def replace(connection: Connection, ranges: Sequence[Range], pieces: pl.DataFrame) -> None:
    """The sums in the ranges, from the pieces as driven that reach into them."""
    sums = quarter_sums(pieces)
    sums = sums.filter(within(sums, "quarter_ms", ranges), pl.col("distance_mm") > 0)
    delete_ranges(connection, schema.mileage.c.quarter_ms, ranges)
    insert_frame(connection, schema.mileage, sums)
    _BUNDLES.replace(connection, ranges, sums)


def by_day(database: Database, selection: Selection, zone: tzinfo) -> Iterator[pl.DataFrame]:
    """Frames as `added_up` gives them, with each day's midnight as `key_ms`."""
    for quarters in _BUNDLES.chunks(database, selection):
        yield selection.from_cursor(_sum_days(quarters, selection, zone))


def over_all_days(sums: pl.DataFrame) -> pl.DataFrame:
    """A frame of `by_day`, which holds whole vehicles, with its days added up."""
    return added_up(sums.with_columns(day=0)).with_columns(key_ms=EARLIEST_MS)


def _sum_days(quarters: Fetched, selection: Selection, zone: tzinfo) -> pl.DataFrame:
    """A bundle has its rows of one kind together, and adding neighbours is much quicker than grouping."""
    records, quarter_ms = quarters.records, np.ascontiguousarray(quarters.records["quarter_ms"])
    utc_days_ms = quarter_ms[_run_starts(quarters.bundle)]
    days, midnights_ms = local_days(utc_days_ms, utc_days_ms, zone)
    part = np.searchsorted(
        np.union1d(midnights_ms, [selection.from_ms, selection.to_ms]), quarter_ms, "right"
    )
    starts = _run_starts(quarters.bundle, part, *(records[name] for name in _KINDS))
    runs = _BUNDLES.as_frame(quarters._replace(records=records[starts], bundle=quarters.bundle[starts]))
    runs = runs.with_columns(
        day=days[np.searchsorted(midnights_ms, quarter_ms[starts], "right") - 1],
        **{name: np.add.reduceat(records[name], starts) for name in _SUMS},
    )
    sums = added_up(selection.in_time(runs, "quarter_ms"))
    return sums.with_columns(key_ms=midnights_ms[np.searchsorted(days, sums["day"].to_numpy())])


def _run_starts(*columns: Column) -> Column:
    differs = np.ones(len(columns[0]), bool)
    differs[1:] = np.logical_or.reduce([values[1:] != values[:-1] for values in columns])
    return np.flatnonzero(differs)

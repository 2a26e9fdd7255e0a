"""Distance stored by quarter hour, and summed by local day as it is read."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

import numpy as np
import polars as pl
from sqlalchemy import Connection

from whichroad.archive import schema
from whichroad.archive.bulk import Range, delete_ranges, insert_frame
from whichroad.archive.bundles import Bundles, within
from whichroad.archive.database import Database
from whichroad.archive.selection import EARLIEST_MS, Selection, vehicle_groups
from whichroad.messages.times import DAY_MS
from whichroad.results.mileage import added_up, local_days, quarter_sums

_SUMS = ("distance_mm", "uncertain_mm")
_KINDS = ("road_class", "toll", "region")
_VEHICLES_PER_CHUNK = 100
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
    for vehicles in vehicle_groups(database, selection, _VEHICLES_PER_CHUNK):
        with database.reading() as connection:
            quarters = _BUNDLES.read(connection, selection.ranges(vehicles))
        yield selection.from_cursor(_sum_days(selection.in_time(quarters, "quarter_ms"), zone))


def over_all_days(sums: pl.DataFrame) -> pl.DataFrame:
    """A frame of `by_day`, which holds whole vehicles, with its days added up."""
    return added_up(sums.with_columns(day=0)).with_columns(key_ms=EARLIEST_MS)


def _sum_days(quarters: pl.DataFrame, zone: tzinfo) -> pl.DataFrame:
    quarter_ms = quarters["quarter_ms"]
    distinct_ms = quarter_ms.unique().to_numpy()
    days, midnights_ms = local_days(distinct_ms, distinct_ms, zone)
    day = np.searchsorted(midnights_ms, quarter_ms.to_numpy(), "right") - 1
    # A bundle has its rows of one kind together, and adding neighbours is much quicker than grouping.
    differs = pl.any_horizontal(
        pl.col(it).ne_missing(pl.col(it).shift()) for it in ("vehicle", "day", *_KINDS)
    )
    starts = quarters.with_columns(day=day).select(differs.arg_true()).to_series().to_numpy()
    runs = quarters[starts].with_columns(
        day=days[day[starts]], **{name: np.add.reduceat(quarters[name].to_numpy(), starts) for name in _SUMS}
    )
    sums = added_up(runs)
    return sums.with_columns(key_ms=midnights_ms[np.searchsorted(days, sums["day"].to_numpy())])

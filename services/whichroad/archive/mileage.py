"""Distance summed by quarter hour as it is written, and by local day as it is read."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import CTE, BigInteger, Connection, Select, cast, func, select

from whichroad.archive import schema
from whichroad.archive.bulk import Bulk, upsert
from whichroad.archive.database import Database
from whichroad.archive.selection import EARLIEST_MS, Selection, vehicle_groups
from whichroad.messages.routes import Routes
from whichroad.messages.table import Column
from whichroad.messages.times import QUARTER_HOUR_MS
from whichroad.results.mileage import added_up, local_days, tally
from whichroad.roads.ragged import ranges

_SUMS = ("distance_mm", "uncertain_mm")
_VEHICLES_PER_CHUNK = 100
_table = schema.mileage
_ADD = upsert(_table, lambda old, new: {name: old[name] + new[name] for name in _SUMS})


def _sum_periods(given: CTE, _: str) -> Select[Any]:
    keys = (given.c.vehicle, given.c.start_ms, _table.c.road_class, _table.c.toll)
    return (
        select(*keys, *(cast(func.sum(_table.c[name]), BigInteger) for name in _SUMS))
        .join_from(given, _table, _table.c.vehicle == given.c.vehicle)
        .where(_table.c.quarter_ms >= given.c.start_ms, _table.c.quarter_ms < given.c.end_ms)
        .group_by(*keys)
    )


_SUM_PERIODS = Bulk([schema.spans.c.vehicle, schema.spans.c.start_ms, schema.spans.c.end_ms], _sum_periods)
_PERIOD_SUMS = pl.Schema(
    {"vehicle": pl.Binary, "start_ms": pl.Int64, "road_class": pl.UInt8, "toll": pl.UInt8}
    | dict.fromkeys(_SUMS, pl.Int64)
)


def add(connection: Connection, routes: Routes, sign: int) -> Column:
    """Add the routes' stretches to the sums, or take them off. Returns each one's length in mm."""
    stretches = routes.stretches
    quarters = _covered(stretches.start_ms // QUARTER_HOUR_MS, stretches.end_ms // QUARTER_HOUR_MS)[1]
    edges_ms = np.unique(quarters) * QUARTER_HOUR_MS
    parts = tally(stretches, edges_ms)
    span = routes.span_of_stretches()[parts.row]
    keys = zip(
        map(str.encode, routes.spans.vehicle[span]),
        edges_ms[parts.interval].tolist(),
        routes.spans.trip[span].tolist(),
        stretches.road_class[parts.row].tolist(),
        stretches.toll[parts.row].tolist(),
        strict=True,
    )
    sums: dict[tuple[Any, ...], tuple[int, int]] = {}
    for key, mm, uncertain_mm in zip(
        keys, parts.distance_mm.tolist(), parts.uncertain_mm.tolist(), strict=True
    ):
        if mm:
            so_far = sums.get(key, (0, 0))
            sums[key] = (so_far[0] + sign * mm, so_far[1] + sign * uncertain_mm)
    _ADD.execute(connection, [key + both for key, both in sums.items()])
    return np.bincount(parts.row, parts.distance_mm, len(stretches))


def by_day(database: Database, selection: Selection, zone: tzinfo) -> Iterator[pl.DataFrame]:
    """Frames as `added_up` gives them, with each day's midnight as `key_ms`."""
    trips = schema.trips.c
    driven = select(trips.vehicle, trips.start_ms, trips.end_ms).where(*selection.overlapping_trips())
    for vehicles in vehicle_groups(database, selection, _VEHICLES_PER_CHUNK):
        with database.reading() as connection:
            found = connection.execute(driven.where(trips.vehicle.in_(vehicles))).all()
            sums = _sum_days(connection, found, selection, zone)
        yield selection.from_cursor(sums.filter(pl.col("distance_mm") > 0))


def over_all_days(sums: pl.DataFrame) -> pl.DataFrame:
    """A frame of `by_day`, which holds whole vehicles, with its days added up."""
    return added_up(sums.with_columns(day=0)).with_columns(key_ms=EARLIEST_MS)


def _sum_days(
    connection: Connection, trips: Sequence[Any], selection: Selection, zone: tzinfo
) -> pl.DataFrame:
    periods_ms = np.array([trip[1:] for trip in trips], np.int64).reshape(-1, 2)
    start_ms, end_ms = periods_ms.clip(selection.from_ms, selection.to_ms - 1).T
    days, midnights_ms = local_days(start_ms, end_ms, zone)
    trip, day = _covered(*(np.searchsorted(midnights_ms, [start_ms, end_ms], "right") - 1))
    edges_ms = np.append(midnights_ms, selection.to_ms).clip(selection.from_ms, selection.to_ms).tolist()
    periods = {
        (trips[row].vehicle, edges_ms[k], edges_ms[k + 1])
        for row, k in zip(trip.tolist(), day.tolist(), strict=True)
    }
    sums = pl.DataFrame(
        list(map(tuple, _SUM_PERIODS.fetch(connection, sorted(periods)))), _PERIOD_SUMS, orient="row"
    )
    day = np.searchsorted(midnights_ms, sums["start_ms"].to_numpy(), "right") - 1
    sums = added_up(
        sums.cast({"vehicle": pl.String, "toll": pl.Boolean}).with_columns(day=days[day], region=pl.lit(""))
    )
    return sums.with_columns(key_ms=midnights_ms[np.searchsorted(days, sums["day"].to_numpy())])


def _covered(first: Column, last: Column) -> tuple[Column, Column]:
    """Every whole number from each `first` to its `last`, and the row that it came from."""
    counts = np.maximum(last - first, 0) + 1
    return np.repeat(np.arange(len(counts)), counts), ranges(first, counts)

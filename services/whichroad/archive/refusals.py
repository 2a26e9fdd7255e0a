"""Each vehicle's counts of unused observations and refused requests, by day and reason."""

from collections import defaultdict
from collections.abc import Collection
from hashlib import blake2b
from itertools import compress

import numpy as np
import polars as pl
from sqlalchemy import BigInteger, Connection, cast, func, select

from whichroad.archive import erasure, schema
from whichroad.archive.bulk import Row, delete_keys, upsert
from whichroad.archive.database import Database
from whichroad.archive.selection import Selection
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.refusals import Refusal
from whichroad.messages.routes import Answers, Status
from whichroad.messages.table import Column
from whichroad.messages.times import DAY_MS
from whichroad.roads.geodesy import to_units

# A duplicate is no loss, as the fix is there once. If it is in another place, a repair counts it.
_UNUSED = [Status.INVALID_POSITION, Status.BAD_TIME]

COUNTS = pl.Schema(
    [(name, pl.Binary()) for name in ("vehicle", "what", "reason")]
    + [(name, pl.Int64()) for name in ("count", "first_ms", "last_ms")]
)
_table = schema.refusals
_ADD = upsert(
    _table,
    lambda old, new: {"times": old.times + new.times, "last_ms": new.last_ms, "serial": new.serial},
    lambda old, new: new.serial > old.serial,
)
_DELETE = delete_keys(_table)


def add(database: Database, refusals: Collection[Refusal]) -> None:
    """A gateway's counts. One that comes again, or is older than an erasure, changes nothing."""
    with database.writing() as connection:
        erased_ms = erasure.erased_ms(connection, {it.vehicle for it in refusals})
        write(connection, [it for it in refusals if it.first_ms > erased_ms.get(it.vehicle, -1)])


def add_unused(connection: Connection, seen: Observations, answers: Answers) -> None:
    """Those that the reconciler set aside. Each is its own source, so that it counts once."""
    unused = np.isin(answers.status, _UNUSED) & (seen.kind == Kind.SAMPLE)
    if unused.any():
        columns = (seen.vehicle, answers.status, seen.received_ms, seen.time_ms)
        refusals = [
            Refusal(vehicle, "observation", Status(status).name.lower(), 1, at_ms, at_ms, time_ms, 0)
            for vehicle, status, at_ms, time_ms in zip(*(it[unused].tolist() for it in columns), strict=True)
        ]
        write(connection, refusals)


def count_rivals(connection: Connection, fixes: Observations, are_used: Column) -> None:
    """Of fixes that share a time with one in another place. A later repair may find a use for one."""
    keys = np.column_stack([fixes.time_ms, to_units(fixes.lat), to_units(fixes.lon)])
    sources = [int.from_bytes(blake2b(key.tobytes(), digest_size=7).digest()) for key in keys]
    refusals = [
        Refusal(vehicle, "observation", "time_taken", 1, at_ms, at_ms, source, 0)
        for vehicle, at_ms, source in zip(fixes.vehicle, fixes.received_ms.tolist(), sources, strict=True)
    ]
    _DELETE.execute(connection, list(map(_key, compress(refusals, are_used))))
    write(connection, list(compress(refusals, ~are_used)))


def counts(database: Database, selection: Selection) -> pl.DataFrame:
    """Summed over the UTC days on which some fall in the selection's times."""
    keys = _table.c.vehicle, _table.c.what, _table.c.reason
    sums = cast(func.sum(_table.c.times), BigInteger), func.min(_table.c.first_ms), func.max(_table.c.last_ms)
    in_time = _table.c.last_ms >= selection.from_ms, _table.c.first_ms < selection.to_ms
    query = (
        select(*keys, *sums).where(*selection.of_vehicle(_table), *in_time).group_by(*keys).order_by(*keys)
    )
    with database.reading() as connection:
        rows = [tuple(row) for row in connection.execute(query)]
    return pl.DataFrame(rows, COUNTS, orient="row").cast({pl.Binary: pl.String}).with_columns(key_ms=0)


def _key(it: Refusal) -> Row:
    return (
        it.vehicle.encode(),
        it.first_ms // DAY_MS * DAY_MS,
        it.what.encode(),
        it.reason.encode(),
        it.source,
    )


def write(connection: Connection, refusals: list[Refusal]) -> None:
    by_serial: dict[int, dict[Row, Row]] = defaultdict(dict)  # a statement may touch each row only once
    for it in refusals:
        key = _key(it)
        by_serial[it.serial][key] = (*key, it.serial, it.times, it.first_ms, it.last_ms)
    for serial in sorted(by_serial):
        _ADD.execute(connection, list(by_serial[serial].values()))

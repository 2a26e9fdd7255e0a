"""Statements that take many rows at once.

SQLAlchemy spends more on each row of an `executemany` than SQLite does, and has no way at all to look up
many ranges in one query. So a statement is built on a VALUES list, compiled once for a few list lengths,
and handed to the driver with plain tuples.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any

import polars as pl
from sqlalchemy import (
    CTE,
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Dialect,
    LargeBinary,
    Table,
    bindparam,
    cast,
    column,
    delete,
    literal_column,
    select,
    true,
    tuple_,
    values,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.elements import ClauseElement

Row = tuple[Any, ...]
Range = tuple[bytes, int, int]  # a vehicle, and a time from and up to which
Build = Callable[[CTE, str], ClauseElement]

PARAMSTYLES = {"sqlite": "qmark", "postgresql": "format"}
_ROWS_PER_STATEMENT = (32, 8, 2, 1)
RANGE = (Column("vehicle", LargeBinary), Column("from_ms", BigInteger), Column("to_ms", BigInteger))
_DIALECTS: dict[str, Callable[..., Dialect]] = {"sqlite": sqlite.dialect, "postgresql": postgresql.dialect}


class Bulk:
    """`build` gets the rows, as a CTE with `columns`, and the dialect's name. It may bind nothing else."""

    def __init__(self, columns: Iterable[Column[Any]], build: Build) -> None:
        self._columns = list(columns)
        self._build = build
        self._sql = cache(self._compile)

    def execute(self, connection: Connection, rows: Sequence[Row]) -> None:
        for sql, parameters in self._statements(connection, rows):
            connection.exec_driver_sql(sql, parameters)

    def fetch(self, connection: Connection, rows: Sequence[Row]) -> list[Any]:
        return [
            found
            for sql, parameters in self._statements(connection, rows)
            for flat in parameters
            for found in connection.exec_driver_sql(sql, flat).all()
        ]

    def _statements(self, connection: Connection, rows: Sequence[Row]) -> Iterator[tuple[str, list[Row]]]:
        done = 0
        for size in _ROWS_PER_STATEMENT:
            if starts := range(done, len(rows) - size + 1, size):
                parameters = [tuple(chain.from_iterable(rows[start : start + size])) for start in starts]
                yield self._sql(connection.dialect.name, size), parameters
                done += size * len(starts)

    def _compile(self, dialect: str, size: int) -> str:
        # Without the casts, PostgreSQL takes a column of NULLs for text.
        rows = [
            tuple(cast(bindparam(f"{spec.name}_{row}"), spec.type) for spec in self._columns)
            for row in range(size)
        ]
        given = values(*(column(spec.name, spec.type) for spec in self._columns)).data(rows).cte("given")
        return _sql(self._build(given, dialect), dialect)


def upsert(
    table: Table,
    merge: Callable[[Any, Any], Mapping[str, ColumnElement[Any]]] | None = None,
    when: Callable[[Any, Any], ColumnElement[bool]] | None = None,
) -> Bulk:
    """Insert whole rows. Where the key is taken, set what `merge(old, new)` gives, if `when(old, new)`.

    No two of the rows may have the same key, unless there is no `merge`.
    """

    def build(given: CTE, dialect: str) -> ClauseElement:
        insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
        # SQLite's grammar needs a WHERE between SELECT and ON CONFLICT.
        insert = insert.from_select(table.c.keys(), select(given).where(true()))
        if merge is None:
            return insert.on_conflict_do_nothing()
        return insert.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_=merge(table.c, insert.excluded),
            where=when(table.c, insert.excluded) if when else None,
        )

    return Bulk(table.c, build)


def delete_keys(table: Table) -> Bulk:
    """Delete the rows that have the given primary keys."""
    return Bulk(
        table.primary_key, lambda given, _: delete(table).where(tuple_(*table.primary_key).in_(select(given)))
    )


def number(value: int) -> ColumnElement[int]:
    """Written into a statement, which may bind nothing but its rows."""
    return literal_column(str(value), BigInteger)


def first_of(
    given: CTE, wanted: Column[Any], order: Any, *conditions: Any, skip: int = 0
) -> ColumnElement[Any]:
    """A cell of the first row, in that order, of each given vehicle."""
    found = select(wanted).where(wanted.table.c.vehicle == given.c.vehicle, *conditions).order_by(order)
    return found.limit(number(1)).offset(number(skip)).correlate(given).scalar_subquery()


def find_ranges(time: Column[Any]) -> Bulk:
    """The whole rows whose vehicle and `time` lie in the given ranges."""
    table = time.table
    return Bulk(
        RANGE,
        lambda given, _: (
            select(table)
            .join_from(given, table, table.c.vehicle == given.c.vehicle)
            .where(time >= given.c.from_ms, time < given.c.to_ms)
        ),
    )


def delete_ranges(connection: Connection, time: Column[Any], ranges: Sequence[Range]) -> None:
    if ranges:
        connection.exec_driver_sql(_delete_range_sql(time, connection.dialect.name), list(ranges))


@cache
def _delete_range_sql(time: Column[Any], dialect: str) -> str:
    vehicle, from_ms, to_ms = (bindparam(spec.name, type_=spec.type) for spec in RANGE)
    return _sql(
        delete(time.table).where(time.table.c.vehicle == vehicle, time >= from_ms, time < to_ms), dialect
    )


def insert_frame(connection: Connection, table: Table, rows: pl.DataFrame) -> None:
    """The frame's columns of the table's names, with text as bytes where the table keeps it so."""
    cells = (
        pl.col(spec.name).cast(pl.Binary) if isinstance(spec.type, LargeBinary) else spec.name
        for spec in table.c
    )
    _insert(table).execute(connection, rows.select(cells).rows())


_insert = cache(upsert)


def _sql(statement: ClauseElement, dialect: str) -> str:
    return str(statement.compile(dialect=_DIALECTS[dialect](paramstyle=PARAMSTYLES[dialect])))

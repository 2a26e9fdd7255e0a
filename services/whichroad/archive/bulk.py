"""Statements that take many rows at once.

SQLAlchemy spends more on each row of an `executemany` than SQLite does, and has no way at all to look up
many ranges in one query. So a statement is built on a table of given rows, compiled once, and handed to the
driver with plain values. SQLite gets the rows as VALUES lists of a few lengths. PostgreSQL gets an array for
each column, so that it plans the statement once and the driver has few parameters to convert.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain
from typing import Any

import polars as pl
from sqlalchemy import (
    ARRAY,
    CTE,
    BigInteger,
    Column,
    ColumnClause,
    ColumnElement,
    Connection,
    Dialect,
    LargeBinary,
    Select,
    Table,
    any_,
    bindparam,
    cast,
    column,
    delete,
    func,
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
Conditions = list[ColumnElement[bool]]
Build = Callable[[CTE, str], ClauseElement]

PARAMSTYLES = {"sqlite": "qmark", "postgresql": "format"}
_ROWS_PER_LIST = (32, 8, 2, 1)
_ROWS_PER_ARRAY = 1024
RANGE = (Column("vehicle", LargeBinary), Column("from_ms", BigInteger), Column("to_ms", BigInteger))
_DIALECTS: dict[str, Callable[..., Dialect]] = {"sqlite": sqlite.dialect, "postgresql": postgresql.dialect}


class Bulk:
    """`build` gets the rows, as a CTE with `columns`, and the dialect's name. It may bind nothing else."""

    def __init__(self, columns: Iterable[Column[Any]], build: Build) -> None:
        self._columns = list(columns)
        self._build = build
        self._on_list = cache(self._on_list_of)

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
        """Each with the parameters of every time that it is to run."""
        if connection.dialect.name == "postgresql":
            for start in range(0, len(rows), _ROWS_PER_ARRAY):
                columns = zip(*rows[start : start + _ROWS_PER_ARRAY], strict=True)
                yield self._on_arrays, [tuple(map(list, columns))]
            return
        done = 0
        for size in _ROWS_PER_LIST:
            if starts := range(done, len(rows) - size + 1, size):
                parameters = [tuple(chain.from_iterable(rows[start : start + size])) for start in starts]
                yield self._on_list(size), parameters
                done += size * len(starts)

    @cached_property
    def _on_arrays(self) -> str:
        arrays = (cast(bindparam(f"{spec.name}_array"), ARRAY(spec.type)) for spec in self._columns)
        given = select(func.unnest(*arrays).table_valued(*self._given_columns()).render_derived())
        # psycopg sends a list as text, which is three times slower, unless it is marked %b for binary.
        return self._compile(given.cte("given"), "postgresql").replace("%s", "%b")

    def _on_list_of(self, size: int) -> str:
        rows = [
            tuple(cast(bindparam(f"{spec.name}_{row}"), spec.type) for spec in self._columns)
            for row in range(size)
        ]
        return self._compile(values(*self._given_columns()).data(rows).cte("given"), "sqlite")

    def _given_columns(self) -> list[ColumnClause[Any]]:
        return [column(spec.name, spec.type) for spec in self._columns]

    def _compile(self, given: CTE, dialect: str) -> str:
        compiler = _DIALECTS[dialect](paramstyle=PARAMSTYLES[dialect])
        return str(self._build(given, dialect).compile(dialect=compiler))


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
            # An error undoes the whole transaction, so SQLite need not copy pages to undo the statement.
            return insert.prefix_with("OR FAIL", dialect="sqlite").on_conflict_do_nothing()
        return insert.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_=merge(table.c, insert.excluded),
            where=when(table.c, insert.excluded) if when else None,
        )

    return Bulk(table.c, build)


def find(columns: Iterable[Column[Any]], of_row: Callable[[CTE], Select[*tuple[Any, ...]]]) -> Bulk:
    """All that a query finds for each given row."""
    return Bulk(columns, lambda given, dialect: _for_each(given, dialect, of_row(given)))


def find_keys(key: Sequence[Column[Any]], *wanted: Column[Any] | Table) -> Bulk:
    """Of the rows that have the given values in the columns `key`."""
    return find(key, lambda given: select(*wanted).where(*_has_key(given, key)))


def delete_keys(table: Table) -> Bulk:
    """Delete the rows that have the given primary keys."""
    key = list(table.primary_key)
    return _delete(key, key, lambda given: _has_key(given, key))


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
    return find(RANGE, lambda given: select(time.table).where(*_is_in_range(given, time)))


def delete_ranges(connection: Connection, time: Column[Any], ranges: Sequence[Range]) -> None:
    _range_deleter(time).execute(connection, ranges)


def insert_frame(connection: Connection, table: Table, rows: pl.DataFrame) -> None:
    """The frame's columns of the table's names, with text as bytes where the table keeps it so."""
    cells = (
        pl.col(spec.name).cast(pl.Binary) if isinstance(spec.type, LargeBinary) else spec.name
        for spec in table.c
    )
    _insert(table).execute(connection, rows.select(cells).rows())


_insert = cache(upsert)


@cache
def _range_deleter(time: Column[Any]) -> Bulk:
    return _delete(RANGE, [time.table.c.vehicle, time], lambda given: _is_in_range(given, time))


def _delete(
    columns: Iterable[Column[Any]], indexed: Sequence[Any], conditions: Callable[[CTE], Conditions]
) -> Bulk:
    """The `indexed` columns are enough to tell which rows of their table meet the conditions."""
    table = indexed[0].table
    # SQLite 3.40 takes the first column's affinity for all, and skips the part of an index that it does not
    # suit. That of a blob suits any.
    indexed = sorted(indexed, key=lambda spec: not isinstance(spec.type, LargeBinary))

    def build(given: CTE, dialect: str) -> ClauseElement:
        if dialect == "sqlite":
            found = select(*indexed).where(*conditions(given)).correlate(None)
            return delete(table).where(tuple_(*indexed).in_(found))
        place: ColumnClause[Any] = column("ctid")  # where PostgreSQL keeps the row
        places = _for_each(given, dialect, select(place).select_from(table).where(*conditions(given)))
        return delete(table).where(place == any_(func.array(places.scalar_subquery())))

    return Bulk(columns, build)


def _for_each(given: CTE, dialect: str, query: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
    """The OFFSET makes PostgreSQL look each row up.

    Free to plan a join, it reads whole tables: one that was empty when it last looked, or any in which it
    takes a range for a ninth of its vehicle's history.
    """
    if dialect == "sqlite":
        return query
    found = query.correlate(given).offset(number(0)).lateral()
    return select(found).join_from(given, found, true())


def _has_key(given: CTE, key: Sequence[Column[Any]]) -> Conditions:
    return [spec == given.c[spec.name] for spec in key]


def _is_in_range(given: CTE, time: Column[Any]) -> Conditions:
    return [time.table.c.vehicle == given.c.vehicle, time >= given.c.from_ms, time < given.c.to_ms]

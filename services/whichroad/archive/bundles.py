"""A vehicle's rows of one period packed into one row of the database, whose drivers are slow for each row.

A bundle is packed records, and a msgpack array of the UTF-8 texts that they refer to by position. Its
layout has no version: to change the columns, a migration rewrites the table, or empties it and marks every
vehicle as outdated. tests/frozen/v2/archive.sqlite.gz holds a sample of each kind.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from sqlalchemy import Connection, Table

from whichroad.archive.bulk import Range, Row, delete_ranges, find_ranges, upsert
from whichroad.archive.database import Database
from whichroad.archive.selection import Selection, vehicle_groups
from whichroad.messages.table import Column, offsets

_FIRST_CHUNK_VEHICLES, _MOST_CHUNK_VEHICLES, _CHUNK_BYTES = 8, 2500, 4 * 2**20
_encode_texts = msgspec.msgpack.Encoder().encode
_decode_texts = msgspec.msgpack.Decoder(list[bytes | None]).decode
_RANGE = pl.Schema({"vehicle": pl.Binary, "from_ms": pl.Int64, "to_ms": pl.Int64})


def range_frame(ranges: Sequence[Range]) -> pl.DataFrame:
    return pl.DataFrame(ranges, _RANGE, orient="row").cast({"vehicle": pl.String})


def within(rows: pl.DataFrame, time: str, ranges: Sequence[Range]) -> pl.Series:
    """Whether each row's `time` lies in the range of its vehicle. A vehicle has at most one."""
    rows = rows.select("vehicle", at_ms=time).join(
        range_frame(ranges), "vehicle", "left", maintain_order="left"
    )
    return rows.select(pl.col("at_ms").is_between("from_ms", "to_ms", "left").fill_null(False)).to_series()


class Fetched(NamedTuple):
    records: Column  # in which a text is its position among those of its bundle
    bundle: Column  # of each record
    vehicles: Sequence[bytes]  # this and the next are by bundle
    texts: list[list[bytes | None]]
    size: int  # in bytes


class Bundles:
    """Frames of `columns`, which are `vehicle`, text and numbers, by the period of `time`.

    Within a bundle, rows keep their order, unless the columns `order` change it. Text may be null. Numbers
    may if it `has_blanks`, and then an integer cannot be 0, or a float NaN.
    """

    def __init__(
        self,
        table: Table,
        columns: pl.Schema,
        time: str,
        period_ms: int,
        order: Sequence[str] = (),
        has_blanks: bool = False,
    ) -> None:
        self.table, self._columns, self._time, self._period_ms = table, columns, time, period_ms
        self._order = order
        blank = columns.to_frame().drop("vehicle")
        self._texts = [cells.name for cells in blank if cells.dtype == pl.String]
        kinds = [(it.name, np.uint32 if it.name in self._texts else it.to_numpy().dtype) for it in blank]
        self._record = np.dtype(kinds).newbyteorder("<")
        numbers = [name for name in blank.columns if name not in self._texts] if has_blanks else []
        self._blanks = {name: np.nan if columns[name].is_float() else 0 for name in numbers}
        self._find, self._insert = find_ranges(table.c.period_ms), upsert(table)

    def read(self, connection: Connection, ranges: Sequence[Range]) -> pl.DataFrame:
        """All the rows of the periods that the ranges touch, by vehicle and period."""
        return self.as_frame(self._fetch(connection, ranges))

    def chunks(self, database: Database, selection: Selection) -> Iterator[Fetched]:
        """The periods that the selection touches, for `as_frame`. A chunk holds whole vehicles.

        The first is small, for a reader that wants one page. The others have about `_CHUNK_BYTES`.
        """
        size = _FIRST_CHUNK_VEHICLES
        for vehicles in vehicle_groups(database, selection, _MOST_CHUNK_VEHICLES):
            while True:
                some, vehicles = vehicles[:size], vehicles[size:]
                with database.reading() as connection:
                    fetched = self._fetch(connection, selection.ranges(some))
                yield fetched
                size = max(min(8 * size, size * _CHUNK_BYTES // (fetched.size + 1), _MOST_CHUNK_VEHICLES), 1)
                if not vehicles:
                    break

    def _fetch(self, connection: Connection, ranges: Sequence[Range]) -> Fetched:
        found = sorted(map(tuple, self._find.fetch(connection, self._periods(ranges))))
        vehicles, _, packed, packed_texts = zip(*found, strict=True) if found else [()] * 4
        counts = np.fromiter(map(len, packed), np.int64, len(packed)) // self._record.itemsize
        bundle = np.repeat(np.arange(len(found), dtype=np.uint32), counts)
        records = np.frombuffer(b"".join(packed), self._record)
        size = records.nbytes + sum(map(len, packed_texts))
        return Fetched(records, bundle, vehicles, list(map(_decode_texts, packed_texts)), size)

    def as_frame(self, fetched: Fetched) -> pl.DataFrame:
        records, bundle, vehicles, lists, _ = fetched
        texts = _as_strings(list(chain.from_iterable(lists)))
        first_text = offsets(np.fromiter(map(len, lists), np.int64, len(lists))).astype(np.uint32)[bundle]
        cells = {"vehicle": _as_strings(vehicles).gather(bundle)}
        for name in self._record.names or ():
            is_text = name in self._texts
            cells[name] = texts.gather(first_text + records[name]) if is_text else pl.Series(records[name])
        rows = pl.DataFrame(cells).select(self._columns.names())
        return rows.with_columns(pl.when(pl.col(it) != blank).then(it) for it, blank in self._blanks.items())

    def replace(self, connection: Connection, ranges: Sequence[Range], rows: pl.DataFrame) -> None:
        """`rows` take the place of those in the ranges, which are of different vehicles."""
        rows = rows.select(self._columns.names()).cast(self._columns)
        if self._periods(ranges) != list(ranges):
            stored = self.read(connection, ranges)
            rows = pl.concat([stored.filter(~within(stored, self._time, ranges)), rows])
        self.delete(connection, ranges)
        self.add(connection, rows)

    def delete(self, connection: Connection, ranges: Sequence[Range]) -> None:
        """All the periods that the ranges touch."""
        delete_ranges(connection, self.table.c.period_ms, self._periods(ranges))

    def add(self, connection: Connection, rows: pl.DataFrame) -> None:
        """Whole periods that have no bundle."""
        if len(rows):
            self._insert.execute(connection, self._pack(rows))

    def _periods(self, ranges: Sequence[Range]) -> list[Range]:
        size_ms = self._period_ms
        return [(name, start - start % size_ms, end + -end % size_ms) for name, start, end in ranges]

    def _pack(self, rows: pl.DataFrame) -> list[Row]:
        period_ms = pl.col(self._time) // self._period_ms * self._period_ms
        rows = rows.with_columns(
            *(pl.col(it).fill_null(blank) for it, blank in self._blanks.items()), period_ms=period_ms
        )
        rows = rows.sort("vehicle", "period_ms", *self._order, maintain_order=True)
        bundle = rows.select(pl.struct("vehicle", "period_ms").rle_id()).to_series().to_numpy()
        starts = np.flatnonzero(np.diff(bundle, prepend=-1))
        positions, texts = _numbered(pl.concat([rows[name] for name in self._texts]), bundle)
        records = np.empty(len(rows), self._record)
        for name in self._record.names or ():
            records[name] = (
                positions[self._texts.index(name)] if name in self._texts else rows[name].to_numpy()
            )
        keys = rows.select(pl.col("vehicle").cast(pl.Binary), "period_ms")[starts].rows()
        packed = (records[first:last].tobytes() for first, last in pairwise([*starts.tolist(), len(rows)]))
        return [(*key, *cells) for key, *cells in zip(keys, packed, texts, strict=True)]


def _as_strings(texts: Sequence[bytes | None]) -> pl.Series:
    return pl.Series(texts, dtype=pl.Binary).cast(pl.String)


def _numbered(cells: pl.Series, bundle: Column) -> tuple[Column, list[bytes]]:
    """For columns laid end to end: (columns, rows) positions in each bundle's texts, and those texts."""
    count = len(cells) + 1
    ranks = cells.rank("dense").fill_null(0).to_numpy().reshape(-1, len(bundle))
    keys, first, inverse = np.unique(bundle.astype(np.int64) * count + ranks, True, True)
    text_at = offsets(np.bincount(keys // count))
    texts = cells.gather(first).cast(pl.Binary).to_list()
    lists = [_encode_texts(texts[start:end]) for start, end in pairwise(text_at.tolist())]
    return inverse.reshape(ranks.shape) - text_at[bundle], lists

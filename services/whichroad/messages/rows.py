"""How a table is stored: as rows of plain values for msgpack, or as packed records for the archive."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Generic, TypeVar

import numpy as np
from msgspec import Meta

from whichroad.messages.table import Column, Table

T = TypeVar("T", bound=Table)
Row = tuple[Any, ...]

_LARGEST_INTEGER = 2**62
_OBJECTS: dict[str, Any] = {"text": str, "bytes": bytes | None}


class Layout(Generic[T]):
    """`v1`, `v2` and so on list, as name:type, the cells that this version put at the end of the row.

    A cell's type is "text", "bytes" or a NumPy type, and is little-endian. A row of an earlier version
    reads with its column's blank in each cell that it lacks.
    """

    def __init__(self, table: type[T], **added: str) -> None:
        self.added = {int(v[1:]): dict(it.split(":") for it in cells.split()) for v, cells in added.items()}
        self.table, self.version = table, max(self.added)
        self.cells = self._cells(self.version)
        if self.cells.keys() != vars(table.of()).keys():
            raise TypeError(f"the layout of {table.__name__} must name each of its columns")
        [self._blank] = self.to_rows(table.of(1))

    def position(self, name: str) -> int:
        return list(self.cells).index(name)

    def to_columns(self, table: T) -> list[list[Any]]:
        """A column with several values in each row becomes bytes."""
        columns = (getattr(table, name) for name in self.cells)
        return [(_as_bytes(values) if values.ndim > 1 else values).tolist() for values in columns]

    def to_rows(self, table: T) -> list[Row]:
        return list(zip(*self.to_columns(table), strict=True))

    def from_rows(self, rows: Sequence[Row], skip: int = 0) -> T:
        """The rows may be of any versions. Their first `skip` cells are no part of the table."""
        if not rows:
            return self.table.of()
        if min(map(len, rows)) < skip + len(self.cells):
            rows = [row + self._blank[len(row) - skip :] for row in rows]
        columns = zip(self.cells.items(), list(zip(*rows, strict=True))[skip:], strict=True)
        with np.errstate(over="ignore"):  # a number too large for float32 is as unusable as infinity
            return self.table(**{name: _array(kind, values) for (name, kind), values in columns})

    def cell_types(self, version: int) -> dict[str, Any]:
        """For each cell of that version, the msgspec type of the values that fit it."""
        return {name: _cell_type(kind) for name, kind in self._cells(version).items()}

    def record(self, version: int) -> np.dtype[np.void]:
        """The numeric cells of that version, with no padding."""
        cells = self._cells(version).items()
        return np.dtype([(name, kind) for name, kind in cells if kind not in _OBJECTS]).newbyteorder("<")

    def texts(self, version: int) -> list[str]:
        """The cells of that version that a `record` leaves out."""
        return [name for name, kind in self._cells(version).items() if kind in _OBJECTS]

    def pack(self, table: T) -> Column:
        records = np.empty(len(table), self.record(self.version))
        for name in records.dtype.names or ():
            records[name] = getattr(table, name)
        return records

    def unpack(self, packed: bytes, version: int, **text: Column) -> T:
        records = np.frombuffer(packed, self.record(version))
        return self.table.of(
            len(records), **{name: records[name] for name in records.dtype.names or ()}, **text
        )

    def _cells(self, version: int) -> dict[str, str]:
        return {
            name: kind for since, new in self.added.items() if since <= version for name, kind in new.items()
        }


def _cell_type(kind: str) -> Any:
    if kind in _OBJECTS:
        return _OBJECTS[kind]
    dtype = np.dtype(kind)
    if dtype.shape:
        return Annotated[bytes, Meta(min_length=dtype.itemsize, max_length=dtype.itemsize)]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return Annotated[
            int, Meta(ge=max(limits.min, -_LARGEST_INTEGER), le=min(limits.max, _LARGEST_INTEGER))
        ]
    return bool if dtype.kind == "b" else float | None


def _as_bytes(values: Column) -> Column:
    return np.ascontiguousarray(values).view(f"V{values.itemsize * values.shape[1]}").ravel()


@cache
def _dtype(kind: str) -> np.dtype[Any]:
    return np.dtype(object if kind in _OBJECTS else kind)


def _array(kind: str, values: Sequence[Any]) -> Column:
    dtype = _dtype(kind)
    if dtype.shape:
        return np.frombuffer(bytearray().join(values), dtype)
    return np.fromiter(values, dtype, len(values))

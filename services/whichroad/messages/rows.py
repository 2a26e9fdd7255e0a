"""Tables as the rows of plain values that msgpack carries, and the types that check them on the way in."""

from collections.abc import Sequence
from dataclasses import Field, fields
from typing import Annotated, Any, TypeVar

import numpy as np
from msgspec import Meta

from whichroad.messages.table import Column, Table

T = TypeVar("T", bound=Table)
Row = tuple[Any, ...]

_LARGEST_INTEGER = 2**62


def to_columns(table: Table) -> list[list[Any]]:
    """A column with several values per row becomes little-endian bytes."""
    return [(_as_bytes(values) if values.ndim > 1 else values).tolist() for values in vars(table).values()]


def to_rows(table: Table) -> list[Row]:
    return list(zip(*to_columns(table), strict=True))


def from_columns(kind: type[T], columns: Sequence[Sequence[Any]]) -> T:
    if not columns:
        return kind.of()
    with np.errstate(over="ignore"):  # a number too large for float32 is as unusable as infinity
        return kind(*(_array(spec, values) for spec, values in zip(fields(kind), columns, strict=True)))


def from_rows(kind: type[T], rows: Sequence[Row]) -> T:
    return from_columns(kind, list(zip(*rows, strict=True)))


def cell_types(kind: type[Table]) -> dict[str, Any]:
    """For each column, the msgspec type of the values that fit it."""
    return {spec.name: _cell_type(spec) for spec in fields(kind)}


def _cell_type(spec: Field[Any]) -> Any:
    dtype, shape = np.dtype(spec.metadata["dtype"]), spec.metadata["shape"]
    if shape:
        size = dtype.itemsize * shape[0]
        return Annotated[bytes, Meta(min_length=size, max_length=size)]
    if dtype.kind == "O":
        return str if spec.metadata["blank"] == "" else bytes | None
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return Annotated[
            int, Meta(ge=max(limits.min, -_LARGEST_INTEGER), le=min(limits.max, _LARGEST_INTEGER))
        ]
    return bool if dtype.kind == "b" else float | None


def _as_bytes(values: Column) -> Column:
    return np.ascontiguousarray(values).view(f"V{values.itemsize * values.shape[1]}").ravel()


def _array(spec: Field[Any], values: Sequence[Any]) -> Column:
    dtype, shape = spec.metadata["dtype"], spec.metadata["shape"]
    if shape:
        return np.frombuffer(bytearray().join(values), dtype).reshape(-1, *shape)
    return np.fromiter(values, dtype, len(values))

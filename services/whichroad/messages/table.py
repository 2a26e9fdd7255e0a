"""Batches as columns of arrays, so that a stage never builds an object per record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Column = NDArray[Any]
Rows = slice | NDArray[np.bool_] | NDArray[np.integer[Any]]


def column(dtype: DTypeLike, blank: object = 0, width: int | None = None) -> Any:
    """Declare a table's column: its type, the value that means "not given", and values per row."""
    return field(metadata={"dtype": dtype, "blank": blank, "shape": () if width is None else (width,)})


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length. Treat the arrays as read-only: tables share them."""

    @classmethod
    def of(cls, rows: int = 0, /, **given: ArrayLike | Sequence[object] | None) -> Self:
        """A table of `rows` rows. A scalar fills its column, and a column left out is blank."""
        columns = {name: blank.repeat(rows, 0) for name, blank in cls._blank_row().items()}
        cls._require(given)
        for name, values in given.items():
            columns[name][:] = values
        return cls._made_of(columns)

    @classmethod
    def concat(cls, tables: Sequence[Self]) -> Self:
        if len(tables) <= 1:
            return tables[0] if tables else cls.of()
        parts = list(map(vars, tables))
        return cls._made_of({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})

    def with_columns(self, **columns: Column) -> Self:
        self._require(columns)
        return self._made_of(vars(self) | columns)

    def __getitem__(self, rows: Rows) -> Self:
        return self._made_of({name: values[rows] for name, values in vars(self).items()})

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    @classmethod
    def _made_of(cls, columns: dict[str, Column]) -> Self:
        """Every column, in order. A frozen dataclass's constructor is slow enough to matter here."""
        table = object.__new__(cls)
        vars(table).update(columns)
        return table

    @classmethod
    def _require(cls, columns: Mapping[str, object]) -> None:
        if unknown := columns.keys() - cls._blank_row().keys():
            raise TypeError(f"{cls.__name__} has no column {', '.join(unknown)}")

    @classmethod
    @cache
    def _blank_row(cls) -> dict[str, Column]:
        specs = {spec.name: spec.metadata for spec in fields(cls)}
        return {name: np.full((1, *it["shape"]), it["blank"], it["dtype"]) for name, it in specs.items()}


def offsets(counts: Column) -> Column:
    """Where each of the lists with these lengths starts when they are laid end to end, and where all end."""
    return np.append(0, np.cumsum(counts))

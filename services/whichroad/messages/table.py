"""Batches as columns of arrays, so that a stage never builds an object per record."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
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
        columns = {}
        for spec in fields(cls):
            values = np.empty((rows, *spec.metadata["shape"]), spec.metadata["dtype"])
            values[:] = given.pop(spec.name, spec.metadata["blank"])
            columns[spec.name] = values
        if given:
            raise TypeError(f"{cls.__name__} has no column {', '.join(given)}")
        return cls(**columns)

    @classmethod
    def concat(cls, tables: Sequence[Self]) -> Self:
        if len(tables) <= 1:
            return tables[0] if tables else cls.of()
        return cls(**{name: np.concatenate([vars(t)[name] for t in tables]) for name in vars(tables[0])})

    def with_columns(self, **columns: Column) -> Self:
        return replace(self, **columns)

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))


def offsets(counts: Column) -> Column:
    """Where each of the lists with these lengths starts when they are laid end to end, and where all end."""
    return np.append(0, np.cumsum(counts))

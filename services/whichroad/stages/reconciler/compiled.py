"""How kernels and their records are declared and compiled.

A kernel allocates nothing and works on NumPy records, which pass as one pointer. So it needs no reference
counting, which would otherwise take most of both its compile time and its run time. A record assigned to a
name is a view of the same memory; assigned to a field, it is copied.
"""

import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args, get_origin

import numpy as np
from numba import config
from numpy.typing import NDArray

from libdescriptor.compiling import callee, compiled

F = TypeVar("F", bound=Callable[..., Any])

Int8 = Annotated[int, "i1"]
Int16 = Annotated[int, "i2"]
Int32 = Annotated[int, "i4"]
UInt8 = Annotated[int, "u1"]
UInt16 = Annotated[int, "u2"]
UInt64 = Annotated[int, "u8"]
Float32 = Annotated[float, "f4"]
Rows = Any  # an array of `roads.graph`, or of plain numbers

_PLAIN: dict[type, np.dtype[Any]] = {int: np.dtype("i8"), float: np.dtype("f8"), bool: np.dtype("?")}
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
# The packages that kernels take code or constants from. An edit there recompiles them.
SOURCES = (
    "stages/reconciler/**/*.py",
    "roads/geodesy.py",
    "roads/graph.py",
    "messages/routes.py",
    "messages/observations.py",
    "messages/steps.py",
    "messages/times.py",
)


class Record:
    """Declares a NumPy record type by its annotations, so that mypy checks the fields that kernels use.

    A field is an `int` or `float` of 64 bits, a `bool`, one of the narrow types above, another record, or
    an array: `Annotated[list[Field], length]`. A record that is stored is `packed`, with no padding.
    """

    dtype: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls, packed: bool = False) -> None:
        fields = [(name, _dtype_of(kind)) for name, kind in inspect.get_annotations(cls).items()]
        cls.dtype = np.dtype(fields, align=not packed)

    @classmethod
    def new(cls, **fields: Any) -> Self:
        """A record for plain Python, which is zero but for `fields`."""
        rows = np.zeros(1, cls.dtype)
        for name, value in fields.items():
            rows[name] = value
        return rows.view(np.recarray)[0]  # type: ignore[no-any-return]

    @classmethod
    def offset(cls, field: str) -> int:
        """In bytes from the record's start."""
        assert cls.dtype.fields is not None
        return int(cls.dtype.fields[field][1])


def _dtype_of(kind: Any) -> np.dtype[Any]:
    if get_origin(kind) is not Annotated:
        return kind.dtype if issubclass(kind, Record) else _PLAIN[kind]
    base, detail = get_args(kind)
    return np.dtype((_dtype_of(*get_args(base)), int(detail)) if get_origin(base) is list else str(detail))


def as_argument(records: NDArray[np.void]) -> Any:
    """Records for an entry point. With NUMBA_DISABLE_JIT=1, only a `recarray` has fields as attributes."""
    return records.view(np.recarray) if config.DISABLE_JIT else records  # type: ignore[attr-defined]


def kernel(function: F) -> F:
    """Compiled when a kernel calls it, and plain Python when Python does."""
    return callee(function, **_OPTIONS)


@cache
def entry_point(function: F) -> F:
    """`function` compiled for Python to call. It releases the GIL."""
    package = Path(__file__).parents[2]
    sources = [path for pattern in SOURCES for path in sorted(package.glob(pattern))]
    return compiled(sources, **_OPTIONS)(function)

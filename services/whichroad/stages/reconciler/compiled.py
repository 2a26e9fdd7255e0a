"""How the kernels are compiled.

Kernels allocate nothing and work on NumPy records, which pass as one pointer. So they need no reference
counting, which would otherwise take most of both their compile time and their run time.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numba.extending import register_jitable

from libdescriptor.compiling import compiled

Record = Any  # one element of a structured array, read and written in place
F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_SOURCES = (
    "stages/reconciler/**/*.py",
    "roads/geodesy.py",
    "roads/graph.py",
    "messages/routes.py",
    "messages/observations.py",
)


def record(**fields: Any) -> np.dtype[Any]:
    """A record type. A field is a type, or a type and a count."""
    return np.dtype(list(fields.items()), align=True)


def kernel(function: F) -> F:
    """Compiled when a kernel calls it, and plain Python when Python does."""
    return register_jitable(**_OPTIONS)(function)


@cache
def entry_point(function: F) -> F:
    """`function` compiled for Python to call. It releases the GIL."""
    package = Path(__file__).parents[2]
    sources = [path for pattern in _SOURCES for path in sorted(package.glob(pattern))]
    return compiled(sources, **_OPTIONS)(function)

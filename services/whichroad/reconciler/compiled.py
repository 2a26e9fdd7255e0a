"""How the kernels are compiled and cached.

Kernels allocate nothing and work on NumPy records, which pass as one pointer. So they need no reference
counting, which would otherwise take most of both their compile time and their run time.
"""

import hashlib
import platform
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, UserProvidedCacheLocator
from numba.extending import register_jitable

from whichroad.roads.store import cache_folder

Record = Any  # one element of a structured array, read and written in place
F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_SOURCES = (
    "reconciler/*.py",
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
def _digest() -> str:
    package = Path(__file__).parents[1]
    sources = [path.read_bytes() for pattern in _SOURCES for path in sorted(package.glob(pattern))]
    return hashlib.sha256(b"".join([numba.__version__.encode(), *sources])).hexdigest()[:16]


class SourceLocator(UserProvidedCacheLocator):
    """Names the cache after all the sources: numba alone would miss a change in a callee's file."""

    def get_cache_path(self) -> str:
        return str(cache_folder() / "kernels" / f"{_digest()}-{platform.machine()}")

    def get_source_stamp(self) -> str:
        return _digest()

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> Any:
        locator = cls(py_func, py_file)
        locator.ensure_cache_path()  # type: ignore[no-untyped-call]
        return locator


class _QuickCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import all that it can compile, which is a third of a short `match`."""
        return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


@cache
def entry_point(function: F) -> F:
    """`function` compiled for Python to call. It releases the GIL."""
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    config: Any = numba.config
    usual, config.CACHE_LOCATOR_CLASSES = config.CACHE_LOCATOR_CLASSES, f"{__name__}.SourceLocator"
    try:
        compiled._cache = _QuickCache(function)  # type: ignore[no-untyped-call]
    except OSError:
        pass  # a read-only cache costs a compile at each start, and nothing else
    finally:
        config.CACHE_LOCATOR_CLASSES = usual
    return cast(F, compiled)

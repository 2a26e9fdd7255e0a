"""numba's compiler, with a cache that cannot stop a run. Every use of numba's private cache API is here.

numba's own cache writes into the install folder, misses a change in a callee's file, and loads whatever it
finds: a file that was cut short then fails every later run, and a changed byte would be executed.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from libdescriptor.cache import cache_folder, write_whole

F = TypeVar("F", bound=Callable[..., Any])

# A second cache folder, which is only read. The image brings one.
PRECOMPILED_VARIABLE = "WHICHROAD_PRECOMPILED"
_ANY_CPU = ("generic", "")  # the name and features under NUMBA_CPU_NAME=generic
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def compiled(sources: Sequence[Path] = (), **options: Any) -> Callable[[F], F]:
    """As `numba.njit(nogil=True, **options)`, compiled once for each kind of CPU.

    `sources` are the files that the function takes kernels or constants from, besides its own.
    """

    def decorate(function: F) -> F:
        dispatcher: Any = numba.njit(nogil=True, **options)(function)
        files = (Path(function.__code__.co_filename), *sources)
        dispatcher._cache = _CheckedCache(function.__name__, files, options.get("_nrt", True))
        return dispatcher  # type: ignore[no-any-return]

    return decorate


@dataclass
class _CheckedCache(NullCache):
    """A file for each compilation: a checksum, then the code. Its name hashes all that the code rests on."""

    name: str
    sources: Sequence[Path]
    allocates: bool

    def __post_init__(self) -> None:
        # Hashed at import: after an upgrade on disk, this process's old code must not take the new key.
        versions = f"{sys.implementation.cache_tag} {numba.__version__} {np.__version__}".encode()
        self._origin = hashlib.sha256(b"".join([versions, *map(Path.read_bytes, self.sources)])).hexdigest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """None makes numba compile, and then call `save_overload`."""
        for path in self._candidates(sig, target_context.codegen()):
            if code := _read_checked(path):
                if self.allocates:  # this imports all that numba can compile, a third of a short `match`
                    target_context.refresh()
                return CompileResult._rebuild(target_context, *pickle.loads(code))  # type: ignore[no-untyped-call]
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # or the code would hold this process's addresses
            path = self._path(cache_folder(), sig, cres.codegen.magic_tuple())
            with suppress(OSError):  # a full or read-only disk costs a compilation at each start, no more
                code = dumps(cres._reduce())  # type: ignore[no-untyped-call]
                write_whole(path, _checksum(path, code) + code)

    def _candidates(self, signature: Any, codegen: Any) -> Iterator[Path]:
        triple, *this_cpu = codegen.magic_tuple()
        yield self._path(cache_folder(), signature, (triple, *this_cpu))
        if precompiled := os.environ.get(PRECOMPILED_VARIABLE):
            for cpu in (this_cpu, _ANY_CPU):
                yield self._path(Path(precompiled), signature, (triple, *cpu))

    def _path(self, folder: Path, signature: Any, target: tuple[str, ...]) -> Path:
        key = hashlib.sha256(f"{self._origin} {signature} {target}".encode()).hexdigest()[:24]
        return folder / "kernels" / f"{self.name}-{key}.bin"


def _checksum(path: Path, code: bytes) -> bytes:
    """The file's name is hashed too, so that a file copied over another fails the check."""
    return hashlib.sha256(path.name.encode() + code).digest()


def _read_checked(path: Path) -> bytes | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    code = data[_CHECKSUM_BYTES:]
    return code if data[:_CHECKSUM_BYTES] == _checksum(path, code) else None

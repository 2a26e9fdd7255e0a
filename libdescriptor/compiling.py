"""numba's compiler, with a cache that cannot stop a run. Every use of numba's private API is here.

numba's own cache writes into the install folder, misses a change in a callee's file, and loads whatever it
finds: a file that was cut short then fails every later run, and a changed byte would be executed.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.serialize import dumps
from numba.extending import register_jitable

from libdescriptor.cache import cache_folder, compilation_watchers, write_whole

F = TypeVar("F", bound=Callable[..., Any])

# A second cache folder, which is only read. The image brings one.
PRECOMPILED_VARIABLE = "WHICHROAD_PRECOMPILED"
_ANY_CPU = ("generic", "")  # the name and features under NUMBA_CPU_NAME=generic
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_NO_C_WRAPPER: dict[str, Any] = {"no_cfunc_wrapper": True}  # which only a function passed as a value needs
_MANGLED = "_ZN"  # begins the name of what was compiled from Python, and of nothing in numba's runtime
_CALLEES_SHARE = 0.8  # of a compilation's time; LLVM takes the rest


def compiled(sources: Sequence[Path] = (), **options: Any) -> Callable[[F], F]:
    """As `numba.njit(nogil=True, **options)`, compiled once for each kind of CPU.

    `sources` are the files that the function takes kernels or constants from, besides its own.
    """

    def decorate(function: F) -> F:
        dispatcher: Any = numba.njit(nogil=True, pipeline_class=_Compiler, **_NO_C_WRAPPER, **options)(
            function
        )
        files = (Path(__file__), Path(function.__code__.co_filename), *sources)
        dispatcher._cache = _CheckedCache(function.__name__, files, options.get("_nrt", True))
        return dispatcher  # type: ignore[no-any-return]

    return decorate


def callee(function: F, **options: Any) -> F:
    """As numba's `register_jitable`, but with no machine code of its own: only its callers can run it.

    numba would optimise and assemble each function with all that it calls, and so the deepest a dozen times
    over. Here that is done once, for the `compiled` function at the top.
    """
    _progress.callees.add(function)
    return register_jitable(pipeline_class=_CalleeCompiler, **_NO_C_WRAPPER, **options)(function)


class _Library(JITCodeLibrary):
    """A function with all that it calls."""

    def _optimize_final_module(self) -> None:
        """Told that nothing else calls the callees, LLVM drops the arguments that they do not use."""
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr" and function.name.startswith(_MANGLED):
                function.linkage = "internal"
        super()._optimize_final_module()  # type: ignore[no-untyped-call]


class _CalleeLibrary(JITCodeLibrary):
    """Holds LLVM's IR for callers to link, and never gives it to the JIT engine."""

    codegen = SimpleNamespace(set_env=lambda name, env: None)  # which would write into the machine code

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Compiler(Compiler):
    library: type[JITCodeLibrary] = _Library

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)  # type: ignore[no-untyped-call]


class _CalleeCompiler(_Compiler):
    library = _CalleeLibrary

    def compile_extra(self, func: Any) -> Any:
        _progress.reach(func)
        return super().compile_extra(func)


@dataclass
class _Progress:
    """Of a compilation, by the callees that it has reached. One that has none is too short to report."""

    callees: set[Callable[..., Any]] = field(default_factory=set)
    reached: set[Callable[..., Any]] = field(default_factory=set)

    def reach(self, function: Callable[..., Any]) -> None:
        self.reached.add(function)
        compilation_watchers[-1](_CALLEES_SHARE * len(self.reached) / len(self.callees))

    def finish(self) -> None:
        if self.reached:
            self.reached.clear()
            compilation_watchers[-1](1.0)


_progress = _Progress()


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
        _progress.finish()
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

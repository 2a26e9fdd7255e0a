"""Dataclasses as named arrays in an .npz file, under a content hash. Nothing is pickled."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property
from tokenize import TokenError
from types import UnionType
from typing import Annotated, Any, Self, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from libdescriptor.errors import DescriptorError

Arrays = Mapping[str, NDArray[Any]]
# A stored array names its dtype once for the type checker and once for the reader, since what NumPy's own
# annotation is made of changes between its releases.
Floats = Annotated[NDArray[np.float32], np.float32]
Doubles = Annotated[NDArray[np.float64], np.float64]
Int16s = Annotated[NDArray[np.int16], np.int16]
Int32s = Annotated[NDArray[np.int32], np.int32]
T = TypeVar("T")

FORMAT_VERSION = 1
MAX_STORED_BYTES = 256 * 2**20
_ID_DIGITS = 16
_DTYPE_KINDS = {bool: "b", int: "iu", float: "fiu", str: "U"}
_NUMPYS_COMPRESSIONS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
# What zipfile and NumPy raise for bytes that are no .npz file.
_UNPACKING_ERRORS = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, MemoryError, TokenError,
)  # fmt: skip


class Stored:
    """Gives a frozen dataclass an id and a form in bytes.

    Fields may be numbers, text, tuples of either, the array types above, `Arrays`, dataclasses or unions of
    dataclasses. Checks in `__post_init__` may rely on each field's type, and on an array having an axis.
    """

    @cached_property
    def id(self) -> str:
        """A hash of the arrays, so it does not depend on how the file was compressed."""
        digest = hashlib.sha256()
        for name, array in sorted(to_arrays(self).items()):
            digest.update(f"{name} {array.dtype.str} {array.shape}\n".encode())
            digest.update(array.tobytes())
        return digest.hexdigest()[:_ID_DIGITS]

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, allow_pickle=False, format=FORMAT_VERSION, **to_arrays(self))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises DescriptorError unless `data` is whole, and of this class and format version.

        Other exceptions pass through, so that a bug in this code is not reported as a corrupt file.
        """
        what = cls.__name__.lower()
        arrays = _unpack(data, what)
        if not {"format", "kind"} <= arrays.keys():
            raise DescriptorError(f"these arrays are not a {what}")
        version, kind = _scalar(int, "format", arrays), _scalar(str, "kind", arrays)
        if version != FORMAT_VERSION:
            raise DescriptorError(f"the {what} has format {version}; this build reads {FORMAT_VERSION}")
        if kind != cls.__name__:
            raise DescriptorError(f"this is a {kind.lower()}, not a {what}")
        return from_arrays(cls, arrays)


def require(condition: object, what: str) -> None:
    """Raises DescriptorError unless `condition` holds. Kernels check no bounds, so files are checked here."""
    if not condition:
        raise DescriptorError(f"inconsistent {what}")


def to_arrays(record: Any) -> dict[str, NDArray[Any]]:
    arrays = {"kind": np.asarray(type(record).__name__)}
    for field in fields(record):
        value = getattr(record, field.name)
        if is_dataclass(value):
            value = to_arrays(value)
        arrays |= nest(field.name, value) if isinstance(value, Mapping) else {field.name: np.asarray(value)}
    return arrays


def from_arrays(kind: type[T], arrays: Arrays) -> T:
    hints = get_type_hints(kind, include_extras=True)
    return kind(**{name: _field(hint, name, arrays) for name, hint in hints.items()})


def nest(folder: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {f"{folder}/{name}": array for name, array in arrays.items()}


def within(folder: str, arrays: Arrays) -> Arrays:
    prefix = folder + "/"
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _field(hint: Any, name: str, arrays: Arrays) -> object:
    form, arguments = get_origin(hint), get_args(hint)
    if form is Annotated:
        array = _array(name, arrays)
        require(array.dtype == arguments[1] and array.ndim and np.isfinite(array).all(), f"values in {name}")
        return array
    if form is tuple:
        array = _array(name, arrays)
        require(array.ndim == 1 and array.dtype.kind in _DTYPE_KINDS[arguments[0]], f"values in {name}")
        return tuple(array.tolist())
    if form is Mapping:
        return within(name, arrays)
    if form is UnionType:
        choices, chosen = {it.__name__: it for it in arguments}, _scalar(str, f"{name}/kind", arrays)
        require(chosen in choices, f"kind of {name}")
        return from_arrays(choices[chosen], within(name, arrays))
    if hint in _DTYPE_KINDS:
        return _scalar(hint, name, arrays)
    if isinstance(hint, type) and is_dataclass(hint):
        return from_arrays(hint, within(name, arrays))
    raise TypeError(f"the field {name} has a type that cannot be stored: {hint}")


def _scalar(kind: Any, name: str, arrays: Arrays) -> Any:
    array = _array(name, arrays)
    require(array.ndim == 0 and array.dtype.kind in _DTYPE_KINDS[kind], f"value of {name}")
    require(kind is not float or np.isfinite(array), f"value of {name}")
    return kind(array.item())


def _array(name: str, arrays: Arrays) -> NDArray[Any]:
    if name not in arrays:
        raise DescriptorError(f"the array {name} is missing")
    return arrays[name]


def _unpack(data: bytes, what: str) -> Arrays:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if not {member.compress_type for member in archive.infolist()} <= _NUMPYS_COMPRESSIONS:
                raise zipfile.BadZipFile("NumPy did not pack this")
            if sum(member.file_size for member in archive.infolist()) <= MAX_STORED_BYTES:
                return {
                    name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
                    for name in archive.namelist()
                }
    except _UNPACKING_ERRORS as error:
        raise DescriptorError(f"not a {what}, or a corrupt one" if data else "it is empty") from error
    raise DescriptorError(f"it unpacks to more than the limit of {MAX_STORED_BYTES // 2**20} MiB")

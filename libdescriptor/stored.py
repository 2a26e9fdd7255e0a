"""Dataclasses as named arrays in an .npz file, under a content hash. Nothing is pickled."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property
from types import UnionType
from typing import Any, Self, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from libdescriptor.errors import DescriptorError

Arrays = Mapping[str, NDArray[Any]]
Floats = NDArray[np.float32]
T = TypeVar("T")

FORMAT_VERSION = 1
MAX_STORED_BYTES = 256 * 2**20
_ID_DIGITS = 16
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError)


class Stored:
    """Gives a frozen dataclass an id and a form in bytes.

    Fields may be numbers, text, arrays, tuples of text, `Arrays`, dataclasses or unions of dataclasses.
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
        """Raises DescriptorError unless `data` is whole, and of this class and format version."""
        what = cls.__name__.lower()
        try:
            arrays = _read(data)
            version = int(arrays["format"])
            if version != FORMAT_VERSION:
                raise DescriptorError(f"the {what} has format {version}; this build reads {FORMAT_VERSION}")
            if str(arrays["kind"]) != cls.__name__:
                raise DescriptorError(f"this is a {str(arrays['kind']).lower()}, not a {what}")
            return from_arrays(cls, arrays)
        except DescriptorError:
            raise
        except (*_ZIP_ERRORS, LookupError, TypeError, ValueError):
            raise DescriptorError(f"not a {what}, or a corrupt one" if data else "it is empty") from None


def require(condition: object, what: str) -> None:
    """For the checks that keep an inconsistent file away from the kernels."""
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
    return kind(**{name: _field(hint, name, arrays) for name, hint in get_type_hints(kind).items()})


def nest(folder: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {f"{folder}/{name}": array for name, array in arrays.items()}


def within(folder: str, arrays: Arrays) -> Arrays:
    prefix = folder + "/"
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _field(hint: Any, name: str, arrays: Arrays) -> object:
    if hint in (bool, int, float, str):
        return hint(arrays[name].item())
    if get_origin(hint) is tuple:
        return tuple(map(get_args(hint)[0], arrays[name]))
    if hint == Arrays:
        return within(name, arrays)
    if isinstance(hint, UnionType):
        hint = {choice.__name__: choice for choice in get_args(hint)}[str(arrays[f"{name}/kind"])]
    if isinstance(hint, type) and is_dataclass(hint):
        return from_arrays(hint, within(name, arrays))
    (dtype,) = get_args(get_args(hint)[1])
    require(arrays[name].dtype == dtype and np.isfinite(arrays[name]).all(), f"values in {name}")
    return arrays[name]


def _read(data: bytes) -> Arrays:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_STORED_BYTES:
            raise DescriptorError(f"it unpacks to more than the limit of {MAX_STORED_BYTES // 2**20} MiB")
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
            for name in archive.namelist()
        }

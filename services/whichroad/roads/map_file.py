"""A built map as one file, which processes map into memory and so share.

A header of `_HEADER_BYTES` holds `_MAGIC`, then the CRC-32 and the text of one line of JSON. The arrays of
`graph.DTYPES` follow in that order, each padded to `_ALIGNMENT` bytes.
"""

import json
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from whichroad.errors import InputError
from whichroad.roads.graph import DTYPES, Graph, MapArrays
from whichroad.roads.road_map import RoadMap

# Raise it with any change to what is built. It is part of a map's id, since state holds edge numbers.
LAYOUT = 4

_MAGIC = b"whichroad map\n"
_HEADER_BYTES, _ALIGNMENT, _BLOCK_BYTES = 4096, 64, 1 << 20
_REMEDY = "make it anew with `whichroad map build`"


def is_map_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def write_map(
    path: Path, map_id: str, date: str, parts: Mapping[str, Path], progress: Callable[[int, int], None]
) -> None:
    """`parts` are the files of the arrays' bytes. Each is deleted once it is copied."""
    sizes, crc = {name: parts[name].stat().st_size for name in DTYPES}, 0
    total = sum(sizes.values())
    with path.open("wb") as file:
        file.seek(_HEADER_BYTES)
        for name in DTYPES:
            with parts[name].open("rb") as part:
                while block := part.read(_BLOCK_BYTES):
                    block += bytes(-len(block) % _ALIGNMENT)
                    file.write(block)
                    crc = zlib.crc32(block, crc)
                    progress(min(file.tell(), total), total)
            parts[name].unlink()
        about = {"layout": LAYOUT, "id": map_id, "date": date[:40], "sizes": sizes, "crc": crc}
        file.seek(0)
        file.write(_header(json.dumps(about).encode()))


def read_map(path: Path, check: bool) -> RoadMap:
    """With `check`, every byte is read first. Raises InputError for a file that is damaged or outdated."""
    damaged = InputError(f"{path}: the map is damaged or cut short; copy it again, or {_REMEDY}")
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        text = header[len(_MAGIC) + 9 :].partition(b"\n")[0]
        if header != _header(text):
            raise damaged
        about: dict[str, Any] = json.loads(text)
        if about["layout"] != LAYOUT:
            age = "an older" if about["layout"] < LAYOUT else "a newer"
            raise InputError(f"{path}: the map was built by {age} release of whichroad; {_REMEDY}")
        crc = 0
        while check and (block := file.read(_BLOCK_BYTES)):
            crc = zlib.crc32(block, crc)
        data, at, arrays = np.asarray(np.memmap(file, mode="r")), _HEADER_BYTES, {}
    sizes = [about["sizes"][name] for name in DTYPES]
    if len(data) != at + sum(size + -size % _ALIGNMENT for size in sizes) or (check and crc != about["crc"]):
        raise damaged
    for (name, dtype), size in zip(DTYPES.items(), sizes, strict=True):
        arrays[name], at = data[at : at + size].view(dtype), at + size + -size % _ALIGNMENT
    graph, rest = ([arrays[name] for name in kind._fields] for kind in (Graph, MapArrays))
    return RoadMap(about["id"], about["date"], Graph(*graph), MapArrays(*rest))


def _header(text: bytes) -> bytes:
    return (_MAGIC + b"%08x %s\n" % (zlib.crc32(text), text)).ljust(_HEADER_BYTES, b"\0")

"""Builds a map's arrays once and maps them into memory ever after."""

import hashlib
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from libdescriptor.cache import cache_folder
from whichroad.errors import InputError
from whichroad.roads.graph import Graph, MapArrays
from whichroad.roads.road_map import RoadMap

# Raise it with any change to what is built. It is part of a map's id, since state holds edge numbers.
_LAYOUT = b"3"
_QUICK_TO_HASH_BYTES = 32 << 20
_CHECKSUMS = "checksums.txt"
_BLOCK_BYTES = 1 << 20
_REMEDY = "give an OpenStreetMap extract (.osm.pbf, .osm or .osm.gz)"


def open_map(path: str | os.PathLike[str]) -> RoadMap:
    """Any number of processes may call this at once on one cache: one builds, and the others wait."""
    path = Path(path)
    try:
        folder = _maps_folder() / _identify(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {_REMEDY}") from error
    if not _is_whole(folder):
        from filelock import FileLock  # a warm start has no need of it

        with writing_maps(), FileLock(folder.with_suffix(".lock")):
            if not _is_whole(folder):
                _build(path, folder)
    return _load(folder)


@contextmanager
def writing_maps() -> Iterator[Path]:
    """The cache's folder of maps. A failure to write in the block is an InputError with the remedy."""
    folder = _maps_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
    except OSError as error:
        raise InputError(
            f"{folder}: cannot store a map there ({error.strerror}); set WHICHROAD_CACHE to a writable folder"
        ) from error


def _maps_folder() -> Path:
    return cache_folder() / "maps"


def _identify(path: Path) -> str:
    """The hash of the extract. A large one's is remembered in the name of an empty file, which cannot rot."""
    status = path.stat()
    if path.is_file() and not status.st_size:
        raise InputError(f"{path}: the file is empty; {_REMEDY}")
    if path.is_fifo():
        raise InputError(f"{path}: a map is read several times, so it cannot be a pipe; save it as a file")
    if status.st_size <= _QUICK_TO_HASH_BYTES:
        return _hash(path)
    stamp = f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    notes, name = _maps_folder(), hashlib.sha256(_LAYOUT + os.fsencode(stamp)).hexdigest()[:32]
    with suppress(OSError):
        for note in notes.glob(f"{name}.*.id"):
            return note.name.split(".")[1]
    map_id = _hash(path)
    with suppress(OSError):
        (notes / f"{name}.{map_id}.id").touch()
    return map_id


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(_LAYOUT)).hexdigest()[:16]


def _is_whole(folder: Path) -> bool:
    """Every byte is checked, since the kernels index with these arrays and check no bound."""
    try:
        return (folder / _CHECKSUMS).read_bytes() == _checksums(folder)
    except OSError:
        return False


def _checksums(folder: Path) -> bytes:
    lines = [folder.name]
    for name in (*Graph._fields, *MapArrays._fields):
        crc = 0
        with (folder / f"{name}.npy").open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                crc = zlib.crc32(block, crc)
        lines.append(f"{crc:08x} {name}")
    return "\n".join(lines).encode()


def _load(folder: Path) -> RoadMap:
    def arrays(names: tuple[str, ...]) -> list[np.ndarray]:
        return [np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in names]

    return RoadMap(folder.name, Graph(*arrays(Graph._fields)), MapArrays(*arrays(MapArrays._fields)))


def _build(path: Path, folder: Path) -> None:
    """Takes the place of a damaged folder, whose files a running process may still have mapped."""
    from whichroad.roads.build import build_graph  # a warm start has no need of osmium
    from whichroad.roads.osm import read_extract

    extract = read_extract(path)
    if not extract.follows.any():
        raise InputError(f"{path}: it holds no drivable road with its nodes; {_REMEDY} that has highways")
    graph, rest = build_graph(extract)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix="building-") as scratch:
        draft = Path(scratch) / folder.name
        draft.mkdir()
        for name, values in (graph._asdict() | rest._asdict()).items():
            np.save(draft / f"{name}.npy", values)
        (draft / _CHECKSUMS).write_bytes(_checksums(draft))
        with suppress(FileNotFoundError):
            folder.rename(Path(scratch) / "damaged")
        draft.rename(folder)

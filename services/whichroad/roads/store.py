"""Builds a map's arrays once and maps them into memory ever after."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import platformdirs

from whichroad.errors import InputError
from whichroad.roads.graph import Graph, MapArrays
from whichroad.roads.road_map import RoadMap

# Raise it with any change to what is built. It is part of a map's id, since state holds edge numbers.
_LAYOUT = b"1"
_QUICK_TO_HASH_BYTES = 32 << 20
_REMEDY = "give an OpenStreetMap extract (.osm.pbf, .osm or .osm.gz)"


def cache_folder() -> Path:
    return Path(os.environ.get("WHICHROAD_CACHE") or platformdirs.user_cache_dir("whichroad")).expanduser()


def open_map(path: str | os.PathLike[str]) -> RoadMap:
    """Any number of processes may call this at once on one cache."""
    path = Path(path)
    try:
        map_id = _identify(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {_REMEDY}") from error
    folder = cache_folder() / "maps" / map_id
    published = folder.exists()
    try:
        return _load(map_id, folder)
    except (OSError, ValueError, EOFError):
        if published:  # and so damaged, since a folder only ever appears whole
            shutil.rmtree(folder, ignore_errors=True)
    try:
        _build(path, folder)
        return _load(map_id, folder)
    except OSError as error:
        raise InputError(
            f"{folder.parent}: cannot store the map's graph ({error.strerror}); "
            "set WHICHROAD_CACHE to a writable folder"
        ) from error


def _identify(path: Path) -> str:
    status = path.stat()
    if path.is_file() and not status.st_size:
        raise InputError(f"{path}: the file is empty; {_REMEDY}")
    if status.st_size <= _QUICK_TO_HASH_BYTES:
        return _hash(path)
    stamp = f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    note = cache_folder() / "maps" / f"{hashlib.sha256(_LAYOUT + os.fsencode(stamp)).hexdigest()}.id"
    if note.is_file() and (known := note.read_text()):
        return known
    map_id = _hash(path)
    if note.parent.is_dir() and os.access(note.parent, os.W_OK):
        note.write_text(map_id)
    return map_id


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(_LAYOUT)).hexdigest()[:16]


def _load(map_id: str, folder: Path) -> RoadMap:
    def arrays(names: tuple[str, ...]) -> list[np.ndarray]:
        return [np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in names]

    return RoadMap(map_id, Graph(*arrays(Graph._fields)), MapArrays(*arrays(MapArrays._fields)))


def _build(path: Path, folder: Path) -> None:
    from whichroad.roads.build import build_graph  # a warm start has no need of osmium
    from whichroad.roads.osm import read_extract

    folder.parent.mkdir(parents=True, exist_ok=True)
    extract = read_extract(path)
    if not extract.follows.any():
        raise InputError(f"{path}: it holds no drivable road with its nodes; {_REMEDY} that has highways")
    graph, rest = build_graph(extract)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix="building-") as scratch:
        draft = Path(scratch) / folder.name
        draft.mkdir()
        for name, values in (graph._asdict() | rest._asdict()).items():
            with (draft / f"{name}.npy").open("wb") as file:
                np.save(file, values)
                file.flush()
                os.fsync(file.fileno())
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():  # otherwise another process was first, with the same arrays
                raise

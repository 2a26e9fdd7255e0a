"""Opens a built map, or an extract, whose map is built once and kept in the cache."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from libdescriptor.cache import cache_folder
from whichroad.errors import InputError
from whichroad.roads.map_file import LAYOUT, is_map_file, read_map
from whichroad.roads.road_map import RoadMap

if TYPE_CHECKING:
    from whichroad.roads.builder.scratch import Progress

SUFFIX = ".roads"

_QUICK_TO_READ_BYTES = 64 << 20
_REMEDY = "give an OpenStreetMap extract (.osm.pbf, .osm or .osm.gz), or a map from `whichroad map build`"


def open_map(
    path: str | os.PathLike[str], progress: "Progress" = lambda *_: None, *, check_again: bool = False
) -> RoadMap:
    """Any number of processes may call this at once on one cache: one builds, and the others wait.

    With `check_again`, a built map is read through even if the cache remembers it as whole.
    """
    path = Path(path)
    with _reading(path):
        if is_map_file(path):
            return _checked(path, check_again)
        map_id = _identify(path)
    kept = _maps_folder() / f"{map_id}{SUFFIX}"
    if road_map := _if_whole(kept):
        return road_map
    from filelock import FileLock  # a warm start has no need of these

    from whichroad.roads.builder import build_map

    with writing_maps(), FileLock(kept.with_suffix(".lock")):
        if road_map := _if_whole(kept):
            return road_map
        for left in kept.parent.glob(f"{kept.name}.building-*"):  # by a build that was killed
            shutil.rmtree(left, ignore_errors=True)
        build_map(path, map_id, kept, progress)
        return _checked(kept)


def save_map(extract: Path, target: Path, progress: "Progress") -> RoadMap:
    """Builds a map outside the cache. It has the same id as the extract's map in the cache."""
    from whichroad.roads.builder import build_map

    with _reading(extract):
        if is_map_file(extract):
            raise InputError(f"{extract}: it is a built map already; give the OpenStreetMap extract")
        map_id = _identify(extract)
    try:
        if target.exists() and target.stat().st_size and not is_map_file(target):
            raise InputError(f"{target}: it exists and is not a built map; choose another name")
        target.parent.mkdir(parents=True, exist_ok=True)
        build_map(extract, map_id, target, progress)
        return _checked(target)
    except OSError as error:
        raise InputError(
            f"{target}: cannot store a map there ({error.strerror}); choose another place"
        ) from error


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


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{path}: the file is empty; {_REMEDY}")
        if path.is_fifo():
            raise InputError(
                f"{path}: a map is read several times, so it cannot be a pipe; save it as a file"
            )
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {_REMEDY}") from error


def _maps_folder() -> Path:
    return cache_folder() / "maps"


def _if_whole(kept: Path) -> RoadMap | None:
    with suppress(OSError, InputError):
        if (road_map := _checked(kept)).id == kept.stem:
            return road_map
    return None


def _checked(path: Path, again: bool = False) -> RoadMap:
    """The kernels index with a map's arrays and check no bound, so no file is used before it is checked."""
    note = _Note(path)
    road_map = read_map(path, check=again or not note.map_id)
    note.keep(road_map.id)
    return road_map


def _identify(extract: Path) -> str:
    note = _Note(extract)
    map_id = note.map_id or _hash(extract)
    note.keep(map_id)
    return map_id


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(b"%d" % LAYOUT)).hexdigest()[:16]


class _Note:
    """That a large file has been read through since it last changed, and the id that was found.

    It is the name of an empty file, which cannot rot.
    """

    def __init__(self, path: Path) -> None:
        status = path.stat()
        stamp = f"{LAYOUT} {path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        self._name = hashlib.sha256(os.fsencode(stamp)).hexdigest()[:32]
        self._path, self._is_large, self.map_id = path, status.st_size > _QUICK_TO_READ_BYTES, ""
        with suppress(OSError):
            for note in _maps_folder().glob(f"{self._name}.*.id") if self._is_large else ():
                self.map_id = note.name.split(".")[1]

    def keep(self, map_id: str) -> None:
        if self._is_large and not self.map_id:
            with suppress(OSError), self._path.open("rb") as file:
                os.fsync(file.fileno())  # or a power cut could keep the note and lose what it vouches for
            with suppress(InputError), writing_maps() as folder:
                (folder / f"{self._name}.{map_id}.id").touch()

"""From the paths that the user names to track files and drives."""

import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from whichroad.errors import InputError
from whichroad.ingest.footage.images import VIDEO_SUFFIXES
from whichroad.ingest.tracks.cameras import drive_folder, without_camera
from whichroad.ingest.tracks.formats import FORMATS, SUFFIXES
from whichroad.ingest.tracks.problems import Problems
from whichroad.results.earlier_results import are_all_results, is_result

STDIN = Path("-")
PHOTO_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp"}
_KNOWN_SUFFIXES = SUFFIXES | VIDEO_SUFFIXES | PHOTO_SUFFIXES
_LOGGER_SUFFIXES = {suffix for format_ in FORMATS if format_.goes_with_footage for suffix in format_.suffixes}


@dataclass(frozen=True)
class TrackFile:
    path: Path
    is_named: bool = True  # by the user, who then wants to hear if it is no track
    piped_from: Path | None = None


@dataclass
class Drive:
    """One vehicle's footage, and the track files that go with it."""

    named_after: Path
    clips: list[Path] = field(default_factory=list)
    photos: list[Path] = field(default_factory=list)
    tracks: list[TrackFile] = field(default_factory=list)


class _Contents(NamedTuple):
    """Of one folder, without its subfolders."""

    tracks: list[TrackFile]
    drive: Drive | None  # if it has footage
    results: list[Path]


def find_inputs(
    paths: Sequence[Path], problems: Problems, cleanup: ExitStack
) -> tuple[list[TrackFile], list[Drive]]:
    """A file that is reached twice is read once. Earlier results are read only if named, and all there is."""
    tracks: list[TrackFile] = []
    drives: list[Drive] = []
    results: list[Path] = []
    loose: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    in_folders: dict[Path, list[Path]] = defaultdict(list)
    only_results = are_all_results(paths)
    for path in paths:
        if path.is_dir():
            found = list(_walk(path))
            if not any(
                _suffix(file) in _KNOWN_SUFFIXES or is_result(file) for _, own in found for file in own
            ):
                raise InputError(f"{path}: the folder has no tracks, video or photos")
            for folder, files in found:
                has_video = any(_suffix(file) in VIDEO_SUFFIXES for file in files)
                in_folders[drive_folder(folder) if has_video else folder] += files
        elif path == STDIN or path.is_fifo():
            tracks.append(TrackFile(_copied(path, cleanup), piped_from=path))
        elif not path.is_file():
            raise InputError(f"{path}: no such file or folder")
        elif _suffix(path) in VIDEO_SUFFIXES | PHOTO_SUFFIXES:
            loose[drive_folder(path.parent), _series(path)].append(path)
        elif not only_results and is_result(path):  # as tracks/*.csv gives them
            results.append(path)
        else:
            tracks.append(TrackFile(path))
    for folder, files in in_folders.items():
        contents = _sort_out(folder, list(dict.fromkeys(files)), problems)
        tracks += contents.tracks
        drives += [contents.drive] if contents.drive else []
        results += contents.results
    drives += [_drive_of(folder, sorted(set(files))) for (folder, _), files in loose.items()]
    drives = list({drive.named_after.resolve() / _first(drive).name: drive for drive in drives}.values())
    if results:
        if not (tracks or drives):
            raise InputError(f"{results[0].parent}: it holds only results; name a file to read it as a track")
        problems.count(str(results[0]), "files skipped: results of whichroad", count=len(results))
    taken = {track.path.resolve() for drive in drives for track in drive.tracks}
    once = {track.path.resolve(): track for track in sorted(tracks, key=lambda track: track.is_named)}
    return [track for path, track in once.items() if path not in taken], drives


def clips_at(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such video file or folder")
    clips = [file for _, files in _walk(path) for file in files if _suffix(file) in VIDEO_SUFFIXES]
    if path.is_dir() and not clips:
        raise InputError(f"{path}: the folder has no video")
    return clips or [path]


def _walk(top: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Hidden files are passed over, since macOS leaves one beside each file on a memory card."""
    for folder, folders, names in os.walk(top, onerror=None if top.is_file() else _raise):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        files = (Path(folder, name) for name in names if not name.startswith("."))
        yield Path(folder), sorted(filter(Path.is_file, files), key=in_counting_order)


def _raise(error: OSError) -> None:
    raise error


def in_counting_order(path: Path) -> str:
    """A key that puts clip9 before clip10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _sort_out(folder: Path, files: list[Path], problems: Problems) -> _Contents:
    drive, tracks, results = Drive(folder), [], []
    for path in files:
        if _suffix(path) in VIDEO_SUFFIXES:
            drive.clips.append(path)
        elif _suffix(path) in PHOTO_SUFFIXES:
            drive.photos.append(path)
        elif is_result(path):
            results.append(path)
        elif _suffix(path) in SUFFIXES:
            tracks.append(TrackFile(path, is_named=False))
        else:
            problems.count(str(path), "files skipped: not a track, video or photo by their suffix")
    if not drive.clips and not drive.photos:
        return _Contents(tracks, None, results)
    stems = {clip.stem for clip in drive.clips}
    drive.tracks = [
        each for each in tracks if _suffix(each.path) in _LOGGER_SUFFIXES or stem_of(each.path) in stems
    ]
    return _Contents(tracks, drive, results)


def _drive_of(folder: Path, files: list[Path]) -> Drive:
    files = sorted(files, key=in_counting_order)
    if _suffix(files[0]) in PHOTO_SUFFIXES:
        return Drive(folder if len(files) > 1 else files[0], photos=files)
    stems = {clip.stem for clip in files}
    around = (path for parent in {clip.parent for clip in files} for path in parent.iterdir())
    beside = sorted(path for path in around if stem_of(path) in stems and _suffix(path) in SUFFIXES)
    tracks = [TrackFile(path, is_named=False) for path in beside if path.is_file() and not is_result(path)]
    return Drive(folder if len(files) > 1 else files[0], clips=files, tracks=tracks)


def _series(path: Path) -> str:
    """What the files of one camera share, when a shell has expanded `*.mp4`. van1 and van2 are no series."""
    if _suffix(path) in PHOTO_SUFFIXES:
        return "photos"
    return (
        "clips"
        if re.search(r"\d{3}", path.stem) and not re.match(r"(?i)van|truck|car|bus", path.stem)
        else without_camera(path.stem)
    )


def _first(drive: Drive) -> Path:
    return (drive.clips or drive.photos)[0]


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    """Of drive.gpx, drive.gpx.gz and drive.mp4.gpx alike."""
    stem = Path(re.sub(r"(?i)\.gz$", "", path.name) or path.name).stem
    return Path(stem).stem if _suffix(Path(stem)) in VIDEO_SUFFIXES else stem


def _copied(pipe: Path, cleanup: ExitStack) -> Path:
    """A pipe can be read only once, and some files need a second look."""
    copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="whichroad-")), "stdin")
    with copy.open("wb") as file:
        shutil.copyfileobj(
            sys.stdin.buffer if pipe == STDIN else cleanup.enter_context(pipe.open("rb")), file
        )
    return copy

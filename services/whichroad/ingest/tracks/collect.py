"""Reading every input into one stream of rows in order of vehicle and time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, pairwise
from pathlib import Path

import polars as pl

from whichroad.errors import InputError
from whichroad.ingest.tracks.clock_steps import without_clock_steps
from whichroad.ingest.tracks.fixes import AT_ZERO, HAS_FIX, ON_EARTH, SCHEMA
from whichroad.ingest.tracks.formats import format_of
from whichroad.ingest.tracks.inputs import Drive, TrackFile, clips_at, find_inputs
from whichroad.ingest.tracks.options import ReadOptions
from whichroad.ingest.tracks.problems import Problems
from whichroad.ingest.tracks.rollover import Rollover
from whichroad.ingest.tracks.shared_times import with_own_times, without_second_devices
from whichroad.ingest.tracks.source import NotATrack, Source
from whichroad.ingest.tracks.vehicles import fitted, names_after
from whichroad.results.spill import Spill, in_order

MAX_ROWS = 200_000_000

Progress = Callable[[str, int, int], None]  # the phase, and how much of it is done out of how much


class Collector:
    def __init__(self, options: ReadOptions, problems: Problems, progress: Progress | None = None) -> None:
        self.rows = 0
        self._options = options
        self._problems = problems
        self._progress = progress or (lambda phase, done, total: None)
        self._spill = Spill()
        self._rollover = Rollover(problems)
        self._has_fix = False
        self._why_no_fix = ""
        self._files: dict[str, int] = {}  # each name's number
        self._image_folders: list[Path] = []
        self._bytes_done = self._bytes_total = 0

    def in_order(self, paths: Sequence[Path]) -> Iterator[pl.DataFrame]:
        """Reads all of the input before it gives the first rows, so that is when any InputError comes."""
        if not paths:
            raise InputError("no track was given; name a file or a folder")
        with ExitStack() as cleanup:
            cleanup.callback(self._spill.close)
            self._read(*find_inputs(paths, self._problems, cleanup))
            if not self._has_fix:
                raise InputError(self._why_no_fix or f"{paths[0]}: there is no valid fix in it")
            chunks: Iterator[pl.DataFrame] = (rows for (rows,) in in_order(self._spill) if len(rows))
            chunks = without_clock_steps(chunks, list(self._files), self._problems)
            chunks = (rows.drop("file") for rows in chunks if len(rows))
            for rows, following in pairwise(chain(chunks, [pl.DataFrame(schema=SCHEMA)])):
                yield with_own_times(without_second_devices(rows, self._problems), self._problems, following)

    def _read(self, tracks: list[TrackFile], drives: list[Drive]) -> None:
        options = self._options
        if options.video:
            if drives:
                raise InputError(f"{drives[0].named_after}: --video goes with track files, not other footage")
            tracks, drives = [], [Drive(tracks[0].path, clips_at(options.video), tracks=tracks)]
        elif options.start and not any(drive.clips for drive in drives):
            raise InputError("--start is the time of a video's first frame; name the video with --video")
        files = tracks + [track for drive in drives for track in drive.tracks]
        self._bytes_total = sum(track.path.stat().st_size for track in files)
        named_after = [track.path for track in tracks] + [drive.named_after for drive in drives]
        named_after = [path if path.name != "stdin" else Path("stdin") for path in named_after]
        names = [fitted(options.vehicle)] * len(named_after) if options.vehicle else names_after(named_after)
        for track, vehicle in zip(tracks, names, strict=False):
            for rows in self._read_track(track, vehicle):
                self._add(rows, _name_of(track))
        for drive, vehicle in zip(drives, names[len(tracks) :], strict=True):
            self._read_drive(drive, vehicle)

    def _read_drive(self, drive: Drive, vehicle: str) -> None:
        if not drive.clips and any(map(drive.photos[0].resolve().is_relative_to, self._image_folders)):
            drive.photos = []  # they are the images of a table
        tracks = {
            track.path: pl.concat([pl.DataFrame(schema=SCHEMA), *self._read_track(track, vehicle)])
            for track in drive.tracks
        }
        if not drive.clips and not drive.photos:
            for path, rows in tracks.items():
                self._add(rows, str(path))
            return
        from whichroad.ingest.footage.drives import read_drive  # which loads OpenCV

        name = str(self._options.video or drive.named_after)
        source = Source(drive.named_after, name, vehicle, self._options, self._problems)
        try:
            self._add(read_drive(drive, tracks, source), name)
        except NotATrack as error:
            self._skip(name, "drives skipped", error)

    def _read_track(self, track: TrackFile, vehicle: str) -> Iterator[pl.DataFrame]:
        name = _name_of(track)
        source = Source(track.path, name, vehicle, self._options, self._problems, self._on_position)
        source.folder = Path() if track.piped_from else track.path.parent
        has_fix, off_earth = False, ""
        try:
            for rows in format_of(source).read(source):
                has_fix = has_fix or rows.select(HAS_FIX.any()).item()
                if not has_fix:
                    off_earth = off_earth or _impossible_position(rows)
                yield rows
        except NotATrack as error:
            if track.is_named:
                raise
            self._skip(name, "files skipped: not a track", error)
        else:
            if not has_fix:
                cause = off_earth or source.first_problem or "it has no rows"
                self._why_no_fix = f"{name}: there is no valid fix in it: {cause}"
                self._problems.count(name, "files without a valid fix", cause)
        if source.names_images:
            self._image_folders.append(source.folder.resolve())
        self._bytes_done += track.path.stat().st_size

    def _skip(self, name: str, what: str, error: NotATrack) -> None:
        self._why_no_fix = self._why_no_fix or str(error)
        self._problems.count(name, what, str(error).removeprefix(f"{name}: "))

    def _on_position(self, position_bytes: int) -> None:
        self._progress("reading", self._bytes_done + position_bytes, self._bytes_total)

    def _add(self, rows: pl.DataFrame, name: str) -> None:
        self.rows += len(rows)
        if self.rows > MAX_ROWS:
            raise InputError(f"the input is over the limit of {MAX_ROWS:,} rows; take it in parts")
        self._has_fix = self._has_fix or rows.select(HAS_FIX.any()).item()
        file = pl.lit(self._files.setdefault(name, len(self._files)), pl.UInt32)
        self._spill.add(self._rollover.mended(rows).with_columns(file=file))


def _name_of(track: TrackFile) -> str:
    return "standard input" if track.piped_from == Path("-") else str(track.piped_from or track.path)


def _impossible_position(rows: pl.DataFrame) -> str:
    outside = rows.drop_nulls("lat").filter(~ON_EARTH)
    if len(outside):
        position = f"latitude {outside['lat'][0]:g}, longitude {outside['lon'][0]:g}"
        return f"{position} is out of range; give WGS 84 degrees, and check that the two are not swapped"
    return (
        "the positions are 0,0, as from a receiver with no fix" if rows.select(AT_ZERO.any()).item() else ""
    )

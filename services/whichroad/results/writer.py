"""The result folder, written whole or not at all."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import takewhile
from pathlib import Path
from typing import IO, Self

import polars as pl

from whichroad.errors import InputError
from whichroad.messages.routes import Routes
from whichroad.results import gpx
from whichroad.results.earlier_results import is_result
from whichroad.results.events import EventFinder, event_rows
from whichroad.results.geojson import GeoJsonWriter
from whichroad.results.mileage import added_up, daily_sums, mileage_rows
from whichroad.results.options import ResultOptions
from whichroad.results.report.page import Report
from whichroad.results.revisions import Ledger
from whichroad.results.rules import as_driven
from whichroad.results.runs import RunJoiner
from whichroad.results.spill import RUN_ROWS
from whichroad.results.summary import Summary
from whichroad.results.tables import fix_rows, stretch_rows, write_csv
from whichroad.roads import RoadMap

_SHAPES = {"fixes": "Point", "stretches": "LineString", "mileage": None, "events": "Point"}  # of each table
FILES = (*(f"{table}.csv" for table in _SHAPES), "routes.geojson", "report.html")
GPX_FILE = "routes.gpx"
PARQUET_FILES = tuple(f"{table}.parquet" for table in _SHAPES)
EVERY_FILE = (*FILES, GPX_FILE, *PARQUET_FILES)
_SLICE_ROWS = 5000  # stretches turned into text at a time: so few that each slice reuses the last's memory

Progress = Callable[[int, int], object]


class ResultWriter:
    """Turns batches of routes into files, the same bytes however the batches were cut or interleaved.

    Nothing in `folder` changes until `close`, which a `with` block calls unless it raises, and only earlier
    results are ever replaced. `road_map` gives the report its background.
    """

    def __init__(
        self,
        folder: Path,
        options: ResultOptions | None = None,
        road_map: RoadMap | None = None,
        run_rows: int = RUN_ROWS,
    ) -> None:
        self.folder = folder
        self.options = options or ResultOptions()
        self.summary = Summary()
        self.road_map = road_map
        self._ledger = Ledger(folder, run_rows)
        self._names = FILES + (GPX_FILE,) * self.options.gpx + PARQUET_FILES * self.options.parquet
        self._report = Report(road_map)
        self._closed = False
        self._fix_count = 0
        self._created = _prepare(folder, self._names)

    def add(self, routes: Routes) -> None:
        self._ledger.add(routes)
        self._report.note_makers(routes)
        self._fix_count += len(routes.fixes) + len(routes.set_aside)

    def close(self, progress: Progress = lambda done, total: None) -> Summary:
        """Write the files. `progress` hears how many fixes are written, and of about how many."""
        if self._closed:
            return self.summary
        try:
            with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=self.folder) as draft:
                with ExitStack() as stack:
                    files = {name: stack.enter_context(Path(draft, name).open("wb")) for name in self._names}
                    self._write(files, _Tables(files, Path(draft)), progress)
                    for file in files.values():
                        file.flush()
                        os.fsync(file.fileno())
                for name in self._names:
                    Path(draft, name).replace(self.folder / name)
            if not self.options.gpx:
                _remove_stale_gpx(self.folder / GPX_FILE)
            for name in set(PARQUET_FILES) - set(self._names):
                if is_result(self.folder / name):
                    (self.folder / name).unlink()
            self._created = []
        except OSError as error:
            raise _unwritable(self.folder, error) from error
        finally:
            self.abandon()
        return self.summary

    def abandon(self) -> None:
        self._closed = True
        self._ledger.close()
        for folder in self._created:
            with suppress(OSError):
                folder.rmdir()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            self.abandon()
        else:
            self.close()

    def _write(self, files: Mapping[str, IO[bytes]], tables: "_Tables", progress: Progress) -> None:
        geojson = GeoJsonWriter(files["routes.geojson"])
        tracks = gpx.GpxWriter(files[GPX_FILE]) if self.options.gpx else None
        joiner, report, sums = RunJoiner(), self._report, []
        rules = self.options.rules
        finder = EventFinder(rules)
        for fixes, pieces, last in _marking_last(self._ledger.settled()):
            progress(self.summary.statuses.total(), self._fix_count)
            rows = fix_rows(fixes)
            tables.add("fixes", rows)
            report.add_fixes(fixes, rows)
            self.summary.add_fixes(fixes)
            events = event_rows(finder.add(fixes, pieces, last))
            tables.add("events", events)
            self.summary.add_events(events)
            report.add_events(events)
            pieces = as_driven(pieces, rules)
            sums.append(daily_sums(pieces, self.options.day_zone))
            joined = joiner.add(pieces, last)
            rows = stretch_rows(joined)
            report.add_runs(joined, rows)
            tables.add("stretches", rows, joined["line"])
            for start in range(0, len(joined), _SLICE_ROWS):
                runs = joined.slice(start, _SLICE_ROWS)
                geojson.add(rows.slice(start, _SLICE_ROWS), runs["line"])
                if tracks:
                    tracks.add(runs)
        mileage = added_up(pl.concat(sums))
        self.summary.add_mileage(mileage)
        tables.add("mileage", mileage_rows(mileage, self.options))
        tables.finish()
        report.write(files["report.html"], mileage, self.summary, self.options)
        geojson.finish()
        if tracks:
            tracks.finish()


class _Tables:
    """Writes each table as CSV, and as Parquet if `files` has a place for that."""

    def __init__(self, files: Mapping[str, IO[bytes]], scratch: Path) -> None:
        self._files, self._parquet = files, {}
        if PARQUET_FILES[0] in files:
            from whichroad.results.parquet import ParquetWriter  # which alone needs shapely

            for table, shape in _SHAPES.items():
                self._parquet[table] = ParquetWriter(files[f"{table}.parquet"], scratch / table, shape)

    def add(self, table: str, rows: pl.DataFrame, lines: pl.Series | None = None) -> None:
        write_csv(rows, self._files[f"{table}.csv"])
        if self._parquet:
            self._parquet[table].add(rows, lines)

    def finish(self) -> None:
        for writer in self._parquet.values():
            writer.finish()


def _marking_last(
    chunks: Iterator[tuple[pl.DataFrame, pl.DataFrame]],
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame, bool]]:
    chunk = next(chunks)
    for following in chunks:
        yield *chunk, False
        chunk = following
    yield *chunk, True


def _prepare(folder: Path, names: Sequence[str]) -> list[Path]:
    """Fail now, not after hours of matching, if results cannot be stored. Returns the folders it made."""
    try:
        missing = list(takewhile(lambda path: not path.exists(), (folder, *folder.parents)))
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(folder, error) from error
    for name in EVERY_FILE:
        if (folder / name).is_dir():
            raise InputError(f"{folder / name}: a folder is in the way of this result; choose another --out")
    for path in (folder / name for name in names):
        if path.is_file() and path.stat().st_size and not is_result(path):
            raise InputError(
                f"{path}: this is not an earlier result, so it stays; move it, or choose another --out"
            )
    return missing


def _unwritable(folder: Path, error: OSError) -> InputError:
    cause = "it is a file" if folder.is_file() else error.strerror or error
    return InputError(f"{folder}: cannot write results there ({cause}); give --out a writable folder")


def _remove_stale_gpx(path: Path) -> None:
    """An earlier run's GPX would pass for this run's. A file from any other program stays."""
    with suppress(FileNotFoundError):
        with path.open("rb") as file:
            ours = file.read(len(gpx.HEAD)) == gpx.HEAD
        if ours:
            path.unlink()

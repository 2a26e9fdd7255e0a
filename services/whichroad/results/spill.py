"""Sorting more rows than fit in memory by vehicle and time."""

import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

ORDER = ("vehicle", "time_ms")
RUN_ROWS = 250_000
BLOCKS_PER_RUN = 64

Key = tuple[str, int]


@dataclass(frozen=True)
class _Block:
    first: Key
    serial: int
    offset: int
    size: int


class Spill:
    """Frames of one schema, with `vehicle` and `time_ms` columns, to be read back once by `in_order`.

    Beyond `run_rows`, rows go in sorted runs to a file in `folder` that has no name, so it vanishes
    however the process ends. Reading back holds one run's worth of rows plus a 64th of each run.
    """

    def __init__(self, folder: Path | None = None, run_rows: int = RUN_ROWS) -> None:
        self._folder = folder
        self._run_rows = run_rows
        self._file: IO[bytes] | None = None
        self._blocks: list[_Block] = []
        self._unsorted: list[pl.DataFrame] = []
        self._unsorted_rows = 0
        self._loaded: list[tuple[int, pl.DataFrame]] = []
        self._empty = pl.DataFrame()

    def add(self, frame: pl.DataFrame) -> None:
        self._empty = frame.clear()
        self._unsorted.append(frame)
        self._unsorted_rows += len(frame)
        if self._unsorted_rows >= self._run_rows:
            self._write_run()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _take_unsorted(self) -> pl.DataFrame:
        frames, self._unsorted, self._unsorted_rows = self._unsorted, [], 0
        return sorted_rows(frames or [self._empty])

    def _write_run(self) -> None:
        self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        for rows in self._take_unsorted().iter_slices(max(1, self._run_rows // BLOCKS_PER_RUN)):
            data = rows.write_ipc_stream(None, compression="lz4").getvalue()
            first = rows["vehicle"][0], rows["time_ms"][0]
            self._blocks.append(_Block(first, len(self._blocks), self._file.tell(), len(data)))
            self._file.write(data)

    def _finish(self) -> list[Key]:
        """Get ready for `_take_before`, and return the first key of each block on disk."""
        if self._file:
            self._write_run()
        else:
            self._loaded = [(0, self._take_unsorted())]
        self._blocks.sort(key=lambda block: block.first, reverse=True)
        return [block.first for block in self._blocks]

    def _take_before(self, cut: Key | None) -> pl.DataFrame:
        while self._file and self._blocks and (cut is None or self._blocks[-1].first < cut):
            block = self._blocks.pop()
            self._file.seek(block.offset)
            self._loaded.append((block.serial, pl.read_ipc_stream(self._file.read(block.size))))
        loaded, self._loaded = sorted(self._loaded, key=lambda entry: entry[0]), []
        taken = []
        for serial, rows in loaded:
            count = len(rows) if cut is None else _count_before(rows, cut)
            taken.append(rows[:count])
            if count < len(rows):
                self._loaded.append((serial, rows[count:]))
        return taken[0] if len(taken) == 1 else sorted_rows(taken or [self._empty])


def in_order(*spills: Spill) -> Iterator[tuple[pl.DataFrame, ...]]:
    """The spills' rows in bounded chunks, each chunk covering the same range of keys in every spill.

    Rows with equal keys come in one chunk, in the order they were added. Each spill must have been
    given a frame, if only an empty one.
    """
    try:
        firsts = sorted(key for spill in spills for key in spill._finish())
        for cut in (*firsts[BLOCKS_PER_RUN::BLOCKS_PER_RUN], None):
            yield tuple(spill._take_before(cut) for spill in spills)
    finally:
        for spill in spills:
            spill.close()


def sorted_rows(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Most rows come in order or nearly so, which NumPy's merge sort finds out sooner than polars does."""
    rows = pl.concat(frames, rechunk=True)
    if rows.is_empty():
        return rows
    counts, vehicles = rows["vehicle"].rle().struct.unnest()
    ranks = vehicles.cast(pl.Enum(vehicles.unique().sort())).to_physical().to_numpy()
    order = np.lexsort((rows["time_ms"].to_numpy(), ranks.repeat(counts.to_numpy())))
    return rows if (order[1:] > order[:-1]).all() else rows[order]


def _count_before(rows: pl.DataFrame, cut: Key) -> int:
    """Python's search, since each of polars' costs a query's start."""
    return bisect_left(range(len(rows)), cut, key=rows[list(ORDER)].row)

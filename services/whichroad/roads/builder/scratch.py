"""Arrays on disk, and work spread over the cores: what keeps a build's memory the same for any map.

The files are read and written, not mapped, since mapped pages would count as the process's memory.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from whichroad.roads.graph import Records

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int, int], None]  # the step, how much of it is done, and of how much or 0

_MOST_THREADS = 12  # each holds a batch, so this bounds the memory


class ArrayFile:
    """Rows that threads may add, read and change."""

    def __init__(self, path: Path, dtype: DTypeLike) -> None:
        self.path, self.dtype, self.count = path, np.dtype(dtype), 0
        self._file, self._lock = path.open("w+b"), threading.RLock()

    def append(self, rows: Records) -> int:
        """Returns the number of the first."""
        with self._lock:
            first = self.count
            self.write(first, rows)
            self.count += len(rows)
        return first

    def write(self, first: int, rows: Records) -> None:
        with self._lock:
            self._file.seek(first * self.dtype.itemsize)
            self._file.write(np.ascontiguousarray(rows, self.dtype).view(np.uint8).data)

    def read(self, *ranges: tuple[int, int]) -> Records:
        """The rows of each (first, stop), one after the other."""
        size, at = self.dtype.itemsize, 0
        data = np.empty(size * sum(stop - first for first, stop in ranges), np.uint8)
        with self._lock:
            for first, stop in ranges:
                self._file.seek(int(first) * size)
                at += self._file.readinto(data[at : at + int(stop - first) * size].data)
        return data.view(self.dtype)

    def close(self) -> None:
        self._file.close()

    def delete(self) -> None:
        self.close()
        self.path.unlink()


class Shuffle:
    """Deals rows into buckets, which are then read one at a time. A bucket's rows are in no fixed order."""

    def __init__(self, file: ArrayFile, buckets: int) -> None:
        self.buckets, self.delete, self._file = buckets, file.delete, file
        self._bounds: list[Records] = []

    def add(self, rows: Records, bucket: Records) -> None:
        bucket = bucket.astype(np.min_scalar_type(self.buckets))  # NumPy sorts narrow integers by radix
        first = self._file.append(rows.take(np.argsort(bucket, kind="stable")))
        self._bounds.append(first + np.append(0, np.cumsum(np.bincount(bucket, minlength=self.buckets))))

    def read(self, bucket: int) -> Records:
        return self._file.read(*(bounds[bucket : bucket + 2].tolist() for bounds in self._bounds))


class Scratch(ExitStack):
    """A build's folder and threads."""

    def __init__(self, folder: Path, progress: Progress) -> None:
        super().__init__()
        self.folder, self.progress = folder, progress
        self._threads = min(getattr(os, "process_cpu_count", os.cpu_count)() or 1, _MOST_THREADS)

    def array(self, name: str, dtype: DTypeLike) -> ArrayFile:
        file = ArrayFile(self.folder / name, dtype)
        self.callback(file.close)
        return file

    def shuffle(self, name: str, dtype: DTypeLike, buckets: int) -> Shuffle:
        return Shuffle(self.array(name, dtype), buckets)

    def map(self, step: str, function: Callable[[T], R], items: Iterable[T], total: int) -> Iterator[R]:
        """The results in order. Only as many items are taken ahead as there are threads."""
        pending: deque[Future[R]] = deque()
        self.progress(step, 0, total)
        with ThreadPoolExecutor(self._threads) as pool:
            for number, item in enumerate(items):
                pending.append(pool.submit(function, item))
                if len(pending) > self._threads:
                    yield pending.popleft().result()
                    self.progress(step, number + 1 - self._threads, total)
            while pending:
                yield pending.popleft().result()
        self.progress(step, total, total)

    def each(self, step: str, function: Callable[[int], Any], count: int) -> None:
        deque(self.map(step, function, range(count), count), maxlen=0)


def records(dtype: DTypeLike, **columns: Any) -> Records:
    """As long as the first column. Other fields, and padding, are zero."""
    rows = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, values in columns.items():
        rows[name] = values
    return rows

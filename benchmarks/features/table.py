"""Runs a part of the benchmark at both sizes, and prints its table."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import Cost, print_table

Row = tuple[str, str, str, Cost]  # the feature, its interface, the size of its input, and what it cost

_HEADER = ["feature", "interface", "small input", "CPU s", "at 10x", "ratio", "peak MB", "at 10x"]


def print_costs(title: str, part: Callable[[int, Path], Iterator[Row]]) -> None:
    """`part` takes the factor of its inputs' sizes, and an empty folder."""
    runs = []
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            runs.append([_shown(row) for row in part(scale, Path(folder))])
    rows = [
        [*what, it.cpu_s, large.cpu_s, large.cpu_s / it.cpu_s, round(it.peak_mb), round(large.peak_mb)]
        for (*what, it), (*_, large) in zip(*runs, strict=True)
    ]
    print_table(title, _HEADER, rows)


def _shown(row: Row) -> Row:
    print(*row[:3], f"{row[3].cpu_s:.3f} s", f"{row[3].peak_mb:.0f} MB", sep="; ", file=sys.stderr)
    return row

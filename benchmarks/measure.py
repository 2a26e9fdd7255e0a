"""What every benchmark shares: CPU time, peak memory, the data folder and tables."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from whichroad.formats.markdown import markdown_table

WHICHROAD = [sys.executable, "-m", "whichroad"]


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float


def bench_data() -> Path:
    """The folder that holds `data/` and `judge/`."""
    if "WHICHROAD_BENCH_DATA" not in os.environ:
        sys.exit("Set WHICHROAD_BENCH_DATA to the benchmark data; docs/benchmarks.md lists it.")
    return Path(os.environ["WHICHROAD_BENCH_DATA"])


def kept(name: str) -> Path:
    """Where an input that is slow to make stays between runs."""
    return user_cache_path("whichroad-benchmarks", ensure_exists=True) / name


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of several runs, since a busy machine only ever adds to it."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def run_command(command: Sequence[object], **environment: str) -> Cost:
    """Run a command to its end. CPU time includes its children; memory is that of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, env=os.environ | environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)


def print_table(title: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, ready for the docs, with small numbers to three digits."""
    cells = [
        [f"{x:.3g}" if isinstance(x, float) and abs(x) < 999 else _whole(x) for x in row] for row in rows
    ]
    print(f"\n{title}\n\n{markdown_table(header, cells)}", flush=True)


def _whole(value: object) -> object:
    return round(value) if isinstance(value, float) else value

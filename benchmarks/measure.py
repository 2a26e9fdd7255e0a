"""What every benchmark shares: CPU time, peak memory, kept inputs and tables."""

import ctypes
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from whichroad.results.markdown import markdown_table

WHICHROAD = [sys.executable, "-m", "whichroad"]

# A child's peak memory starts from its parent's, so the parent must be small.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, time.perf_counter() - start, used.ru_maxrss / 1024)
"""
_RESET_PEAK = "5"  # see proc_pid_clear_refs(5)


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float


def releases() -> dict[str, list[str]]:
    """The `whichroad` commands to compare. WHICHROAD_BENCH_RELEASE_1 names that of release 0.1.0."""
    first = os.environ.get("WHICHROAD_BENCH_RELEASE_1")
    return ({"release 0.1.0": first.split()} if first else {}) | {"whichroad": WHICHROAD}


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
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, stdout=subprocess.PIPE, env=os.environ | environment, check=True)
    return Cost(*map(float, done.stdout.split()))


def cost_in(pids: Sequence[int], work: Callable[[], object]) -> Cost:
    """What running processes spend while `work` runs here. Memory is the largest one's peak meanwhile."""
    clocks = [ctypes.c_int() for _ in pids]
    for pid, clock in zip(pids, clocks, strict=True):
        ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
        Path(f"/proc/{pid}/clear_refs").write_text(_RESET_PEAK)

    def used_s() -> float:
        return sum(time.clock_gettime(clock.value) for clock in clocks)

    cpu_s, wall_s = used_s(), time.perf_counter()
    work()
    return Cost(used_s() - cpu_s, time.perf_counter() - wall_s, max(status_mb(pid, "VmHWM") for pid in pids))


def status_mb(pid: int, field: str) -> float:
    """One of the sizes that Linux gives of a process."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def print_table(title: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, ready for the docs, with small numbers to three digits."""
    cells = [
        [f"{x:.3g}" if isinstance(x, float) and abs(x) < 999 else _whole(x) for x in row] for row in rows
    ]
    print(f"\n{title}\n\n{markdown_table(header, cells)}", flush=True)


def _whole(value: object) -> object:
    return round(value) if isinstance(value, float) else value

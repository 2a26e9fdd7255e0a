"""What a command sets up: its log, its signals and its threads."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("whichroad").setLevel(logging.INFO)
    logging.getLogger("aiokafka").propagate = False


def keep_to_one_thread() -> None:
    """Services scale by process. Call it before NumPy is imported: idle pool threads spin."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "POLARS_MAX_THREADS"):
        os.environ.setdefault(name, "1")


def collect_less_garbage() -> None:
    """The modules loaded so far stay, and a batch's many tuples go without a collection."""
    gc.freeze()
    gc.set_threshold(10_000)


def stop_on_signals() -> Event:
    """SIGTERM or SIGINT sets the event. A second one ends the process at once."""
    stop = Event()

    def handle(number: int, _: object) -> None:
        if stop.is_set():
            sys.exit(128 + number)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop


@contextmanager
def in_background(loop: Callable[[Event], object]) -> Iterator[None]:
    """Runs `loop` in a thread, and sets its event when the block ends."""
    stop = Event()
    Thread(target=loop, args=[stop], daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

Advance = Callable[[str, int, int], None]


@contextmanager
def progress_bar(or_lines: bool = False) -> Iterator[Advance]:
    """Gives `advance(phase, done, total)`, where a total of 0 is unknown. Only a terminal gets a bar.

    With `or_lines`, anything else gets a line for each phase.
    """
    if not sys.stderr.isatty():
        tell_once = cache(partial(print, file=sys.stderr))
        yield lambda phase, done, total: tell_once(phase) if or_lines else None
        return
    from rich.console import Console
    from rich.progress import Progress

    from libdescriptor.cache import COMPILING, compilation_watchers
    from libdescriptor.weights import before_download

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        compiling = bar.add_task(COMPILING, total=1, visible=False, start=False)
        current = "", bar.add_task("", total=None)

        def advance(phase: str, done: int, total: int) -> None:
            nonlocal current
            bar.start()  # again, if a download stopped it
            if phase != current[0]:
                bar.remove_task(current[1])
                current = phase, bar.add_task(phase, total=total or None)
            bar.update(current[1], completed=done, total=total or None)

        def show_compiling(share: float) -> None:
            bar.start()
            bar.start_task(compiling)
            bar.update(compiling, completed=share, visible=share < 1)

        before_download.append(bar.stop)
        compilation_watchers.append(show_compiling)
        try:
            yield advance
        finally:
            before_download.remove(bar.stop)
            compilation_watchers.remove(show_compiling)

"""An event loop on its own thread, so that heartbeats and commits go on while a stage computes."""

import asyncio
import logging
import sys
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Any, TypeVar

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class LoopThread:
    def __init__(self) -> None:
        self._loop = new_event_loop()
        # A client that is dropped in an outage leaves failed futures behind. Its failure is reported once.
        self._loop.set_exception_handler(lambda _, context: log.debug("%s", context))
        self._thread = Thread(target=self._loop.run_forever, name="kafka", daemon=True)
        self._thread.start()
        self.call_soon = self._loop.call_soon_threadsafe

    def submit(self, work: Coroutine[Any, Any, Result]) -> Future[Result]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        return self.submit(work).result()

    def close(self) -> None:
        self.run(_wind_up())
        self.call_soon(self._loop.stop)
        self._thread.join()
        self._loop.close()


async def _wind_up() -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.get_running_loop().shutdown_asyncgens(), 5)
    if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=1)


def run_once(work: Coroutine[Any, Any, Result]) -> Result:
    loop = LoopThread()
    try:
        return loop.run(work)
    finally:
        loop.close()

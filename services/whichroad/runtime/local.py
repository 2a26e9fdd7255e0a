"""All the stages over the SQLite log, in one thread: the engine of `serve`."""

import logging
import sqlite3
import time
from collections.abc import Mapping
from threading import Event
from typing import Any

from whichroad.messages.stage import Stage
from whichroad.messages.topics import Service
from whichroad.runtime import metrics
from whichroad.runtime.breaker import Breaker
from whichroad.runtime.clock import now_ms
from whichroad.runtime.log import BUSY_RECORDS, Log, LogBus
from whichroad.runtime.monitored import MonitoredWorker

_GATHER_S = 0.2  # a batch of one costs nearly as much as a batch of a hundred
_TIDY_EVERY_S = 60
_RETRY_S = 2

log = logging.getLogger(__name__)


class LocalStages:
    def __init__(self, store: Log, stages: Mapping[Service, Stage[Any, Any]]) -> None:
        self._store = store
        self._buses: dict[Service, LogBus[Any, Any]] = {
            it: LogBus(store, it.name, it.reads, it.writes) for it in stages
        }
        # No breaker: a held stage could be mended only by a restart, and would stop every fix until then.
        self._workers = [
            MonitoredWorker(stage, self._buses[it], it.name, Breaker(1.0)) for it, stage in stages.items()
        ]

    def why_not_alive(self) -> str | None:
        return self._workers[0].trouble()

    def run(self, stop: Event) -> None:
        tidied_s, trouble = 0.0, ""
        while not stop.is_set():
            moved = False
            try:
                moved = any([worker.turn() for worker in self._workers])  # noqa: C419 (each must turn)
                if time.monotonic() - tidied_s > _TIDY_EVERY_S:
                    tidied_s = time.monotonic()
                    self._store.tidy(now_ms())
            except sqlite3.Error as error:
                if str(error) != trouble:
                    log.error("The stages wait, as the log cannot be written: %s", error)
                trouble = str(error)
                stop.wait(_RETRY_S)
            waiting = self._store.waiting_records
            for service in self._buses:
                metrics.LAG.labels(service.name, 0).set(waiting[service.reads.name])
            is_behind = max(waiting.values(), default=0) >= BUSY_RECORDS
            if not (moved and (is_behind or any(bus.has_queue for bus in self._buses.values()))):
                stop.wait(_GATHER_S)

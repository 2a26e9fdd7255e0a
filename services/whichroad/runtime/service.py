"""One replica of a service on Kafka."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import Any

from whichroad.messages.stage import Stage
from whichroad.messages.topics import Service
from whichroad.runtime.kafka.bus import KafkaBus
from whichroad.runtime.kafka.clients import wait_for_kafka
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.monitored import MAX_FAILING, Breaker, MonitoredWorker

log = logging.getLogger(__name__)


@dataclass
class Replica:
    service: Service
    cluster: Cluster
    max_failing: float = MAX_FAILING
    _bus: KafkaBus[Any, Any] | None = None
    _worker: MonitoredWorker | None = None

    def run(self, load: Callable[[], Stage[Any, Any]], stop: Event) -> None:
        """`load` comes before joining the group, so that no partition waits for a map or a compilation."""
        stage = load()
        self._bus = wait_for_kafka(lambda: KafkaBus(self.cluster, self.service), stop)
        if self._bus:
            with self._bus:
                log.info("The %s reads %s", self.service.name, self.cluster.name_of(self.service.reads))
                self._worker = MonitoredWorker(stage, self._bus, self.service.name, Breaker(self.max_failing))
                self._worker.run(stop)

    def why_not_alive(self) -> str | None:
        return self._worker.trouble() if self._worker else None

    def why_not_ready(self) -> str | None:
        if self._bus is None:
            return "loading its map or models, or waiting for Kafka"
        return None if self._bus.is_restored else "joining its group and restoring its partitions"

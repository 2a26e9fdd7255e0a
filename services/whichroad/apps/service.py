"""One replica of a stage on Kafka. gateway.py and archive.py are the two services that also speak HTTP."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from threading import Event
from typing import Any

from whichroad.apps.stages import live_camera_stage
from whichroad.messages.stage import Stage
from whichroad.messages.topics import SERVICES
from whichroad.runtime.breaker import Breaker
from whichroad.runtime.health import serve_health
from whichroad.runtime.kafka.bus import KafkaBus
from whichroad.runtime.kafka.clients import wait_for_kafka
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.monitored import MonitoredWorker
from whichroad.runtime.process import collect_less_garbage, in_background, stop_on_signals

Load = Callable[[], Stage[Any, Any]]

log = logging.getLogger(__name__)


@dataclass
class Replica:
    cluster: Cluster
    metrics_address: tuple[str, int | None]
    max_failing: float
    _bus: KafkaBus[Any, Any] | None = None
    _worker: MonitoredWorker | None = None

    def run(self, name: str, load: Load) -> None:
        """Until a signal."""
        stop = stop_on_signals()
        with self.probed():
            self.consume(name, load, stop)

    def run_camera_stage(self, name: str, model: str, redis_url: str) -> None:
        from whichroad.models.cache import ModelCache
        from whichroad.models.cached_stage import CachedStage
        from whichroad.models.files import own_models

        models = ModelCache(redis_url, self.cluster.prefix)
        models.seed(own_models(model))
        models.first_sync()
        with in_background(lambda stop: models.keep_syncing(name, stop)):
            self.run(name, lambda: CachedStage(live_camera_stage(name), models))

    def consume(self, name: str, load: Load, stop: Event) -> None:
        """`load` comes before joining the group, so that no partition waits for a map or a compilation."""
        stage, [service] = load(), [it for it in SERVICES if it.name == name]
        collect_less_garbage()
        self._bus = wait_for_kafka(lambda: KafkaBus(self.cluster, service), stop)
        if self._bus:
            with self._bus:
                log.info("The %s reads %s", name, self.cluster.name_of(service.reads))
                self._worker = MonitoredWorker(stage, self._bus, name, Breaker(self.max_failing))
                self._worker.run(stop)

    def wait_for_publisher(self) -> Publisher | None:
        """None if a signal comes before Kafka answers."""
        return wait_for_kafka(lambda: Publisher(self.cluster, tick_s=None, timeout_s=15), stop_on_signals())

    def probed(self) -> AbstractContextManager[None]:
        return serve_health(*self.metrics_address, live=self._why_not_alive, ready=self._why_not_ready)

    def _why_not_alive(self) -> str | None:
        return self._worker.trouble() if self._worker else None

    def _why_not_ready(self) -> str | None:
        if self._bus is None:
            return "loading its map or models, or waiting for Kafka"
        return None if self._bus.is_restored else "joining its group and restoring its partitions"

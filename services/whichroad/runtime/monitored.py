"""The loop that drives any stage over any bus. It counts, and holds back what it must not commit."""

import logging
import time
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import numpy as np

from libdescriptor.errors import UnavailableError
from whichroad.errors import Unavailable
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.routes import Routes
from whichroad.messages.stage import Stage, Step
from whichroad.messages.table import Column
from whichroad.messages.topics import RECONCILER
from whichroad.runtime import metrics
from whichroad.runtime.breaker import Breaker
from whichroad.runtime.bus import QUEUE_START, Bus, Delivery
from whichroad.runtime.clock import now_ms
from whichroad.runtime.fairness import TakingTurns
from whichroad.runtime.findings import Findings

RETRY_S = 2.0
STUCK_AFTER_S = 300.0  # far longer than a batch or the first compilation takes

_LATENCY_SAMPLES = 8  # of each batch

log = logging.getLogger(__name__)


@dataclass
class MonitoredWorker:
    stage: Stage[Any, Any]
    bus: Bus[Any, Any]
    name: str
    breaker: Breaker = field(default_factory=Breaker)
    _held: dict[int, tuple[str, float]] = field(
        default_factory=dict
    )  # by partition: the cause, and until when
    _polled_s: float = field(default_factory=time.monotonic)
    _findings: Findings = field(default_factory=Findings)

    def __post_init__(self) -> None:
        # In the other stages a record's cost is bounded by its size.
        self._turns = TakingTurns(self.stage) if self.name == RECONCILER.name else None

    def trouble(self) -> str | None:
        """For the liveness probe."""
        silent_s = time.monotonic() - self._polled_s
        return f"the worker has not polled for {silent_s:.0f} s" if silent_s > STUCK_AFTER_S else None

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            self.turn()

    def turn(self) -> bool:
        """Process what one poll brings. False if nothing moved."""
        deliveries = self.bus.poll()
        self._polled_s = time.monotonic()
        metrics.LAST_POLL.labels(self.name).set_to_current_time()
        self._held = {
            it.partition: self._held[it.partition] for it in deliveries if it.partition in self._held
        }
        due = [it for it in deliveries if self._held.get(it.partition, ("", 0))[1] <= self._polled_s]
        for delivery in sorted(due, key=lambda it: QUEUE_START in it.state):  # the costly ones last
            self._process(delivery)
        for cause in ("dependency", "breaker"):
            metrics.HELD.labels(self.name, cause).set(sum(it == cause for it, _ in self._held.values()))
        return len(deliveries) > len(self._held)

    def _process(self, delivery: Delivery[Any]) -> None:
        try:
            with metrics.BATCH_SECONDS.labels(self.name).time():
                step = self._turns(delivery) if self._turns else self.stage(delivery.batch, delivery.state)
        except (Unavailable, UnavailableError) as error:
            self._hold(delivery, "dependency", str(error))
            return
        taken = _observations(delivery.batch)
        faults = [*delivery.undecodable, *step.rejects]
        senders = [*taken.vehicle[taken.kind != Kind.TICK].tolist(), *delivery.undecodable_keys]
        failed = [it.record.vehicle[0] for it in faults if isinstance(it.record, Observations)]
        if not self.breaker.admits(senders, [*failed, *delivery.undecodable_keys]):
            self._hold(
                delivery,
                "breaker",
                f"nearly every vehicle's records fail ({faults[0].reason}: {faults[0].detail}); "
                "mend that, or set --max-failing 1 to dead-letter them all",
            )
            return
        self.bus.commit(delivery, step)
        if self._held.pop(delivery.partition, None):
            log.info("The %s goes on with partition %d", self.name, delivery.partition)
        if not delivery.is_answered:
            self._count(delivery, step)

    def _hold(self, delivery: Delivery[Any], cause: str, why: str) -> None:
        if delivery.partition not in self._held:
            log.error("The %s holds partition %d: %s", self.name, delivery.partition, why)
        self._held[delivery.partition] = cause, time.monotonic() + RETRY_S

    def _count(self, delivery: Delivery[Any], step: Step[Any]) -> None:
        received_ms = _received_ms(step.output if self._turns else delivery.batch)
        metrics.RECORDS_IN.labels(self.name).inc(
            len(_received_ms(delivery.batch)) + len(delivery.undecodable)
        )
        metrics.RECORDS_OUT.labels(self.name).inc(len(received_ms))
        for reject in (*delivery.undecodable, *step.rejects):
            metrics.REJECTED.labels(self.name, reject.reason).inc()
        latency, now = metrics.LATENCY_SECONDS.labels(self.name), now_ms()
        for stamp_ms in received_ms[:: len(received_ms) // _LATENCY_SAMPLES + 1].tolist():
            latency.observe(max(now - stamp_ms, 0) / 1000)
        if isinstance(step.output, Routes):
            self._findings.count(delivery.partition, step.output)


def _observations(batch: Observations | Routes) -> Observations:
    return batch.observations if isinstance(batch, Routes) else batch


def _received_ms(batch: Observations | Routes) -> Column:
    rows = _observations(batch)
    return np.asarray(rows.received_ms[rows.kind != Kind.TICK])

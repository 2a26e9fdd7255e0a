"""A user's own topic as a bus into `descriptors`. Nothing but the group's offsets is written beside it.

Its partitions are not ours and its cluster may not be, so one transaction cannot span both. As with a
gateway, records are stored first and acknowledged after, and the reconciler counts a repeated fix once.
"""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError

from whichroad.messages.dead_letters import DeadLetter
from whichroad.messages.observations import Observations
from whichroad.messages.source_records import SourceRecord
from whichroad.messages.stage import Reject, Step
from whichroad.messages.topics import DEAD_LETTERS, DESCRIPTORS, source_name
from whichroad.runtime import metrics
from whichroad.runtime.bus import Delivery
from whichroad.runtime.clock import TICK_S, now_ms, tick
from whichroad.runtime.kafka import clients, workarounds
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.group import measure_lag
from whichroad.runtime.kafka.loop import LoopThread, Result
from whichroad.runtime.kafka.partition import BATCH_RECORDS
from whichroad.runtime.kafka.publisher import Publisher

_POLL_MS = 200

log = logging.getLogger(__name__)


class Decoded(NamedTuple):
    rows: Observations
    rejects: list[Reject]
    senders: list[str]  # of each reject: its vehicle, as far as that can be told


Decode = Callable[[Sequence[SourceRecord]], Decoded]


def store(publisher: Publisher, service: str, decoded: Decoded) -> None:
    """Returns once the rows and dead letters are durable."""
    letters = [
        DeadLetter.of(now_ms(), service, reject)._replace(vehicle=sender)
        for reject, sender in zip(decoded.rejects, decoded.senders, strict=True)
    ]
    publisher.publish(decoded.rows, DESCRIPTORS)
    if letters:
        keyed = [(it.vehicle.encode() or b"?", it.to_bytes()) for it in letters]  # no key means everywhere
        publisher.submit_records(DEAD_LETTERS, keyed).result()


class SourceBus:
    """A delivery spans all the partitions that this worker owns. After any failure it joins afresh."""

    def __init__(self, theirs: Cluster, topic: str, publisher: Publisher, decode: Decode) -> None:
        self.trouble: str | None = "joining its group"
        self._theirs, self._topic, self._publisher, self._decode = theirs, topic, publisher, decode
        self._name = source_name(topic)
        self._loop, self._connection = LoopThread(), AsyncExitStack()
        self._consumer: AIOKafkaConsumer = None
        self._waiting: list[Delivery[Observations]] = []
        self._next: dict[TopicPartition, int] = {}  # after the delivery that waits
        self._stored: dict[TopicPartition, int] = {}
        self._chores_due_s = 0.0
        self._expired = metrics.EXPIRED.labels(self._name)

    def poll(self) -> list[Delivery[Observations]]:
        try:
            if time.monotonic() >= self._chores_due_s:
                self._publisher.publish(tick(), DESCRIPTORS)  # there may be no gateway to tell the time
                self._run(self._look_around())
            if self._waiting:
                time.sleep(_POLL_MS / 1000)
            elif records := self._run(self._fetch()):
                taken = [
                    SourceRecord(it.key or b"", it.timestamp or 0, it.value) for it in records if it.value
                ]
                rows, rejects, senders = self._decode(taken)
                self._waiting = [Delivery(rows, {}, 0, undecodable=rejects, undecodable_keys=senders)]
        except clients.FAILURES as error:
            self._start_over(error)
        return self._waiting

    def commit(self, delivery: Delivery[Observations], step: Step[Observations]) -> None:
        self._waiting = []
        try:
            with metrics.COMMIT_SECONDS.labels(self._name).time():
                decoded = Decoded(step.output, list(delivery.undecodable), list(delivery.undecodable_keys))
                store(self._publisher, self._name, decoded)
                self._run(self._acknowledge())
        except clients.FAILURES as error:
            self._start_over(error)

    def close(self) -> None:
        self._loop.run(self._connection.aclose())
        self._loop.close()

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        with clients.explained(self._theirs):
            return self._loop.run(asyncio.wait_for(work, clients.TIMEOUT_S))

    def _start_over(self, error: Exception) -> None:
        log.warning("Reading %s again from the group's offsets: %s", self._topic, error)
        metrics.KAFKA_FAILURES.labels(self._name).inc()
        self.trouble, self._waiting, self._consumer, self._chores_due_s = "waiting for Kafka", [], None, 0
        self._loop.run(self._connection.aclose())
        time.sleep(clients.RETRY_S)

    async def _look_around(self) -> None:
        if self._consumer is None:
            joining = clients.group_member(self._theirs, self._theirs.prefix + self._name)
            self._consumer = await self._connection.enter_async_context(joining)
            # Asked for by name, a missing topic might be created by the broker.
            self._consumer.subscribe(pattern=f"^{re.escape(self._topic)}$")
        trouble = None
        if self._topic not in await self._consumer.topics():
            trouble = f"Kafka at {self._theirs.bootstrap} has no topic {self._topic} that this user may read"
        if trouble not in (None, self.trouble):
            log.error("%s; waiting for it", trouble)
        self.trouble, self._chores_due_s = trouble, time.monotonic() + TICK_S
        metrics.PARTITIONS.labels(self._name).set(len(self._consumer.assignment()))
        await measure_lag(self._consumer, self._topic, self._name)

    async def _fetch(self) -> list[ConsumerRecord]:
        workarounds.check_fetching(self._consumer)
        found = await self._consumer.getmany(timeout_ms=_POLL_MS, max_records=BATCH_RECORDS)
        self._next = {partition: records[-1].offset + 1 for partition, records in found.items()}
        for partition, records in found.items():
            if records[0].offset != self._stored.get(partition):
                await self._report_expired(partition)
        return [record for records in found.values() for record in records]

    async def _acknowledge(self) -> None:
        """After a rebalance the batch comes again. Joining afresh would only start another rebalance."""
        with suppress(CommitFailedError, IllegalStateError):
            await self._consumer.commit(self._next)
            self._stored |= self._next

    async def _report_expired(self, partition: TopicPartition) -> None:
        """A consumer skips them without a word."""
        wanted = await self._consumer.committed(partition)
        oldest = (await self._consumer.beginning_offsets([partition]))[partition]
        if wanted is not None and wanted < oldest:
            where = f"{partition.topic}, partition {partition.partition}"
            log.error("Offsets %d to %d of %s, expired before they were read", wanted, oldest - 1, where)
            self._expired.inc(oldest - wanted)

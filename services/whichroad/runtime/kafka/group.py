"""Membership of a service's consumer group, which only decides who owns which partition.

Its offsets are for lag tools such as KEDA. Workers resume from their checkpoints, which cannot be stale.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition

from whichroad.messages.topics import STAGES, Service
from whichroad.runtime import metrics
from whichroad.runtime.kafka import clients
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.partition import Partition
from whichroad.runtime.kafka.topics import count_partitions

_REPORT_EVERY_S = 0.5
_MEASURE_EVERY_S = 5.0

log = logging.getLogger(__name__)


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """`owned` is replaced, never changed, so that other threads may read it."""

    def __init__(self, cluster: Cluster, service: Service, take: Callable[[int], Partition]) -> None:
        self.owned: dict[int, Partition] = {}
        self._has_joined = False
        self._cluster, self._service, self._take = cluster, service, take
        self._assigned: set[int] = set()
        self._consumer: AIOKafkaConsumer = None

    @property
    def is_restored(self) -> bool:
        restored = {number for number, it in self.owned.items() if it.position is not None}
        return self._has_joined and restored == self._assigned

    async def run(self, leave: asyncio.Event) -> None:
        while not leave.is_set():
            try:
                await self._belong(leave)
            except clients.FAILURES as error:
                log.warning("Joining the group again: %s", clients.describe(error))
                metrics.KAFKA_FAILURES.labels(self._service.name).inc()
                await asyncio.sleep(clients.RETRY_S)

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        """Work goes on through a rebalance: most partitions stay, and a new owner fences the rest."""

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self._assigned, self._has_joined = {it.partition for it in assigned}, True

    async def _belong(self, leave: asyncio.Event) -> None:
        group = self._cluster.group_of(self._service)
        async with clients.group_member(self._cluster, group) as self._consumer:
            self._consumer.subscribe([self._cluster.name_of(self._service.reads)], listener=self)
            reporting = asyncio.create_task(self._keep_reporting())
            try:
                while not leave.is_set():
                    await self._own(self._assigned)
                    await asyncio.sleep(0.1)
                    if reporting.done():
                        reporting.result()
            finally:
                reporting.cancel()
                self._assigned, self._has_joined = set(), False
                await self._own(set())

    async def _own(self, numbers: set[int]) -> None:
        if numbers != set(self.owned):
            log.info("Partitions: %s", ", ".join(map(str, sorted(numbers))) or "none")
            gone = [partition for number, partition in self.owned.items() if number not in numbers]
            self.owned = {number: self.owned.get(number) or self._take(number) for number in numbers}
            await asyncio.gather(*(partition.release() for partition in gone))

    async def _keep_reporting(self) -> None:
        reported: dict[TopicPartition, int] = {}
        measured_s = 0.0
        while True:
            await asyncio.sleep(_REPORT_EVERY_S)
            await self._consumer.getmany()  # fetches nothing, but tells the group that this member polls
            positions = {it.source: it.position for it in self.owned.values() if it.position is not None}
            with suppress(*clients.FAILURES):
                async with asyncio.timeout(clients.TIMEOUT_S):
                    if positions and positions != reported:
                        await self._consumer.commit(positions)
                        reported = positions
                    if time.monotonic() - measured_s >= _MEASURE_EVERY_S:
                        measured_s, reported = time.monotonic(), {}
                        await self._measure()

    async def _measure(self) -> None:
        name, topic = self._service.name, self._cluster.name_of(self._service.reads)
        restored = [it for it in self.owned.values() if it.position is not None]
        metrics.PARTITIONS.labels(name).set(len(restored))
        metrics.STATE_KEYS.labels(name).set(sum(len(it.state) for it in restored))
        metrics.STATE_BYTES.labels(name).set(sum(sum(map(len, list(it.state.values()))) for it in restored))
        await measure_lag(self._consumer, topic, name)


async def measure_lag(consumer: AIOKafkaConsumer, topic: str, service: str) -> None:
    """Of every partition, since one that nobody owns must not look healthy."""
    partitions = [TopicPartition(topic, k) for k in consumer.partitions_for_topic(topic) or ()]
    ends = await consumer.end_offsets(partitions)
    for partition, position in (await _positions(consumer, partitions)).items():
        metrics.LAG.labels(service, partition.partition).set(max(ends[partition] - position, 0))


async def _positions(
    consumer: AIOKafkaConsumer, partitions: list[TopicPartition]
) -> dict[TopicPartition, int]:
    oldest = await consumer.beginning_offsets(partitions)
    return {it: max(await consumer.committed(it) or 0, oldest[it]) for it in partitions}


async def wait_for_stages(cluster: Cluster, patience_s: float) -> Service | None:
    """Until all that is on the topics now has passed every stage. Returns a stage that stands still."""
    count = await count_partitions(cluster, [stage.reads for stage in STAGES])
    for stage in STAGES:
        partitions = [TopicPartition(cluster.name_of(stage.reads), k) for k in range(count)]
        settings = {"group_id": cluster.group_of(stage), "isolation_level": "read_uncommitted"}
        async with clients.consumer(cluster, **settings) as onlooker:
            ends = await onlooker.end_offsets(partitions)
            least, moved_s = -1, 0.0
            while left := sum(
                max(ends[it] - at, 0) for it, at in (await _positions(onlooker, partitions)).items()
            ):
                if left != least:
                    least, moved_s = left, time.monotonic()
                elif time.monotonic() - moved_s > patience_s:
                    return stage
                await asyncio.sleep(0.1)
    return None

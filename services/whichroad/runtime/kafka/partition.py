"""One owned partition: fence its last owner, restore, then commit each batch as one transaction.

It has a producer and a consumer of its own. So the transactional id follows the partition, which aiokafka
needs for fencing, and a failure or a rebalance disturbs no other partition.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from whichroad.messages.topics import Service, Topic
from whichroad.runtime import metrics
from whichroad.runtime.bus import QUEUE_START
from whichroad.runtime.kafka import checkpoints, clients, workarounds
from whichroad.runtime.kafka.checkpoints import Checkpoints
from whichroad.runtime.kafka.clients import Message
from whichroad.runtime.kafka.cluster import Cluster

BATCH_RECORDS = 4000
COMMIT_EVERY_S = 0.125  # unless a batch fills sooner: a transaction costs as much as a thousand records
_LONG_POLL_MS = 500
_NEXT_FETCH_MS = 5
_MANY_BYTES = 2**18

log = logging.getLogger(__name__)

Writes = dict[Topic, list[Message]]


@dataclass(frozen=True)
class Fetched:
    """Records that wait for the worker, which answers through `Partition.commit`."""

    records: list[bytes]
    keys: list[bytes | None]
    start: int
    position: int
    checkpoints: Checkpoints
    writes: asyncio.Future[Writes] = field(default_factory=asyncio.Future)


class Partition:
    """Lives on the event loop. Other threads may read its attributes."""

    def __init__(
        self, cluster: Cluster, service: Service, number: int, batch_records: int, wake: Callable[[], None]
    ) -> None:
        self.fetched: Fetched | None = None
        self.position: int | None = None  # all before it is processed and committed; None until restored
        self.state: dict[str, bytes] = {}
        self._cluster, self._service, self._number = cluster, service, number
        self._batch_records, self._wake = batch_records, wake
        self.source = self._address(service.reads)
        self._settled = asyncio.Event()
        self._settled.set()
        self._expired = metrics.EXPIRED.labels(service.name)
        self.task = asyncio.create_task(self._keep_serving())
        self.task.add_done_callback(lambda _: wake())

    def commit(self, fetched: Fetched, writes: Writes) -> None:
        if not fetched.writes.done():
            self._settled.clear()
            fetched.writes.set_result(writes)

    async def release(self) -> None:
        """Lets a commit that is under way finish."""
        await self._settled.wait()
        self.task.cancel()
        await asyncio.wait([self.task])

    async def _keep_serving(self) -> None:
        while True:
            try:
                await self._serve()
            except clients.FAILURES as error:
                log.warning("Partition %d starts over: %s", self._number, clients.describe(error))
                metrics.KAFKA_FAILURES.labels(self._service.name).inc()
            finally:
                self.fetched = self.position = None
                self._settled.set()
            await asyncio.sleep(clients.RETRY_S)

    async def _serve(self) -> None:
        started_s, gather_ms = time.monotonic(), self._service.reads.gather_ms
        async with (
            clients.producer(
                self._cluster, f"{self._cluster.group_of(self._service)}-{self._number}"
            ) as producer,
            # Left to reset its own offset, a consumer would skip expired records without a word.
            clients.consumer(
                self._cluster,
                auto_offset_reset="none",
                fetch_max_wait_ms=gather_ms or _LONG_POLL_MS,
                fetch_min_bytes=_MANY_BYTES if gather_ms else 1,
            ) as consumer,
        ):
            stored = await checkpoints.restore(self._cluster, self._address(self._service.checkpoints))
            start, self.state = stored.position or 0, stored.state
            consumer.assign([self.source])
            consumer.seek(self.source, start)
            if stored.unapplied:
                await self._hand_over(producer, Fetched(stored.unapplied, [], start, start, stored))
            metrics.RESTORE_SECONDS.labels(self._service.name).observe(time.monotonic() - started_s)
            due_s = 0.0
            while True:
                self.position = int(self.state.get(QUEUE_START, start))
                records = await self._gather(consumer, due_s)
                position = await consumer.position(self.source)
                # Even offsets with no record are committed, or their expiry would look like a loss.
                if position != start or QUEUE_START in self.state:
                    due_s = time.monotonic() + COMMIT_EVERY_S
                    values, keys = [it.value or b"" for it in records], [it.key for it in records]
                    await self._hand_over(producer, Fetched(values, keys, start, position, stored))
                start = position

    async def _hand_over(self, producer: AIOKafkaProducer, fetched: Fetched) -> None:
        self.fetched = fetched
        self._wake()
        await self._transact(producer, await fetched.writes)
        self._settled.set()

    async def _gather(self, consumer: AIOKafkaConsumer, due_s: float) -> list[ConsumerRecord]:
        """What comes until `due_s`, or a full batch sooner."""
        workarounds.check_fetching(consumer)
        records: list[ConsumerRecord] = []
        size, wait_ms = 0, _NEXT_FETCH_MS if QUEUE_START in self.state else _LONG_POLL_MS
        while len(records) < self._batch_records and size < self._service.reads.batch_bytes:
            found = await self._fetch(consumer, wait_ms, self._batch_records - len(records))
            records += found
            size += sum(record.serialized_value_size for record in found)
            wait_ms = max(round(1000 * (due_s - time.monotonic())), _NEXT_FETCH_MS)
            behind = (consumer.last_stable_offset(self.source) or 0) > await consumer.position(self.source)
            if not found or (wait_ms == _NEXT_FETCH_MS and not behind):
                break
        return records

    async def _fetch(self, consumer: AIOKafkaConsumer, wait_ms: int, most: int) -> list[ConsumerRecord]:
        try:
            return list((await consumer.getmany(timeout_ms=wait_ms, max_records=most)).get(self.source, ()))
        except OffsetOutOfRangeError:
            wanted = await consumer.position(self.source)
            oldest = (await consumer.beginning_offsets([self.source]))[self.source]
            where = f"{self.source.topic}, partition {self._number}"
            if wanted < oldest:
                log.error("Offsets %d to %d of %s, expired before they were read", wanted, oldest - 1, where)
                self._expired.inc(oldest - wanted)
            else:
                log.error(
                    "Kafka has lost the end of %s, up to offset %d; reading it all again", where, wanted
                )
            consumer.seek(self.source, oldest)
            return []

    async def _transact(self, producer: AIOKafkaProducer, writes: Writes) -> None:
        with metrics.COMMIT_SECONDS.labels(self._service.name).time():
            async with asyncio.timeout(clients.TIMEOUT_S):
                await producer.begin_transaction()
                await clients.send(producer, {self._address(topic): it for topic, it in writes.items()})
                await producer.commit_transaction()

    def _address(self, topic: Topic) -> TopicPartition:
        return TopicPartition(self._cluster.name_of(topic), self._number)

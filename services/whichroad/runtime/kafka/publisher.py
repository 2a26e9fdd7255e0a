"""How an edge puts observations on Kafka."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from functools import lru_cache
from itertools import chain
from typing import Self

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.partitioner import murmur2

from whichroad.messages import wire
from whichroad.messages.observations import Observations
from whichroad.messages.topics import FRAMES, Topic
from whichroad.runtime.clock import TICK_S, tick
from whichroad.runtime.kafka import clients
from whichroad.runtime.kafka.clients import KafkaUnavailable, Message
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.loop import LoopThread
from whichroad.runtime.kafka.topics import ensure_topics

Addressed = dict[TopicPartition, list[Message]]


@lru_cache(maxsize=2**17)
def partition_of(key: bytes, partitions: int) -> int:
    """As Java clients choose it."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


class Publisher:
    """Thread-safe. Records are stored in the order of the calls, and calls that overlap share a request.

    Creating one creates the topics. While it is open it writes a tick to every partition of `frames` each
    `tick_s`. A failure is a KafkaUnavailable, after which the records may or may not have been stored.
    """

    def __init__(self, cluster: Cluster, *, tick_s: float | None = TICK_S, timeout_s: float = 30) -> None:
        self._cluster = cluster
        self._timeout_s = timeout_s
        self._waiting: list[tuple[Addressed, asyncio.Future[None]]] = []
        self._sending = asyncio.Lock()
        self._connection = AsyncExitStack()
        self._producer: AIOKafkaProducer | None = None
        self._loop = LoopThread()
        try:
            with clients.explained(cluster):
                self.partitions = self._loop.run(ensure_topics(cluster))
        except BaseException:
            self._loop.close()
            raise
        self._ticking = self._loop.submit(self._tick_every(tick_s)) if tick_s else None

    def publish(self, batch: Observations, topic: Topic = FRAMES) -> None:
        """Return once the batch is durable. `received_ms` is sent as it is: see `clock.received_now`."""
        self.submit(batch, topic).result()

    def submit(self, batch: Observations, topic: Topic = FRAMES) -> Future[None]:
        """As `publish`, without waiting."""
        vehicles, records = wire.OBSERVATIONS.encode(batch)
        return self.submit_records(topic, zip(map(str.encode, vehicles), records, strict=True))

    def submit_records(self, topic: Topic, records: Iterable[tuple[bytes, bytes]]) -> Future[None]:
        """Encoded records with their keys. One with an empty key, as a tick has, goes to every partition."""
        by_partition: list[list[Message]] = [[] for _ in range(self.partitions)]
        for record in records:
            if record[0]:
                by_partition[partition_of(record[0], self.partitions)].append(record)
            else:
                for messages in by_partition:
                    messages.append(record)
        name = self._cluster.name_of(topic)
        return self._loop.submit(
            self._store({TopicPartition(name, k): it for k, it in enumerate(by_partition)})
        )

    def submit_to(self, topic: Topic, partition: int, records: list[Message]) -> Future[None]:
        return self._loop.submit(
            self._store({TopicPartition(self._cluster.name_of(topic), partition): records})
        )

    def close(self) -> None:
        """Waits for what was submitted."""
        if self._ticking:
            self._ticking.cancel()
        self._loop.run(self._disconnect())
        self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _store(self, messages: Addressed) -> None:
        stored = asyncio.get_running_loop().create_future()
        self._waiting.append((messages, stored))
        await asyncio.shield(self._send_waiting())  # one caller giving up must not fail the others
        await stored

    async def _send_waiting(self) -> None:
        async with self._sending:
            group, self._waiting = self._waiting, []
            if not group:
                return
            merged: Addressed = defaultdict(list)
            for partition, messages in chain.from_iterable(addressed.items() for addressed, _ in group):
                merged[partition] += messages
            try:
                await self._send(merged)
            except Exception as error:
                # Calls that queued behind a failure must not overtake its records.
                group, self._waiting = group + self._waiting, []
                for _, stored in group:
                    stored.set_exception(error)
            else:
                for _, stored in group:
                    stored.set_result(None)

    async def _send(self, messages: Addressed) -> None:
        with clients.explained(self._cluster):
            try:
                async with asyncio.timeout(self._timeout_s):
                    if self._producer is None:
                        self._producer = await self._connection.enter_async_context(
                            clients.producer(self._cluster)
                        )
                    await clients.send(self._producer, messages)
            except Exception:
                self._producer = None  # its sequence numbers may no longer be the broker's
                await self._connection.aclose()
                raise

    async def _tick_every(self, tick_s: float) -> None:
        while True:
            await asyncio.sleep(tick_s)
            with suppress(KafkaUnavailable):  # the next tick says all that this one would have
                await asyncio.wrap_future(self.submit(tick()))

    async def _disconnect(self) -> None:
        await asyncio.sleep(0)  # lets calls that came just before this one take their place in the queue
        await self._send_waiting()
        await self._connection.aclose()

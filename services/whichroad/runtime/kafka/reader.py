"""Committed records as they are on Kafka, outside any consumer group."""

import asyncio
from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from typing import Literal, NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from whichroad.messages.topics import Topic
from whichroad.runtime.kafka import clients, workarounds
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.loop import LoopThread
from whichroad.runtime.kafka.topics import count_partitions

Offsets = Mapping[TopicPartition, int]
Start = Literal["beginning", "now"] | Mapping[int, int]

_WAIT_MS = 200
_BATCH_RECORDS = 5000


class Record(NamedTuple):
    topic: str  # without the prefix
    partition: int
    offset: int
    timestamp_ms: int
    key: bytes
    value: bytes  # empty where the record has none


def read(
    cluster: Cluster, topics: Sequence[Topic], *, start: Start = "beginning", follow: bool = False
) -> Generator[list[Record], None, None]:
    """Batches, with each partition in order, up to where the topics ended at the start unless `follow`.

    `start` may map partitions to offsets; the others start at their beginning. The first batch is empty
    and says that the starting point is fixed. More empty ones come while nothing arrives, so that the
    caller can stop. A follower waits out an outage; otherwise that is a KafkaUnavailable.
    """
    loop = LoopThread()
    batches = _read(cluster, topics, start, follow)
    try:
        with clients.explained(cluster):
            while (batch := loop.run(_next(batches))) is not None:
                yield batch
    finally:
        loop.close()


async def _next(batches: AsyncGenerator[list[Record], None]) -> list[Record] | None:
    return await anext(batches, None)


async def _read(
    cluster: Cluster, topics: Sequence[Topic], start: Start, follow: bool
) -> AsyncGenerator[list[Record], None]:
    count = await count_partitions(cluster, topics)
    names = {cluster.name_of(topic): topic.name for topic in topics}
    partitions = [TopicPartition(name, k) for name in names for k in range(count)]
    ends = await end_offsets(cluster, partitions)
    async with clients.consumer(cluster) as consumer:
        consumer.assign(partitions)
        for partition in partitions:
            if start == "now":
                consumer.seek(partition, ends[partition])
            elif start != "beginning" and partition.partition in start:
                consumer.seek(partition, start[partition.partition])
        yield []
        async for records in _follow(consumer) if follow else read_up_to(consumer, ends):
            yield [
                Record(names[it.topic], it.partition, it.offset, it.timestamp, it.key or b"", it.value or b"")
                for it in records
            ]


async def end_offsets(cluster: Cluster, partitions: Sequence[TopicPartition]) -> Offsets:
    """Past open transactions too: a commit is acknowledged a moment before its records can be read."""
    async with clients.consumer(cluster, isolation_level="read_uncommitted") as consumer:
        return dict(await consumer.end_offsets(partitions))


async def _follow(consumer: AIOKafkaConsumer) -> AsyncGenerator[list[ConsumerRecord], None]:
    while True:
        workarounds.check_fetching(consumer)
        fetched = await consumer.getmany(timeout_ms=_WAIT_MS, max_records=_BATCH_RECORDS)
        yield [record for records in fetched.values() for record in records]


async def read_up_to(consumer: AIOKafkaConsumer, ends: Offsets) -> AsyncGenerator[list[ConsumerRecord], None]:
    """The consumer's records before `ends`. Goes by its position, since commit markers take offsets too."""
    clock = asyncio.get_running_loop().time
    patience_s = 2 * clients.TIMEOUT_S  # outlasts the open transaction of a worker that died
    positions: dict[TopicPartition, int] = {}
    deadline = clock() + patience_s
    while unread := [it for it in ends if it not in consumer.paused()]:
        async with asyncio.timeout_at(deadline):
            reached = {it: await consumer.position(it) for it in unread}
            consumer.pause(*(it for it in unread if reached[it] >= ends[it]))
            if len(consumer.paused()) == len(ends):
                return
            fetched = await consumer.getmany(timeout_ms=_WAIT_MS // 4, max_records=_BATCH_RECORDS)
        yield [record for it, records in fetched.items() for record in records if record.offset < ends[it]]
        if fetched or reached != positions:
            positions, deadline = reached, clock() + patience_s

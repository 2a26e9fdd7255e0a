"""A user's own topic of JSON, with other partitions and keys than ours."""

import asyncio
import json
from collections import defaultdict

from aiokafka import TopicPartition
from aiokafka.admin import NewTopic

from whichroad.runtime.kafka import clients
from whichroad.runtime.kafka.loop import run_once

PARTITIONS = 5


class TheirTopic:
    def __init__(self, cluster):
        self.cluster, self.name, self.written = cluster, f"{cluster.prefix}their.positions", 0

    def as_admin(self, work):
        async def connected():
            async with clients.admin(self.cluster) as admin:
                return await work(admin)

        return run_once(connected())

    def create(self):
        self.as_admin(lambda admin: admin.create_topics([NewTopic(self.name, PARTITIONS, 1)]))
        return self

    def write(self, messages):
        """Pairs of a device's number, which is the key, and a value."""
        addressed = defaultdict(list)
        for number, value in messages:
            record = str(number).encode(), json.dumps(value).encode() if isinstance(value, dict) else value
            addressed[TopicPartition(self.name, number % PARTITIONS)].append(record)
            self.written += 1

        async def send():
            async with clients.producer(self.cluster) as producer, asyncio.timeout(120):
                await producer.partitions_for(self.name)
                await clients.send(producer, addressed)

        run_once(send())

    def size(self):
        async def count():
            async with clients.consumer(self.cluster) as consumer:
                ends = await consumer.end_offsets([TopicPartition(self.name, k) for k in range(PARTITIONS)])
            return sum(ends.values())

        return run_once(count())

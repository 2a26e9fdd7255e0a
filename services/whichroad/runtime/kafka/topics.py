"""Create the topics of the topic table, and refuse partition counts that would scatter a vehicle."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from whichroad.errors import InputError
from whichroad.messages.topics import (
    DEAD_LETTERS,
    EVENTS,
    FRAMES,
    REFUSALS,
    REVOCATIONS,
    SEGMENT_H,
    SERVICES,
    TOPICS,
    Topic,
)
from whichroad.runtime.kafka import clients
from whichroad.runtime.kafka.cluster import Cluster

DEFAULT_PARTITIONS = 6
ALL_TOPICS = (
    *TOPICS.values(),
    DEAD_LETTERS,
    REFUSALS,
    EVENTS,
    REVOCATIONS,
    *(service.checkpoints for service in SERVICES),
)

_HOUR_MS = 3_600_000
_MIB = 2**20


async def ensure_topics(cluster: Cluster, topics: Sequence[Topic] = ALL_TOPICS) -> int:
    """Create those that are missing. Returns the partition count that they all share."""
    async with clients.admin(cluster) as admin, asyncio.timeout(2 * clients.TIMEOUT_S):
        while True:
            found = await _partition_counts(admin, cluster, {*ALL_TOPICS, *topics})
            count = _shared_count(cluster, found)
            missing = [topic for topic in topics if cluster.name_of(topic) not in found]
            if not missing:
                return count
            await _create(admin, cluster, missing, count)
            await asyncio.sleep(0.05)  # brokers hear of a new topic a little after the controller


async def count_partitions(cluster: Cluster, topics: Sequence[Topic]) -> int:
    """For commands that only read, where a missing topic means a mistyped prefix."""
    async with clients.admin(cluster) as admin:
        found = await _partition_counts(admin, cluster, topics)
    for name in map(cluster.name_of, topics):
        if name not in found:
            raise InputError(
                f"Kafka at {cluster.bootstrap} has no topic {name}; "
                "start the services, or check --topic-prefix"
            )
    return _shared_count(cluster, found)


async def _partition_counts(
    admin: AIOKafkaAdminClient, cluster: Cluster, topics: Iterable[Topic]
) -> dict[str, int]:
    await _count_brokers(admin)
    # Asked for by name, a missing topic may be created by the broker with the broker's defaults.
    names = set(map(cluster.name_of, topics))
    described = await admin.describe_topics()
    return {
        it["topic"]: len(it["partitions"]) for it in described if it["topic"] in names and it["partitions"]
    }


async def _count_brokers(admin: AIOKafkaAdminClient) -> int:
    """One that has only just started lists no broker and no topic, which must not pass for the truth."""
    if count := len((await admin.describe_cluster())["brokers"]):
        return count
    raise errors.KafkaError("the broker is still starting")


def _shared_count(cluster: Cluster, found: dict[str, int]) -> int:
    """A vehicle keeps its partition number from topic to topic, and its state is stored under it."""
    counts = sorted(found.items())
    if cluster.partitions:
        counts.insert(0, ("WHICHROAD_KAFKA_PARTITIONS", cluster.partitions))
    if not counts:
        return DEFAULT_PARTITIONS
    first, count = counts[0]
    for name, other in counts:
        if other != count:
            raise InputError(
                f"{name} has {other} partitions and {first} has {count}, which would part vehicles from "
                "their state; keep it, or let the services catch up and then use another --topic-prefix"
            )
    return count


async def _create(admin: AIOKafkaAdminClient, cluster: Cluster, topics: list[Topic], partitions: int) -> None:
    replication = cluster.replication or min(3, await _count_brokers(admin))
    response = await admin.create_topics(
        [
            NewTopic(
                cluster.name_of(topic), partitions, replication, topic_configs=_config(topic, replication)
            )
            for topic in topics
        ]
    )
    for name, code, *message in response.topic_errors:
        error = errors.for_code(code)
        if error not in (errors.NoError, errors.TopicAlreadyExistsError) and not error.retriable:
            raise InputError(
                f"Kafka refused to create {name} ({next(iter(message), None) or error.__name__}); "
                "mend that, or have the topics created as docs/operations.md lists them"
            )


def _config(topic: Topic, replication: int) -> dict[str, str]:
    """Within the limits of Confluent Cloud. docs/operations.md lists these for whoever creates the topics."""
    config: dict[str, Any] = {
        "min.insync.replicas": min(2, max(1, replication - 1)),
        "max.message.bytes": _largest_message(topic),
        "segment.ms": SEGMENT_H * _HOUR_MS,
    }
    if topic.retention_h is None:
        config |= {
            "cleanup.policy": "compact",
            "segment.bytes": 50 * _MIB,  # the least that it allows, as a restore reads the open segment whole
            "max.compaction.lag.ms": 24 * _HOUR_MS,  # by when an erased vehicle's state is gone
        }
    else:
        config["retention.ms"] = topic.retention_h * _HOUR_MS
    return {name: str(value) for name, value in config.items()}


def _largest_message(topic: Topic) -> int:
    """Whatever gets in must fit downstream, grown into a route or wrapped as a dead letter."""
    return _MIB * (1 if topic is FRAMES else 8 if topic is DEAD_LETTERS else 7)

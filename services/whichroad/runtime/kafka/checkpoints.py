"""A partition's position and state, as records of its service's compacted topic."""

from collections.abc import Mapping
from typing import Literal

import msgspec
from aiokafka import TopicPartition

from whichroad.errors import InputError
from whichroad.runtime.kafka import clients
from whichroad.runtime.kafka.clients import Message
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.reader import end_offsets, read_up_to

VERSION = 1
_POSITION_KEY = b"position"
_STATE_PREFIX = b"state:"
_decode_position = msgspec.msgpack.Decoder(tuple[Literal[1], int]).decode


def checkpoint(position: int, changes: Mapping[str, bytes | None]) -> list[Message]:
    messages: list[Message] = [(_STATE_PREFIX + key.encode(), value) for key, value in changes.items()]
    return [*messages, (_POSITION_KEY, msgspec.msgpack.encode((VERSION, position)))]


async def restore(cluster: Cluster, partition: TopicPartition) -> tuple[int | None, dict[str, bytes]]:
    """Call it only after fencing the partition's last owner, or that one may still add to it."""
    latest: dict[bytes, bytes] = {}
    ends = await end_offsets(cluster, [partition])
    async with clients.consumer(cluster, max_partition_fetch_bytes=8 * 2**20) as consumer:
        consumer.assign([partition])
        async for records in read_up_to(consumer, ends):
            for record in records:
                if record.value is None:
                    latest.pop(record.key, None)
                else:
                    latest[record.key] = record.value
    return from_latest(latest, partition.topic)


def from_latest(latest: dict[bytes, bytes], topic: str) -> tuple[int | None, dict[str, bytes]]:
    """The position and the state, from the last record of each key."""
    try:
        position = _decode_position(latest.pop(_POSITION_KEY))[1] if latest else None
    except (KeyError, msgspec.DecodeError):
        raise InputError(
            f"{topic}: not checkpoints of version {VERSION}; run the release that wrote them"
        ) from None
    return position, {key.removeprefix(_STATE_PREFIX).decode(): value for key, value in latest.items()}

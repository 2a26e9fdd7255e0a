"""A partition's position and state, as records of its service's compacted topic.

A vehicle's state is ten times the size of the observation that changed it. So where a step is repeatable, its
commit stores the observations, in one journal, and the state waits. The next owner runs the stage on each
vehicle's journalled observations that come after its last state.
"""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any, Literal, NamedTuple

import msgspec
import zstandard
from aiokafka import TopicPartition

from whichroad.errors import InputError
from whichroad.messages.stage import Step
from whichroad.runtime.kafka import clients
from whichroad.runtime.kafka.clients import Message
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.reader import end_offsets, read_up_to

VERSION = 1

# These bound what a restore must run again. A moving vehicle's state is stored sooner, with each span.
JOURNAL_S = 180
MAX_JOURNALLED_ROWS = 400_000
_MOST_ROWS_OF_A_VEHICLE = 5  # in one journal; more take about as much room as its state

_POSITION_KEY = b"position"
_STATE_PREFIX = b"state:"
_JOURNAL_PREFIX = b"journal:"
_decode_position = msgspec.msgpack.Decoder(tuple[Literal[1], int]).decode
_decode_journal = msgspec.msgpack.Decoder(tuple[Literal[1], list[str], list[bytes]]).decode


class _Journal(NamedTuple):
    key: bytes
    written_s: float
    rows: int
    vehicles: list[str]  # those whose state was up to date before it


@dataclass
class Checkpoints:
    """What the topic holds, as of the messages that `after` has given. Drop it if their commit fails."""

    position: int | None = None
    state: dict[str, bytes] = field(default_factory=dict)
    unapplied: list[bytes] = field(default_factory=list)  # the journalled records that `state` lacks
    _restored_journals: list[bytes] = field(default_factory=list)
    _journals: deque[_Journal] = field(default_factory=deque)
    _journalled_rows: int = 0
    _waiting: dict[str, bytes] = field(default_factory=dict)  # each unstored state's first journal
    _numbers: Iterator[int] = field(default_factory=count)
    _compress: Callable[[bytes], bytes] = field(default_factory=lambda: zstandard.ZstdCompressor(1).compress)

    def after(
        self, step: Step[Any], position: int, vehicles: Sequence[str], records: Sequence[bytes]
    ) -> list[Message]:
        """Apply a step, whose batch had these records, and give the messages that store it.

        The first step after a restore must be that of `unapplied`, if there are any.
        """
        step.apply_to(self.state)
        counts = Counter(vehicles) if step.repeatable else Counter()
        waiting = {
            it for it in step.repeatable if it in step.state and 0 < counts[it] <= _MOST_ROWS_OF_A_VEHICLE
        }
        messages: list[Message] = [(key, None) for key in self._restored_journals]
        if waiting:
            rows = [row for row, vehicle in enumerate(vehicles) if vehicle in waiting]
            messages.append(self._journal([vehicles[it] for it in rows], [records[it] for it in rows]))
        due = [key for key in step.state if key not in waiting]
        while self._journals and (
            self._journalled_rows > MAX_JOURNALLED_ROWS
            or time.monotonic() - self._journals[0].written_s > JOURNAL_S
        ):
            oldest = self._journals.popleft()
            self._journalled_rows -= oldest.rows
            due += [it for it in oldest.vehicles if self._waiting.get(it) == oldest.key]
            messages.append((oldest.key, None))
        for key in due:
            self._waiting.pop(key, None)
        self.position, self.unapplied, self._restored_journals = position, [], []
        return messages + checkpoint(position, {key: self.state.get(key) for key in due})

    def _journal(self, vehicles: list[str], records: list[bytes]) -> Message:
        key = b"%s%d" % (_JOURNAL_PREFIX, next(self._numbers))
        fresh = list(set(vehicles).difference(self._waiting))  # `- keys()` would walk every vehicle
        self._waiting.update(dict.fromkeys(fresh, key))
        self._journals.append(_Journal(key, time.monotonic(), len(records), fresh))
        self._journalled_rows += len(records)
        return key, self._compress(msgspec.msgpack.encode((VERSION, vehicles, records)))


def checkpoint(position: int, changes: Mapping[str, bytes | None]) -> list[Message]:
    messages: list[Message] = [(_STATE_PREFIX + key.encode(), value) for key, value in changes.items()]
    return [*messages, (_POSITION_KEY, msgspec.msgpack.encode((VERSION, position)))]


async def restore(cluster: Cluster, partition: TopicPartition) -> Checkpoints:
    """Call it only after fencing the partition's last owner, or that one may still add to it."""
    latest: dict[bytes, bytes | None] = {}
    ends = await end_offsets(cluster, [partition])
    async with clients.consumer(cluster, max_partition_fetch_bytes=8 * 2**20) as consumer:
        consumer.assign([partition])
        async for records in read_up_to(consumer, ends):
            for record in records:
                latest.pop(record.key, None)
                latest[record.key] = record.value
    return from_latest(latest, partition.topic)


def from_latest(latest: Mapping[bytes, bytes | None], topic: str) -> Checkpoints:
    """From the last record of each key, in the order of those records."""
    found = Checkpoints()
    unapplied: dict[str, list[bytes]] = defaultdict(list)
    try:
        for key, value in latest.items():
            if key == _POSITION_KEY:
                found.position = _decode_position(value or b"")[1]
            elif not key.startswith(_JOURNAL_PREFIX):
                unapplied.pop(name := key.removeprefix(_STATE_PREFIX).decode(), None)
                if value is not None:
                    found.state[name] = value
            elif value is not None:
                found._restored_journals.append(key)
                for vehicle, record in zip(*_decode_journal(zstandard.decompress(value))[1:], strict=True):
                    unapplied[vehicle].append(record)
        if latest and found.position is None:
            raise ValueError("no position")
    except (ValueError, msgspec.DecodeError, zstandard.ZstdError):
        raise InputError(
            f"{topic}: not checkpoints of version {VERSION}; run the release that wrote them"
        ) from None
    found.unapplied = list(chain.from_iterable(unapplied.values()))
    return found

"""Recordings of a stream, as MCAP.

A channel is one partition of one topic. A message is the msgpack array [key, record], logged at the time
that the record arrived. The metadata, and the models that were in force, come before the first message.
"""

import os
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

import msgspec
from mcap.exceptions import EndOfFile, McapError
from mcap.reader import NonSeekingReader, SeekingReader
from mcap.records import Attachment, Message, Metadata
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC, Writer
from zstandard import ZstdError

from whichroad.errors import InputError
from whichroad.messages.topics import SCENES

Item = TypeVar("Item")

VERSION = "1"
_METADATA = "whichroad"
_NS_PER_MS = 1_000_000
_BATCH_RECORDS = 2000
_BATCH_BYTES = 32 * 2**20
# MCAP's reader lets Python's own errors out: for a wrong checksum, text, channel, length or offset.
_DAMAGE = (McapError, ZstdError, ValueError, KeyError, OverflowError, MemoryError, OSError)
_unwrap = msgspec.msgpack.Decoder(tuple[bytes, bytes]).decode


class Recorded(NamedTuple):
    topic: str
    partition: int
    arrival_ms: int
    key: bytes
    record: bytes


class RecordingWriter:
    """Writes to a stream that can `tell`. `models` maps a name to a model's bytes, the main one first."""

    def __init__(
        self, stream: IO[bytes], topics: Sequence[str] = (SCENES.name,), models: Mapping[str, bytes] = {}
    ) -> None:
        self.count = 0
        self._channels: dict[tuple[str, int], int] = {}
        self._latest_ms: dict[int, int] = {}
        self._writer = Writer(stream)
        self._writer.start()
        self._writer.add_metadata(_METADATA, {"version": VERSION, "topics": ",".join(topics)})
        for name, model in models.items():
            self._writer.add_attachment(0, 0, name, "application/octet-stream", model)

    def add(self, messages: Iterable[Recorded]) -> None:
        for topic, partition, arrival_ms, key, record in messages:
            channel = self._channel(topic, partition)
            # Producers' clocks disagree, and sorting by time must not reorder a partition.
            logged_ms = self._latest_ms[channel] = max(arrival_ms, self._latest_ms.get(channel, 0))
            data = msgspec.msgpack.encode((key, record))
            self._writer.add_message(channel, logged_ms * _NS_PER_MS, data, max(arrival_ms, 0) * _NS_PER_MS)
            self.count += 1

    def flush(self) -> None:
        """What was added so far can be read even if this process is killed."""
        self._writer.flush()  # type: ignore[no-untyped-call]

    def close(self) -> None:
        self._writer.finish()  # type: ignore[no-untyped-call]

    def _channel(self, topic: str, partition: int) -> int:
        if (topic, partition) not in self._channels:
            metadata = {"partition": str(partition)}
            self._channels[topic, partition] = self._writer.register_channel(topic, "msgpack", 0, metadata)
        return self._channels[topic, partition]


class Recording:
    """A recording on disk. One whose recorder was killed reads up to the cut, and then sets `cut_short`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cut_short = False
        with path.open("rb") as stream:
            records = self._read(lambda: StreamReader(stream).records, may_be_cut=True)
            head = list(takewhile(lambda item: not isinstance(item, Message), records))
        about = next(
            (item.metadata for item in head if isinstance(item, Metadata) and item.name == _METADATA), {}
        )
        if "version" not in about:
            raise InputError(f"{path}: not a whichroad recording; make one with `whichroad record`")
        if about["version"] != VERSION:
            raise InputError(f"{path}: recording format {about['version']} is unknown; upgrade whichroad")
        self.topics = about.get("topics", "").split(",")
        self.models = {item.name: item.data for item in head if isinstance(item, Attachment)}

    def messages(self, topic: str, *, by_arrival: bool = False) -> Iterator[Recorded]:
        """Each partition is in order. `by_arrival` also merges the partitions by time, which is slower.

        That takes the index at the file's end. Without one the order is that in which they were recorded.
        """
        with self.path.open("rb") as stream:
            by_arrival = by_arrival and _is_finished(stream)
            reader = SeekingReader if by_arrival else NonSeekingReader
            for _, channel, message in self._read(
                lambda: reader(stream, validate_crcs=True).iter_messages([topic], log_time_order=by_arrival),
                may_be_cut=not by_arrival,
            ):
                partition = channel.metadata.get("partition", "")
                if not partition.isdecimal():
                    raise self._damaged("a channel names no partition")
                try:
                    key, record = _unwrap(message.data)
                except msgspec.DecodeError as error:
                    raise self._damaged(error) from error
                yield Recorded(topic, int(partition), message.log_time // _NS_PER_MS, key, record)

    def _read(self, items: Callable[[], Iterable[Item]], *, may_be_cut: bool) -> Iterator[Item]:
        """Only MCAP's own code runs in here, so that a bug of ours is never blamed on the file."""
        try:
            yield from items()
        except (EndOfFile, struct.error) as error:
            if not may_be_cut:
                raise self._damaged(error) from error
            self.cut_short = True
        except _DAMAGE as error:
            raise self._damaged(error) from error

    def _damaged(self, cause: object) -> InputError:
        return InputError(f"{self.path}: not a recording, or a damaged one ({cause})")


def is_recording(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return path.suffix == ".mcap" or stream.read(len(MCAP0_MAGIC)) == MCAP0_MAGIC


def _is_finished(stream: IO[bytes]) -> bool:
    stream.seek(-len(MCAP0_MAGIC), os.SEEK_END)
    end = stream.read()
    stream.seek(0)
    return end == MCAP0_MAGIC


def in_batches(messages: Iterable[Recorded]) -> Iterator[list[Recorded]]:
    """Batches that are bounded in records and in bytes."""
    batch: list[Recorded] = []
    size = 0
    for message in messages:
        batch.append(message)
        size += len(message.record)
        if len(batch) == _BATCH_RECORDS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

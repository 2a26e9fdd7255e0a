"""Everything that exists because of a fault in aiokafka, and every use of its internals.

test_workarounds.py shows each fault in aiokafka as it comes, and then its absence here. So a test fails
when a workaround is no longer needed, and another when it is no longer enough.
"""

import asyncio
import traceback
from collections.abc import Awaitable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import KafkaError
from aiokafka.producer.transaction_manager import TransactionManager
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

# A rebalance while a restarting broker lists no topics assigns nothing, and aiokafka does not try again
# until its next look at the metadata, by default five minutes later.
CONSUMER_SETTINGS = {"metadata_max_age_ms": 5000}

_CLOSE_S = 3


@contextmanager
def broken_client_as_failure() -> Iterator[None]:
    """Whatever goes wrong inside aiokafka becomes a KafkaError, since a new client mends it.

    A client that was fenced, or that met a broker which is just starting, fails aiokafka's own assertions.
    An exception of our code stays what it is.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, KafkaError | TimeoutError) or not _is_from_aiokafka(error):
            raise
        raise KafkaError(f"the client cannot go on ({error!r})") from error


def _is_from_aiokafka(error: Exception) -> bool:
    """Or from something that aiokafka called, other than our code."""
    packages = [
        it.f_globals["__name__"].partition(".")[0] for it, _ in traceback.walk_tb(error.__traceback__)
    ]
    return bool([name for name in packages if name in ("aiokafka", "whichroad")][-1] == "aiokafka")


async def close_consumer(client: AIOKafkaConsumer) -> None:
    """`stop` leaves the connections open if anything before them fails."""
    await _try_to_close(client.stop())
    await _try_to_close(client._client.close())


async def abandon_producer(client: AIOKafkaProducer) -> None:
    """`stop` would retry unsent batches for ever, and could deliver them behind a successor's."""
    client._closed = True
    await _try_to_close(client._sender.close())
    await _try_to_close(client.client.close())


async def _try_to_close(closing: Awaitable[None]) -> None:
    """Nothing that it raises matters, and some would mislead.

    aiokafka lets out the CancelledError of a task of its own that had not started. To the caller that would
    look like its own cancellation, and a partition would stop for good without a word.
    """
    await asyncio.gather(asyncio.wait_for(closing, _CLOSE_S), return_exceptions=True)


def check_fetching(client: AIOKafkaConsumer) -> None:
    """A consumer whose fetcher has died looks like one with nothing to read."""
    if client._fetcher.error_future.done():
        raise KafkaError("the fetcher has stopped")


async def await_receipts(receipts: Iterable[Awaitable[object]]) -> None:
    """Call it before a commit, which would succeed even though a send in its transaction had failed."""
    for receipt in receipts:
        await receipt


def _contains_abort_marker(_: PartitionRecords, batch: Iterator[Any]) -> bool:
    """Compaction can empty a control batch (KAFKA-7467), at which aiokafka would raise for ever."""
    marker = next(batch, None)
    return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)


def _increment_sequence_number(manager: TransactionManager, partition: TopicPartition, records: int) -> None:
    """Brokers expect a sequence to wrap to zero; aiokafka's turns negative."""
    manager._sequence_numbers[partition] = (manager._sequence_numbers[partition] + records) % 2**31


def _replace(owner: type, name: str, method: object) -> tuple[type, str, object]:
    original = getattr(owner, name)  # fails at import if aiokafka has renamed it
    setattr(owner, name, method)
    return owner, name, original


ORIGINALS = (
    _replace(PartitionRecords, "_contains_abort_marker", _contains_abort_marker),
    _replace(TransactionManager, "increment_sequence_number", _increment_sequence_number),
)

"""aiokafka's clients with safe settings."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from threading import Event
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from whichroad.runtime.kafka import workarounds
from whichroad.runtime.kafka.cluster import Cluster

Result = TypeVar("Result")

TIMEOUT_S = 30
RETRY_S = 2
FAILURES = (KafkaError, TimeoutError, ConnectionError)

_BATCH_BYTES = 900_000  # under a broker's default limit

Message = tuple[bytes, bytes | None]  # a key and its value; None deletes the key

log = logging.getLogger(__name__)
# aiokafka logs each retry as an error. What fails for good is raised, and reported by the caller.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())


class KafkaUnavailable(ConnectionError):
    """Kafka did not answer, or refused. Trying again later may work."""


@contextmanager
def explained(cluster: Cluster) -> Iterator[None]:
    try:
        with workarounds.broken_client_as_failure():
            yield
    except KafkaUnavailable:
        raise
    except FAILURES as error:
        raise KafkaUnavailable(
            f"Kafka at {cluster.bootstrap}: {describe(error)}; "
            "check that it is up, and the WHICHROAD_KAFKA settings for its address, TLS and SASL"
        ) from error


def wait_for_kafka(connect: Callable[[], Result], stop: Event) -> Result | None:
    """For a service, which may be started before its broker. None if it is stopped first."""
    while not stop.is_set():
        try:
            return connect()
        except KafkaUnavailable as error:
            log.warning("%s", error)
            stop.wait(RETRY_S)
    return None


def describe(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return "cannot connect" if "Unable to bootstrap" in str(error) else str(error) or type(error).__name__


@asynccontextmanager
async def _started(client: AIOKafkaAdminClient | AIOKafkaConsumer | AIOKafkaProducer) -> AsyncIterator[None]:
    """The caller closes the client, also if it did not start."""
    with workarounds.broken_client_as_failure():
        async with asyncio.timeout(TIMEOUT_S):
            await client.start()
        yield


@asynccontextmanager
async def admin(cluster: Cluster) -> AsyncIterator[AIOKafkaAdminClient]:
    client = AIOKafkaAdminClient(**cluster.client_settings())
    try:
        async with _started(client):
            yield client
    finally:
        await client.close()


@asynccontextmanager
async def consumer(cluster: Cluster, **settings: Any) -> AsyncIterator[AIOKafkaConsumer]:
    defaults = {
        "isolation_level": "read_committed",
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        # One fetch serves all of a consumer's partitions, so an idle one delays a busy one by this much.
        "fetch_max_wait_ms": 100,
        "fetch_max_bytes": 16 * 2**20,
    }
    client = AIOKafkaConsumer(
        **cluster.client_settings(), **(workarounds.CONSUMER_SETTINGS | defaults | settings)
    )
    try:
        async with _started(client):
            yield client
    finally:
        await workarounds.close_consumer(client)


def group_member(cluster: Cluster, group: str) -> AbstractAsyncContextManager[AIOKafkaConsumer]:
    session_ms = 1000 * cluster.session_s
    return consumer(
        cluster,
        group_id=group,
        session_timeout_ms=session_ms,
        heartbeat_interval_ms=min(session_ms // 3, 1000),
    )


@asynccontextmanager
async def producer(cluster: Cluster, transactional_id: str | None = None) -> AsyncIterator[AIOKafkaProducer]:
    """Starting one with an id fences every earlier one with that id, and settles its last transaction."""
    client = AIOKafkaProducer(
        **cluster.client_settings(),
        enable_idempotence=True,
        transactional_id=transactional_id,
        transaction_timeout_ms=TIMEOUT_S * 1000,
        max_batch_size=_BATCH_BYTES,
    )
    try:
        async with _started(client):
            yield client
    finally:
        await workarounds.abandon_producer(client)


async def send(client: AIOKafkaProducer, messages: Mapping[TopicPartition, Iterable[Message]]) -> None:
    """Return once every message is stored."""
    receipts = []
    for (topic, partition), its_messages in messages.items():
        for batch in _batches(client, its_messages):
            receipts.append(await client.send_batch(batch, topic, partition=partition))
    await workarounds.await_receipts(receipts)


def _batches(client: AIOKafkaProducer, messages: Iterable[Message]) -> Iterator[Any]:
    batch = client.create_batch()
    for key, value in messages:
        if batch.append(timestamp=None, key=key, value=value) is None:
            yield batch
            batch = client.create_batch()
            batch.append(timestamp=None, key=key, value=value)  # an empty batch takes a message of any size
    if batch.record_count():
        yield batch

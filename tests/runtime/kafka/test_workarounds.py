"""Each fault twice: in aiokafka as it comes, and as whichroad uses it.

When a `stock` case fails, its workaround is no longer needed: delete it. When an `ours` case fails, its
workaround is no longer enough.
"""

import asyncio
import struct
from contextlib import asynccontextmanager, nullcontext

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.errors import IllegalOperation, KafkaError, MessageSizeTooLargeError, ProducerFenced
from aiokafka.producer.transaction_manager import TransactionManager
from aiokafka.record import MemoryRecords

from whichroad.messages.topics import FRAMES
from whichroad.runtime.kafka import clients, workarounds
from whichroad.runtime.kafka.loop import run_once
from whichroad.runtime.kafka.topics import ensure_topics


@pytest.fixture(params=["stock", "ours"])
def ours(request, monkeypatch):
    if request.param == "stock":
        for original in workarounds.ORIGINALS:
            monkeypatch.setattr(*original)
    return request.param == "ours"


@pytest.fixture
def partition(cluster):
    run_once(ensure_topics(cluster, [FRAMES]))
    return TopicPartition(cluster.name_of(FRAMES), 0)


@pytest.fixture
def producer(cluster, ours):
    @asynccontextmanager
    async def stock(transactional_id=None):
        client = AIOKafkaProducer(**cluster.client_settings(), transactional_id=transactional_id)
        await client.start()
        try:
            yield client
        finally:
            await workarounds.abandon_producer(client)

    return (lambda *name: clients.producer(cluster, *name)) if ours else stock


@pytest.fixture
def consumer(cluster, ours):
    if ours:
        return lambda **settings: clients.consumer(cluster, **settings)
    return lambda **settings: AIOKafkaConsumer(**cluster.client_settings(), **settings)


@pytest.mark.parametrize("next_step", ["send", "begin", "commit"])
def test_whatever_a_fenced_producer_does_next(producer, partition, ours, next_step):
    messages = {partition: [(b"van", b"record")]}

    async def scenario():
        async with producer(partition.topic) as paused:
            await paused.begin_transaction()
            async with producer(partition.topic):
                with pytest.raises(ProducerFenced):
                    await clients.send(paused, messages)
            steps = {"begin": paused.begin_transaction, "commit": paused.commit_transaction}
            await steps.get(next_step, lambda: clients.send(paused, messages))()

    with pytest.raises(KafkaError if ours else (AssertionError, IllegalOperation)):
        run_once(scenario())


def test_a_client_that_knows_no_broker(producer, ours):
    """As after asking one that has just started, and does not yet list even itself."""

    async def scenario():
        async with producer() as client:
            client.client.cluster._brokers = {}
            await client.client.coordinator_lookup(0, "group")

    with pytest.raises(KafkaError if ours else AssertionError, match="Did we not perform bootstrap"):
        run_once(scenario())


def test_a_failed_assertion_of_ours_is_not_retried(cluster):
    async def scenario():
        async with clients.consumer(cluster):
            raise AssertionError("ours")

    with pytest.raises(AssertionError, match="ours"):
        run_once(scenario())


def test_a_commit_after_a_failed_send(producer, partition, ours):
    too_large = bytes(2**21)

    async def scenario():
        async with producer(partition.topic) as client:
            await client.begin_transaction()
            if ours:
                await clients.send(client, {partition: [(b"van", too_large)]})
            else:
                batch = client.create_batch()
                batch.append(timestamp=None, key=b"van", value=too_large)
                await client.send_batch(batch, partition.topic, partition=0)
            await client.commit_transaction()

    with pytest.raises(MessageSizeTooLargeError) if ours else nullcontext():
        run_once(scenario())


def test_closing_a_producer_that_cannot_deliver(cluster, partition, ours, monkeypatch):
    async def scenario():
        client = AIOKafkaProducer(**cluster.client_settings(), enable_idempotence=True)
        await client.start()
        monkeypatch.setattr(client.client.cluster, "leader_for_partition", lambda _: -1)  # as in an election
        await client.send(partition.topic, b"record", partition=0)
        closing = asyncio.create_task(workarounds.abandon_producer(client) if ours else client.stop())
        await asyncio.wait([closing], timeout=60 if ours else 1)
        is_closed = closing.done()
        await workarounds.abandon_producer(client)
        return is_closed

    assert run_once(scenario()) == ours


def test_closing_a_consumer_whose_tasks_have_not_begun(cluster, ours):
    async def scenario():
        client = AIOKafkaConsumer(**cluster.client_settings())
        await client.start()
        try:
            await (workarounds.close_consumer(client) if ours else client.stop())
        except asyncio.CancelledError:
            return "seems cancelled", client._client._sync_task is None
        return "closed", client._client._sync_task is None

    assert run_once(scenario()) == (("closed", True) if ours else ("seems cancelled", False))


def test_a_consumer_whose_fetcher_has_died(consumer, partition, ours):
    async def scenario():
        async with consumer() as client:
            client.assign([partition])
            await client.position(partition)
            client._fetcher.error_future.cancel()
            await asyncio.wait([client._fetcher.error_future])
            if ours:
                workarounds.check_fetching(client)
            return await client.getmany(timeout_ms=100)

    with pytest.raises(KafkaError, match="fetcher") if ours else nullcontext():
        assert run_once(scenario()) == {}


def test_a_group_that_was_formed_while_its_topic_was_not_listed(cluster, consumer, ours):
    async def scenario():
        async with consumer(group_id=cluster.prefix) as client:
            client.subscribe([cluster.name_of(FRAMES)])
            await client._subscription.wait_for_assignment()
            await asyncio.sleep(0.5)
            await ensure_topics(cluster, [FRAMES])
            for _ in range(600 if ours else 60):
                await client.getmany(timeout_ms=100)
                if client.assignment():
                    return True
            return False

    assert run_once(scenario()) == ours


def test_a_control_batch_that_compaction_has_emptied(ours):
    transactional_control = 0x30
    header = struct.pack(">ibIhiqqqhii", 0, 2, 0, transactional_control, 0, 0, 0, 7, 0, -1, 0)
    batch = MemoryRecords(struct.pack(">qi", 5, len(header)) + header)
    records = PartitionRecords(TopicPartition("state", 0), batch, [], 5, None, None, False, READ_COMMITTED)
    with nullcontext() if ours else pytest.raises(KafkaError, match="did not contain any records"):
        assert (list(records), records.next_fetch_offset) == ([], 6)


def test_a_sequence_number_past_31_bits(ours):
    async def scenario():
        manager, partition = TransactionManager(None, 0), TopicPartition("frames", 0)
        for records in (2**31 - 1, 3):
            manager.increment_sequence_number(partition, records)
        return manager.sequence_number(partition)

    assert run_once(scenario()) == (2 if ours else 2 - 2**31)

"""A broken client is a failure of Kafka's, which services outlive, however aiokafka chooses to say it."""

import pytest
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError, ProducerFenced

from whichroad.messages.topics import FRAMES
from whichroad.runtime.kafka import clients
from whichroad.runtime.kafka.loop import run_once
from whichroad.runtime.kafka.topics import ensure_topics


@pytest.mark.parametrize("next_step", ["send", "begin", "commit"])
def test_whatever_a_fenced_producer_does_next(cluster, next_step):
    messages = {TopicPartition(cluster.name_of(FRAMES), 0): [(b"van", b"record")]}

    async def scenario():
        await ensure_topics(cluster)
        async with clients.producer(cluster, cluster.prefix) as paused:
            await paused.begin_transaction()
            async with clients.producer(cluster, cluster.prefix):
                with pytest.raises(ProducerFenced):
                    await clients.send(paused, messages)
            steps = {"begin": paused.begin_transaction, "commit": paused.commit_transaction}
            await steps.get(next_step, lambda: clients.send(paused, messages))()

    with pytest.raises(KafkaError, match="cannot go on"):
        run_once(scenario())


def test_a_client_that_knows_no_broker(cluster):
    """As after asking one that has just started, and does not yet list even itself."""

    async def scenario():
        async with clients.producer(cluster) as producer:
            producer.client.cluster._brokers = {}
            await producer.client.coordinator_lookup(0, "group")

    with pytest.raises(KafkaError, match="Did we not perform bootstrap"):
        run_once(scenario())


def test_a_failed_assertion_of_ours_is_not_retried(cluster):
    async def scenario():
        async with clients.consumer(cluster):
            raise AssertionError("ours")

    with pytest.raises(AssertionError, match="ours"):
        run_once(scenario())

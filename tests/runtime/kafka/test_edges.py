"""The publisher and the reader."""

from contextlib import closing

import numpy as np
import pytest
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from msgspec.structs import replace

from tests.support.processes import free_port, wait_until
from tests.support.tables import assert_same
from whichroad.errors import InputError
from whichroad.messages import wire
from whichroad.messages.observations import Kind, Observations, View
from whichroad.messages.topics import DESCRIPTORS, FRAMES
from whichroad.runtime.kafka import clients
from whichroad.runtime.kafka.clients import KafkaUnavailable
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.dead_letters import unsent_letters
from whichroad.runtime.kafka.loop import run_once
from whichroad.runtime.kafka.publisher import Publisher, partition_of
from whichroad.runtime.kafka.reader import read
from whichroad.runtime.kafka.topics import ALL_TOPICS


def fixes(rows, first=0, **columns):
    times = np.arange(first, first + rows)
    return Observations.of(rows, vehicle=[f"van-{k % 7}" for k in times], time_ms=times, **columns)


def stored(cluster, **options):
    return [record for batch in read(cluster, [FRAMES], **options) for record in batch]


def decoded(records):
    return wire.OBSERVATIONS.decode(record.value for record in records)[0]


def test_overlapping_calls_keep_each_vehicle_in_order_on_one_partition(cluster):
    batches = [fixes(50, 50 * k, view=View.FRAME, payload=[bytes(5000)] * 50) for k in range(20)]
    with Publisher(cluster, tick_s=None) as publisher:
        receipts = [publisher.submit(batch) for batch in batches]
    assert [receipt.result(0) for receipt in receipts] == [None] * 20

    records, sent = stored(cluster), Observations.concat(batches)
    assert {record.partition for record in records} == {0, 1, 2}
    for vehicle in set(sent.vehicle):
        own = [record for record in records if record.key == vehicle.encode()]
        assert {record.partition for record in own} == {partition_of(vehicle.encode(), 3)}
        assert_same(decoded(own), sent[sent.vehicle == vehicle])

    later = stored(cluster, start={0: 10, 1: 20})
    assert len(later) == len(records) - 30


def test_a_follower_from_now_sees_ticks_on_every_partition_and_nothing_older(cluster):
    with Publisher(cluster, tick_s=0.1) as publisher:
        publisher.publish(fixes(20))
        seen = []
        with closing(read(cluster, [FRAMES], start="now", follow=True)) as batches:
            while len({record.partition for record in seen}) < 3:
                seen += next(batches)
    ticks = decoded(seen)
    assert set(ticks.kind) == {Kind.TICK}
    assert ticks.received_ms.min() > 0


def test_a_refused_record_is_an_error_and_the_publisher_goes_on(cluster):
    with Publisher(cluster, tick_s=None) as publisher:
        with pytest.raises(KafkaUnavailable, match="MessageSizeTooLarge"):
            publisher.publish(fixes(1, view=View.FRAME, payload=[bytes(2**21)]))
        publisher.publish(fixes(3))
    assert len(stored(cluster)) == 3


def test_another_partition_count_is_refused_and_none_takes_the_existing(cluster):
    Publisher(cluster).close()
    with pytest.raises(InputError, match="has 3 partitions and WHICHROAD_KAFKA_PARTITIONS has 4"):
        Publisher(replace(cluster, partitions=4))
    with Publisher(replace(cluster, partitions=None)) as publisher:
        assert publisher.partitions == 3


def test_the_topics_are_within_the_limits_of_confluent_cloud(cluster):
    async def settings_of(topic):
        async with clients.admin(cluster) as admin:
            resource = ConfigResource(ConfigResourceType.TOPIC, cluster.name_of(topic))
            [response] = await admin.describe_configs([resource])
        return {name: value for name, value, *_ in response.resources[0][-1]}

    Publisher(cluster).close()
    for topic in ALL_TOPICS:
        settings = wait_until(lambda: run_once(settings_of(topic)), topic.name)  # noqa: B023
        assert 50 * 2**20 <= int(settings["segment.bytes"]) <= 2**30
        assert int(settings["max.message.bytes"]) <= 8 * 2**20


def test_the_largest_record_that_gets_in_fits_as_a_dead_letter(services):
    services.start("classifier")
    junk = b"\xc1" * (7 * 2**20 - 100)
    with Publisher(services.cluster, tick_s=None) as publisher:
        with pytest.raises(KafkaUnavailable, match="MessageSizeTooLarge"):
            publisher.submit_records(DESCRIPTORS, [(b"van", junk + bytes(100))]).result()
        publisher.submit_records(DESCRIPTORS, [(b"van", junk)]).result()
    [letter] = wait_until(lambda: list(unsent_letters(services.cluster, None, resend=False)), "the letter")
    assert letter.record == junk


def test_reading_under_a_mistyped_prefix_says_so(cluster):
    with pytest.raises(InputError, match=r"no topic .*frames; .*--topic-prefix"):
        stored(cluster)


def test_an_absent_broker_is_one_line():
    with pytest.raises(KafkaUnavailable, match=r"^Kafka at 127.0.0.1:\d+: cannot connect; check"):
        Publisher(Cluster(f"127.0.0.1:{free_port()}", ""))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"PARTITIONS": "0"}, "WHICHROAD_KAFKA_PARTITIONS: '0'"),
        ({"PROTOCOL": "TLS"}, "use PLAINTEXT, SSL"),
        ({"PROTOCOL": "SASL_SSL"}, "set WHICHROAD_KAFKA_USERNAME"),
        ({"PASSWORD": "secret"}, "takes no password"),
        ({"CA_FILE": "ca.pem"}, "takes no certificate"),
        ({"PROTOCOL": "SSL", "KEY_FILE": "key.pem"}, "set WHICHROAD_KAFKA_CERT_FILE"),
        ({"PROTOCOL": "SSL", "CA_FILE": "absent.pem"}, "absent.pem: No such file"),
    ],
)
def test_settings_that_cannot_work_are_named(monkeypatch, settings, message):
    for name, value in settings.items():
        monkeypatch.setenv(f"WHICHROAD_KAFKA_{name}", value)
    with pytest.raises(InputError, match=message):
        Cluster.from_environment("localhost:9092", "whichroad.")

"""`service source` on real brokers."""

from contextlib import suppress

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from tests.support.brokers import Kafka
from tests.support.fleet import read_csv, run, write_csv
from tests.support.processes import wait_until
from tests.support.secured import cluster_of
from tests.support.servers import fresh_cluster, or_skip
from tests.support.services import Services
from tests.support.site import epoch_s, start_http
from tests.support.their_topic import TheirTopic
from tests.support.weeks import assert_same_tables, tables_in, tables_of
from whichroad.ingest.tracks.observations import read_tracks
from whichroad.messages import wire
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.topics import DESCRIPTORS
from whichroad.runtime.clock import received_now
from whichroad.runtime.kafka.publisher import Publisher, partition_of
from whichroad.runtime.kafka.reader import read

T0 = 1_700_000_000
FIELDS = "vehicle=unit,time=at,lat=gps.lat,lon=gps.lon"


def forwarded(number, vehicle, time_s, lat=45.0, lon=7.0, valid=True):
    position = {"deviceId": number, "fixTime": time_s, "latitude": lat, "longitude": lon, "valid": valid}
    return number, {"device": {"id": number, "uniqueId": vehicle}, "position": position}


def driving(seconds, vehicles=20):
    return [forwarded(k, f"van-{k}", T0 + second) for second in seconds for k in range(vehicles)]


def arrived(cluster):
    """Each fix that is on `descriptors`, which must be in its vehicle's partition."""
    records = [it for records in read(cluster, [DESCRIPTORS]) for it in records if it.key]
    assert all(it.partition == partition_of(it.key, cluster.partitions) for it in records)
    rows, _ = wire.OBSERVATIONS.decode(it.value for it in records)
    rows = rows[rows.kind == Kind.SAMPLE]
    return set(zip(rows.vehicle, rows.time_ms // 1000 - T0, strict=True))


def assert_all_arrive(cluster, seconds, vehicles=20):
    wanted = {(f"van-{k}", second) for second in seconds for k in range(vehicles)}
    wait_until(lambda: len(arrived(cluster)) >= len(wanted), "the fixes")
    assert arrived(cluster) == wanted


def test_with_two_workers_and_kill_9_the_archive_ends_as_match(services, world, tmp_path):
    rows = [row for row in read_csv(world / "track.csv") if row["lat"]]
    track = [{name: row[name] for name in ("vehicle", "time", "lat", "lon")} for row in rows]
    run("match", world / "map.osm", write_csv(tmp_path / "gps.csv", track), "--out", tmp_path / "matched")
    names = sorted({row["vehicle"] for row in rows})
    messages = [
        forwarded(names.index(it["vehicle"]), it["vehicle"], it["time"], float(it["lat"]), float(it["lon"]))
        for it in sorted(rows, key=epoch_s)
    ]
    theirs = TheirTopic(services.cluster).create()
    services.environment |= {"WHICHROAD_KAFKA_SESSION_S": "3", "WHICHROAD_SOURCE_TOPIC": theirs.name}
    workers = [services.start("source") for _ in range(2)]
    services.start("classifier")
    services.start("reconciler", "--map", world / "map.osm")
    archive = start_http(services, "archive")
    wait_until(lambda: all(0 < it.metric("whichroad_owned_partitions") < 5 for it in workers), "sharing")
    theirs.write(messages[: len(messages) // 2])
    workers[0].kill()
    theirs.write(messages[len(messages) // 2 :])
    archive.wait_for(lambda: len(arrived(services.cluster)) == len(rows), "the fixes")
    whole = Observations.concat(list(read_tracks([tmp_path / "gps.csv"])))
    with Publisher(services.cluster, tick_s=None) as publisher:  # a stream has no end, which `match` sees
        publisher.publish(received_now(whole[whole.kind == Kind.END]), DESCRIPTORS)
    with suppress(TimeoutError):
        wait_until(lambda: tables_of(archive.api) == tables_in(tmp_path / "matched"))
    assert_same_tables(tables_of(archive.api), tables_in(tmp_path / "matched"))
    assert (workers[1].stop(), theirs.size()) == (0, len(rows))


@pytest.mark.slow
def test_a_worker_killed_in_a_backlog_loses_nothing(services):
    theirs = TheirTopic(services.cluster).create()
    theirs.write(driving(range(1500)))
    worker = services.start("source", "--topic", theirs.name, WHICHROAD_KAFKA_SESSION_S="2")
    worker.wait_for(lambda: worker.metric("whichroad_records_in_total"), "a batch")
    worker.kill()
    worker.start()
    assert_all_arrive(services.cluster, range(1500))


def test_wrong_settings_lose_nothing_and_leave_the_topic_alone(services):
    theirs = TheirTopic(services.cluster).create()

    def own_layout(vehicles):
        return [(k, {"unit": f"van-{k}", "at": T0, "gps": {"lat": 45, "lon": 7}}) for k in vehicles]

    theirs.write([*own_layout(range(3)), (3, b"<xml/>"), (3, None)])
    worker = services.start("source", "--topic", theirs.name)
    worker.wait_for(lambda: worker.metric("whichroad_records_rejected_total") == 4, "the dead letters")
    theirs.write(own_layout(range(3, 60)))
    worker.wait_for(lambda: worker.metric("whichroad_held_partitions", cause="breaker"), "the breaker")
    assert "name the fields with --fields" in worker.output()
    assert worker.stop() == 0

    worker = services.start("source", "--topic", theirs.name, "--fields", FIELDS).wait_ready()
    services.run("dead-letters", "--resend")
    assert_all_arrive(services.cluster, [0], 60)
    wait_until(lambda: "not JSON" in services.run("dead-letters").stdout, "the one that is still bad")
    assert theirs.size() == theirs.written


@pytest.mark.slow
def test_records_that_expired_unread_are_reported(services):
    theirs = TheirTopic(services.cluster).create()
    theirs.write(driving([0], 1))
    worker = services.start("source", "--topic", theirs.name)
    worker.wait_for(lambda: worker.metric("whichroad_records_in_total"), "the first")
    worker.stop()
    theirs.write(driving(range(1, 10), 1))
    theirs.as_admin(lambda it: it.delete_records({TopicPartition(theirs.name, 0): RecordsToDelete(8)}))
    worker.start().wait_for(lambda: worker.metric("whichroad_records_in_total"), "the rest")
    assert worker.metric("whichroad_expired_offsets_total") == 7


def test_a_topic_on_another_cluster_behind_tls_and_a_password(services, secured_kafka):
    settings = secured_kafka.settings("SCRAM-SHA-512")
    theirs = TheirTopic(cluster_of(settings, services.cluster.prefix)).create()
    theirs.write(driving(range(3)))
    renamed = {name.replace("WHICHROAD", "WHICHROAD_SOURCE"): value for name, value in settings.items()}
    services.start("source", "--topic", theirs.name, **renamed).wait_ready()
    assert_all_arrive(services.cluster, range(3))
    topics = theirs.as_admin(lambda admin: admin.list_topics())
    assert [it for it in topics if it.startswith(services.cluster.prefix)] == [theirs.name]


@pytest.mark.slow
def test_it_waits_for_a_topic_without_creating_it_and_outlives_its_broker(tmp_path):
    with (
        or_skip(Kafka, tmp_path, settings={"auto.create.topics.enable": "true"}) as kafka,
        fresh_cluster(kafka.bootstrap) as cluster,
        Services(tmp_path, cluster) as services,
    ):
        theirs = TheirTopic(cluster)
        worker = services.start("source", "--topic", theirs.name)
        worker.wait_for(lambda: "has no topic" in worker.get("/readyz")[1], "its complaint")
        assert theirs.name not in theirs.as_admin(lambda admin: admin.list_topics())
        theirs.create().write(driving(range(3000)))
        worker.wait_for(lambda: worker.metric("whichroad_records_in_total"), "a batch")
        kafka.brokers[0].kill()
        kafka.revive(0)
        theirs.write(driving(range(3000, 3010)))
        assert_all_arrive(cluster, range(3010))

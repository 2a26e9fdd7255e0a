"""Under each fault the final routes are those of `match`, and no record is lost or doubled on any topic."""

import csv
import signal
import time
from collections import Counter
from contextlib import contextmanager
from threading import Event, Thread

import numpy as np
import pytest

from tests.support.brokers import Kafka, Redis
from tests.support.fleet import read_csv
from tests.support.processes import wait_until
from tests.support.servers import fresh_cluster, or_skip
from tests.support.services import Services
from tests.support.site import batches_of, bearer, start_http
from whichroad.ingest.tracks.observations import read_tracks
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.routes import Routes
from whichroad.messages.topics import TOPICS
from whichroad.runtime.clock import received_now
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.kafka.reader import read

ROWS_AT_A_TIME = 3


@contextmanager
def traffic(stages, fleet):
    """Vehicles keep arriving, interleaved, for as long as the block runs. Then the results are checked."""
    rows = Observations.concat(list(read_tracks([fleet.track])))
    rank = np.arange(len(rows)) - np.searchsorted(rows.vehicle, rows.vehicle)
    rows, cluster, hurry = rows[np.argsort(rank, kind="stable")], stages.services.cluster, Event()

    def feed():
        with Publisher(cluster, tick_s=0.5, timeout_s=120) as publisher:
            for first in range(0, len(rows), ROWS_AT_A_TIME):
                publisher.publish(received_now(rows[first : first + ROWS_AT_A_TIME]))
                hurry.wait(0.1 * len(rows) / (len(rows) - first))  # ever slower, to outlast a slow recovery

    feeder = Thread(target=feed)
    feeder.start()
    try:
        busy(stages["reconciler"])
        yield
        assert feeder.is_alive(), "the traffic ended before the fault did"
    finally:
        hurry.set()
        feeder.join()
    fleet.assert_same_results(stages.export())
    for topic in TOPICS.values():
        batch, _ = topic.codec.decode(it.value for records in read(cluster, [topic]) for it in records)
        seen = batch.observations if isinstance(batch, Routes) else batch
        assert keys(seen[seen.kind != Kind.TICK]) == keys(rows), topic.name


def keys(rows):
    return Counter(zip(rows.vehicle, rows.kind, rows.time_ms, strict=True))


def busy(service):
    before = service.metric("whichroad_records_in_total")
    service.wait_for(lambda: service.metric("whichroad_records_in_total") > before, "more records")


def test_kill_9_of_every_service(stages, fleet):
    with traffic(stages, fleet):
        for service in stages.values():
            busy(service)
            service.kill()
            service.start()
        busy(stages["reconciler"])


def test_a_worker_paused_past_its_timeout_and_resumed(stages, services, fleet):
    with traffic(stages, fleet):
        stages["reconciler"].send_signal(signal.SIGSTOP)
        busy(services.start("reconciler"))
        stages["reconciler"].send_signal(signal.SIGCONT)
        wait_until(lambda: stages["reconciler"].output().count("Partitions:") > 1, "it to join again")
        busy(stages["reconciler"])


@pytest.mark.slow
def test_scaling_from_one_to_three_to_one(stages, services, fleet):
    with traffic(stages, fleet):
        more = [services.start(name) for name in ("classifier", "reconciler") for _ in range(2)]
        for service in more:
            busy(service)
        assert [service.stop() for service in more] == [0] * 4
        busy(stages["reconciler"])


@pytest.mark.slow
def test_the_classifier_stopped_for_longer_than_the_quiet_time(services, start_stages, fleet):
    stages = start_stages(services, WHICHROAD_QUIET="1")
    with traffic(stages, fleet):
        stages["classifier"].stop()
        time.sleep(5)
        busy(stages["classifier"].start())


@pytest.mark.slow
def test_a_redis_restart(cluster, start_stages, fleet, tmp_path):
    with or_skip(Redis, tmp_path) as redis, Services(tmp_path, cluster, redis.url) as services:
        stages = start_stages(services)
        with traffic(stages, fleet):
            redis.kill()
            wait_until(lambda: not stages["classifier"].metric("whichroad_redis_up"), "the outage to show")
            busy(stages["reconciler"])
            redis.start()
            wait_until(lambda: "default" in services.run("model", "list").stdout, "the models to return")


@pytest.mark.parametrize(
    ("brokers", "how"),
    [
        (1, signal.SIGKILL),
        pytest.param(1, signal.SIGTERM, marks=pytest.mark.slow),
        pytest.param(3, signal.SIGKILL, marks=pytest.mark.slow),
    ],
)
def test_a_broker_goes_down(brokers, how, redis_url, start_stages, fleet, tmp_path):
    with (
        or_skip(Kafka, tmp_path, brokers) as kafka,
        fresh_cluster(kafka.bootstrap) as cluster,
        Services(tmp_path, cluster, redis_url) as services,
    ):
        stages = start_stages(services)
        with traffic(stages, fleet):
            kafka.brokers[0].stop(how)
            if brokers == 1:
                time.sleep(7)  # until ZooKeeper has let its name go
                kafka.revive(0)
            busy(stages["reconciler"])


@pytest.mark.slow
def test_twenty_broker_kills_lose_no_service_and_no_record(
    redis_url, postgres_url, start_stages, fleet, tmp_path
):
    with (
        or_skip(Kafka, tmp_path) as kafka,
        fresh_cluster(kafka.bootstrap) as cluster,
        Services(tmp_path, cluster, redis_url) as services,
    ):
        stages = start_stages(services)
        gateway, archive = (
            start_http(services, "gateway"),
            start_http(services, "archive", "--database", postgres_url),
        )
        token, waiting = gateway.api.token_of("lost"), list(batches_of(fleet.track, 5))
        waiting.sort(key=lambda batch: batch.sequence)
        share = len(waiting) // 21

        def send(count):
            for _ in range(count):
                gateway.wait_for(lambda: gateway.api.upload(waiting[0]).is_success, "room for a batch")
                del waiting[0]

        for kill in range(20):
            send(share)
            time.sleep(kill % 5 * 0.2)  # so that it meets each stage in mid-batch
            kafka.brokers[0].kill()
            time.sleep(35 if kill % 4 == 0 else 7)  # past every client's timeout, or only ZooKeeper's
            kafka.revive(0)
            assert [it.log.stem for it in services.started if it.popen.poll() is not None] == []
        send(len(waiting))

        archive.wait_for_fixes(len(read_csv(fleet.track)))
        assert [(it["vehicle"], it["time"]) for it in csv.DictReader(archive.api.csv("fixes"))] == [
            (it["vehicle"], it["time"]) for it in read_csv(fleet.matched / "fixes.csv")
        ]
        assert archive.api.csv("fixes") == (stages.export() / "fixes.csv").read_text().splitlines()
        services.run("token", "lost", "--revoke")
        gateway.wait_for(
            lambda: gateway.api.get("/osmand", headers=bearer(token)).status_code == 401, "a refusal"
        )
        archive.wait_for(lambda: archive.api.rows("refusals", vehicle="lost"), "its count")
        assert [it.stop() for it in services.started] == [0] * 6

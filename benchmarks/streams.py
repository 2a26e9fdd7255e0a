"""The services on a real broker, at the default partition count and settings."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.fleet import fleet
from benchmarks.matchers import map_file
from benchmarks.measure import print_table
from tests.support.brokers import Kafka, Redis
from tests.support.services import Service, Services
from whichroad.apps.stages import camera_stages
from whichroad.messages.observations import Observations
from whichroad.messages.stage import Step
from whichroad.messages.topics import DESCRIPTORS, ENCODER, FEATURES, FRAMES, SCENES, Topic
from whichroad.models.files import scene_model
from whichroad.runtime.clock import received_now
from whichroad.runtime.kafka.bus import KafkaBus
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.kafka.topics import DEFAULT_PARTITIONS
from whichroad.runtime.monitored import MonitoredWorker

VEHICLES, BACKLOG_FIXES, LIVE_FIXES = 50_000, 24, 4
CPU = "process_cpu_seconds_total"


@contextmanager
def servers() -> Iterator[tuple[Path, str, str]]:
    """A scratch folder, and the addresses of Kafka and Redis."""
    with tempfile.TemporaryDirectory() as name:
        for part in ("kafka", "redis"):
            Path(name, part).mkdir()
        with Kafka(Path(name, "kafka"), optimise=True) as kafka, Redis(Path(name, "redis")) as redis:
            yield Path(name), kafka.bootstrap, redis.url


def load(cluster: Cluster, rows: Observations, topic: Topic) -> None:
    with Publisher(cluster, tick_s=None) as publisher:
        for first in range(0, len(rows), 20_000):
            publisher.publish(received_now(rows[first : first + 20_000]), topic)


def taken(*replicas: Service) -> float:
    return sum(replica.metric("whichroad_records_in_total") for replica in replicas)


def wait_until_taken(count: int, *replicas: Service) -> None:
    while taken(*replicas) < count:
        time.sleep(0.5)


def trivial_stage(bootstrap: str) -> list[list[object]]:
    cluster, rows, counts = Cluster(bootstrap, "trivial."), fleet(VEHICLES, 12), []
    load(cluster, rows, FEATURES)
    with KafkaBus(cluster, ENCODER) as bus:
        worker = MonitoredWorker(lambda batch, _: (counts.append(len(batch)), Step(batch))[1], bus, "trivial")
        start = time.process_time()
        while sum(counts) < len(rows):
            worker.turn()
    ours = len(rows) / (time.process_time() - start)
    script, topics = Path(__file__).with_name("quix_worker.py"), map(cluster.name_of, (FEATURES, FRAMES))
    command = [os.environ["WHICHROAD_BENCH_PEERS"], script, bootstrap, *topics, str(len(rows))]
    theirs = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return [
        ["trivial stage, records per CPU-second", ours],
        ["the same in Quix Streams, exactly once", theirs],
    ]


def large_fleet(services: Services) -> list[list[object]]:
    rows, backlog = fleet(VEHICLES, BACKLOG_FIXES + LIVE_FIXES), VEHICLES * BACKLOG_FIXES
    load(services.cluster, rows[:backlog], DESCRIPTORS)
    pair = classifier, reconciler = [services.start(name) for name in ("classifier", "reconciler")]
    reconciler.wait_ready()
    wait_until_taken(backlog, reconciler)
    costs = [service.metric(CPU) for service in pair]
    table = [
        ["classifier and reconciler, observations per CPU-second, start-up included", backlog / sum(costs)],
        *(
            [f"the {name} alone", backlog / cost]
            for name, cost in zip(("classifier", "reconciler"), costs, strict=True)
        ),
        ["state, bytes a vehicle", reconciler.metric("whichroad_state_bytes") / VEHICLES],
        ["the reconciler's memory, MB", reconciler.metric("process_resident_memory_bytes") / 2**20],
    ]

    def answered_within() -> list[float]:
        return [reconciler.metric("whichroad_latency_seconds_bucket", le=le) for le in ("0.5", "1.0", "+Inf")]

    before, start_s, per_step = answered_within(), time.monotonic(), VEHICLES // 200
    with Publisher(services.cluster) as publisher:
        for step, first in enumerate(range(backlog, len(rows), per_step)):
            time.sleep(max(0, start_s + step / 20 - time.monotonic()))
            publisher.submit(received_now(rows[first : first + per_step]), DESCRIPTORS)
        wait_until_taken(len(rows), reconciler)
    half, whole, total = (after - earlier for after, earlier in zip(answered_within(), before, strict=True))
    live_cost = classifier.metric(CPU) + reconciler.metric(CPU) - sum(costs)
    table += [["live at 5,000 a second: observations per CPU-second", (len(rows) - backlog) / live_cost]]
    table += [["answered within 500 ms (%)", 100 * half / total], ["within 1 s (%)", 100 * whole / total]]

    reconciler.stop()
    start_s = time.monotonic()
    reconciler.start().wait_for(
        lambda: reconciler.metric("whichroad_state_keys") >= VEHICLES, "every vehicle"
    )
    return [*table, ["a new reconciler, from start to every vehicle restored, s", time.monotonic() - start_s]]


def replicas(services: Services, count: int) -> list[object]:
    rows = camera_stages(scene_model("default"))["classifier"](fleet(VEHICLES // 5, BACKLOG_FIXES), {}).output
    running = [services.start("reconciler") for _ in range(count)]
    share = DEFAULT_PARTITIONS / count
    for replica in running:
        replica.wait_for(lambda: replica.metric("whichroad_owned_partitions") == share, "partitions")  # noqa: B023
    start_s = time.monotonic()
    load(services.cluster, rows, SCENES)
    wait_until_taken(len(rows), *running)
    return [
        f"{count} reconcilers, observations a second of wall time",
        len(rows) / (time.monotonic() - start_s),
    ]


def main() -> None:
    os.environ["WHICHROAD_MAP"] = str(map_file("porto"))
    with servers() as (folder, bootstrap, redis_url):
        table = trivial_stage(bootstrap)
        with Services(folder, Cluster(bootstrap, "fleet."), redis_url) as services:
            table += large_fleet(services)
        for count in (1, 2):
            with Services(folder, Cluster(bootstrap, f"replicas{count}."), redis_url) as services:
                table.append(replicas(services, count))
    print_table(f"Kafka, {VEHICLES:,} vehicles", ["", "measured"], table)

"""The services on a real broker, at the default settings."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.fleet import VEHICLES, fleet, staggered
from benchmarks.matchers import map_file
from benchmarks.measure import print_table, releases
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
from whichroad.runtime.process import collect_less_garbage

BACKLOG_FIXES, LIVE_FIXES = 24, 4
# A smaller fleet gets fewer partitions, since the cost depends on how much each one brings in a batch.
FLEET_PARTITIONS = max(round(DEFAULT_PARTITIONS * VEHICLES / 50_000), 1)
CPU = "process_cpu_seconds_total"


@contextmanager
def servers(compacts: bool = False) -> Iterator[tuple[Path, str, str]]:
    """A scratch folder, and the addresses of Kafka and Redis. Compaction would hide what is written."""
    with tempfile.TemporaryDirectory() as name:
        for part in ("kafka", "redis"):
            Path(name, part).mkdir()
        cleaner = {"log.cleaner.enable": str(compacts).lower()}
        with (
            Kafka(Path(name, "kafka"), settings=cleaner, optimise=True) as kafka,
            Redis(Path(name, "redis")) as redis,
        ):
            yield Path(name), kafka.bootstrap, redis.url


def load(cluster: Cluster, rows: Observations, topic: Topic) -> None:
    with Publisher(cluster, tick_s=None) as publisher:
        for first in range(0, len(rows), 20_000):
            publisher.publish(received_now(rows[first : first + 20_000]), topic)


def taken(*replicas: Service) -> float:
    return sum(replica.metric("whichroad_records_in_total") for replica in replicas)


def wait_until_taken(count: int, *replicas: Service) -> None:
    while taken(*replicas) < count:
        if ended := [replica.output() for replica in replicas if replica.popen.poll() is not None]:
            raise RuntimeError(ended[0])
        time.sleep(0.5)


def trivial_stage(cluster: Cluster) -> list[float]:
    rows, counts = fleet(VEHICLES, 12), []
    load(cluster, rows, FEATURES)
    collect_less_garbage()  # as every service does
    with KafkaBus(cluster, ENCODER) as bus:
        worker = MonitoredWorker(lambda batch, _: (counts.append(len(batch)), Step(batch))[1], bus, "trivial")
        start = time.process_time()
        while sum(counts) < len(rows):
            worker.turn()
    ours = len(rows) / (time.process_time() - start)
    script, topics = Path(__file__).with_name("quix_worker.py"), map(cluster.name_of, (FEATURES, FRAMES))
    command = [os.environ["WHICHROAD_BENCH_PEERS"], script, cluster.bootstrap, *topics, str(len(rows))]
    theirs = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return [ours, theirs, ours / theirs]


def bytes_on_broker(services: Services, topic: str) -> int:
    files = services.folder.glob(f"kafka/*/{services.cluster.prefix}{topic}-*/*.log")
    return sum(path.stat().st_size for path in files)


def large_fleet(services: Services, command: list[str]) -> dict[str, float]:
    backlog, live = staggered(VEHICLES, LIVE_FIXES)
    load(services.cluster, backlog, DESCRIPTORS)
    pair = {
        name: services.start(name, command=[*command, "service"]) for name in ("classifier", "reconciler")
    }
    reconciler = pair["reconciler"]
    wait_until_taken(len(backlog), pair["classifier"])
    wait_until_taken(len(backlog), reconciler)

    def readings() -> np.ndarray:
        within = (reconciler.metric("whichroad_latency_seconds_bucket", le=le) for le in ("0.5", "+Inf"))
        written = bytes_on_broker(services, "reconciler-checkpoints")
        batches = reconciler.metric("whichroad_batch_seconds_count")
        return np.array([*(service.metric(CPU) for service in pair.values()), *within, written, batches])

    before, start_s, per_step = readings(), time.monotonic(), VEHICLES // 200
    with Publisher(services.cluster) as publisher:
        for step, first in enumerate(range(0, len(live), per_step)):
            time.sleep(max(0, start_s + step / 20 - time.monotonic()))
            publisher.submit(received_now(live[first : first + per_step]), DESCRIPTORS)
        wait_until_taken(len(backlog) + len(live), reconciler)
    *cpu_s, in_time, answers, written, batches = readings() - before
    found = {
        "a backlog, observations per CPU-second, start-up included": len(backlog) / before[:2].sum(),
        "live, observations per CPU-second": len(live) / sum(cpu_s),
        **{f"the {name} alone": len(live) / its for name, its in zip(pair, cpu_s, strict=True)},
        "observations in a batch of the reconciler": len(live) / batches,
        "answered within 500 ms (%)": 100 * in_time / answers,
        "checkpoint, bytes an observation": written / len(live),
        "state, bytes a vehicle": reconciler.metric("whichroad_state_bytes") / VEHICLES,
        "the reconciler's memory, MB": reconciler.metric("process_resident_memory_bytes") / 2**20,
    }
    reconciler.stop()
    reconciler.start().wait_ready()
    return found | {"a new reconciler, CPU-seconds until every vehicle is restored": reconciler.metric(CPU)}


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
        runs = [trivial_stage(Cluster(bootstrap, f"trivial{run}.")) for run in range(3)]
        print_table("A trivial stage, records per CPU-second", ["whichroad", "Quix Streams", "ratio"], runs)
        found = []
        for number, command in enumerate(releases().values()):
            with Services(
                folder, Cluster(bootstrap, f"fleet{number}.", FLEET_PARTITIONS), redis_url
            ) as services:
                found.append(large_fleet(services, command))
        rows = [[name, *(it[name] for it in found)] for name in found[0]]
        print_table(f"Kafka, {VEHICLES:,} vehicles", ["", *releases()], rows)
        rows = []
        for count in (1, 2):
            with Services(folder, Cluster(bootstrap, f"replicas{count}."), redis_url) as services:
                rows.append(replicas(services, count))
        print_table("Replicas", ["", "measured"], rows)

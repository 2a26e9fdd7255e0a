"""From HTTP through two gateways, Kafka, the stages and two archives to events in PostgreSQL."""

import asyncio
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from benchmarks.fleet import VEHICLES, staggered
from benchmarks.matchers import map_file
from benchmarks.measure import print_table
from benchmarks.serving import as_batch, post_all
from benchmarks.streams import CPU, bytes_on_broker, load, servers, taken, wait_until_taken
from tests.support.postgres import Postgres, postgres_programs
from tests.support.services import Service, Services
from tests.support.site import start_http
from whichroad.messages.observations import Observations
from whichroad.messages.topics import DESCRIPTORS
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.topics import DEFAULT_PARTITIONS

PER_REQUEST = 1, 6  # each vehicle sends six observations in requests of each size
FIXES = 6


@contextmanager
def postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(postgres_programs(), Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


def cpu_of_processes(folder: Path) -> float:
    """Of those that work in the folder or name it in their command, and of their children that have ended."""
    ticks = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if str(folder) in f"{(process / 'cwd').readlink()} {(process / 'cmdline').read_bytes()!r}":
                ticks += sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


class Installation:
    def __init__(self, services: Services, database: Postgres) -> None:
        self._services, self._database, self._sent = services, database, 0
        services.environment["WHICHROAD_DATABASE"] = database.url
        self.running: dict[str, list[Service]] = {
            "classifier": [services.start("classifier")],
            "reconciler": [services.start("reconciler", "--map", map_file("porto"))],
            **{name: [start_http(services, name) for _ in range(2)] for name in ("gateway", "archive")},
        }
        for archive in self.running["archive"]:
            archive.wait_for(
                lambda it=archive: it.metric("whichroad_owned_partitions") == DEFAULT_PARTITIONS / 2,
                "its share",
            )

    def run_in(self, rows: Observations) -> None:
        load(self._services.cluster, rows, DESCRIPTORS)
        self._wait_for(len(rows))

    def post(self, rows: Observations, per_request: int) -> None:
        """Each gateway gets half of the vehicles, and they go as fast as they are taken."""
        rounds = (
            rows[at : at + VEHICLES * per_request] for at in range(0, len(rows), VEHICLES * per_request)
        )
        requests = [as_batch(its[number::VEHICLES]) for its in rounds for number in range(VEHICLES)]

        async def post_to_both() -> None:
            gateways = enumerate(self.running["gateway"])
            await asyncio.gather(*(post_all(it.port, requests[half::2]) for half, it in gateways))

        asyncio.run(post_to_both())
        self._wait_for(len(rows))

    def cpu_s(self) -> dict[str, float]:
        found = {
            f"{name} {number}" if len(replicas) > 1 else name: replica.metric(CPU)
            for name, replicas in self.running.items()
            for number, replica in enumerate(replicas, 1)
        }
        folders = {"Kafka": self._services.folder / "kafka", "PostgreSQL": self._database.folder}
        return found | {name: cpu_of_processes(folder) for name, folder in folders.items()}

    def stored_bytes(self) -> dict[str, float]:
        with psycopg.connect(self._database.url) as connection:
            sizes = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"
            tables = dict(connection.execute(sizes).fetchall())
        return {
            "PostgreSQL, observations": tables.pop("observations"),
            "PostgreSQL, the rest": sum(tables.values()),
            **{
                f"Kafka, {it}": bytes_on_broker(self._services, it)
                for it in ("descriptors", "scenes", "routes", "events")
            },
        }

    def _wait_for(self, rows: int) -> None:
        """A read of the events derives those that are outdated."""
        self._sent += rows
        archives = self.running["archive"]
        wait_until_taken(self._sent, *archives)
        archives[0].api.get("/api/events", params={"limit": 1}).raise_for_status()


def main() -> None:
    run_in, live = staggered(VEHICLES, FIXES * len(PER_REQUEST))
    with (
        servers() as (folder, bootstrap, redis_url),
        postgres() as database,
        Services(folder, Cluster(bootstrap, "whole."), redis_url) as services,
    ):
        installation, count, costs = Installation(services, database), VEHICLES * FIXES, []
        installation.run_in(run_in)
        before_bytes = installation.stored_bytes()
        for part, per_request in enumerate(PER_REQUEST):
            before_s, started_s = installation.cpu_s(), time.monotonic()
            installation.post(live[part * count : (part + 1) * count], per_request)
            costs.append(
                {name: 1e6 * (it - before_s[name]) / count for name, it in installation.cpu_s().items()}
            )
            costs[-1]["observations a second of wall time"] = count / (time.monotonic() - started_s)
        header = ["", *(f"{it} in a request" for it in PER_REQUEST)]
        rows = [[name, *(it[name] for it in costs)] for name in costs[0]]
        print_table(f"{VEHICLES:,} vehicles; CPU µs for each observation of the fleet", header, rows)
        sizes = [
            [name, (it - before_bytes[name]) / len(live)] for name, it in installation.stored_bytes().items()
        ]
        print_table("Stored", ["", "bytes for each observation"], sizes)
        shares = [taken(it) / (len(run_in) + len(live)) for it in installation.running["archive"]]
        print("\nThe archives took {:.0%} and {:.0%} of the observations".format(*shares))

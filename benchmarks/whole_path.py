"""From HTTP through two gateways, Kafka, the stages and two archives to events in PostgreSQL."""

import asyncio
import math
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psycopg

from benchmarks.fleet import STEP_MS, VEHICLES, staggered
from benchmarks.matchers import map_file
from benchmarks.measure import print_table
from benchmarks.serving import as_batch, post_all
from benchmarks.streams import CPU, bytes_on_broker, load, servers, taken, wait_until_taken
from tests.support.postgres import Postgres, postgres_programs
from tests.support.services import Service, Services
from tests.support.site import start_http
from whichroad.messages.observations import Observations
from whichroad.messages.times import HOUR_MS
from whichroad.messages.topics import DESCRIPTORS
from whichroad.runtime.clock import now_ms
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.topics import DEFAULT_PARTITIONS
from whichroad.simulation.drives import START_MS

FIXES = {1: 3, 6: 6}  # by the observations in a request: how many each vehicle sends in that way
FLEETS, LOAD = (10_000, 50_000, 1_000_000), 0.5  # to size, and how busy their cores may be
# Their rows are replaced, so they grow with the fleet and not with its driving.
_STEADY_TABLES = "stored_vehicles", "outdated", "outbox"

Costs = dict[str, list[float]]  # by service, the CPU seconds of each replica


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


def at_the_fleets_pace(requests: list[bytes], per_s: float) -> Iterator[bytes]:
    """Any faster, the services would get a backlog's large batches, which cost less than live ones."""
    start_s = time.monotonic()
    for number, request in enumerate(requests):
        if (early_s := start_s + number / per_s - time.monotonic()) > 0:
            time.sleep(early_s)
        yield request


class Installation:
    def __init__(self, services: Services, database: Postgres) -> None:
        self._services, self._database, self._sent = services, database, 0
        services.environment["WHICHROAD_DATABASE"] = database.url
        # Where this machine cannot send at the fleet's pace, or between the parts of the run, vehicles would
        # count as quiet. Each would then publish its pending route after every fix, as no driving fleet does.
        services.environment["WHICHROAD_QUIET"] = "3600"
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

    def post(self, rows: Observations, per_request: int) -> tuple[Costs, float]:
        """Returns what an observation cost, and how many went in a second. Each gateway gets half."""
        rounds = (
            rows[at : at + VEHICLES * per_request] for at in range(0, len(rows), VEHICLES * per_request)
        )
        requests = [as_batch(its[number::VEHICLES]) for its in rounds for number in range(VEHICLES)]
        per_s = observations_per_s(VEHICLES) / per_request / 2

        async def post_to_both() -> None:
            await asyncio.gather(
                *(
                    post_all(gateway.port, at_the_fleets_pace(requests[half::2], per_s))
                    for half, gateway in enumerate(self.running["gateway"])
                )
            )

        before_s, started_s = self._cpu_s(), time.monotonic()
        asyncio.run(post_to_both())
        wait_until_taken(self._sent + len(rows), *self.running["archive"])
        rate = len(rows) / (time.monotonic() - started_s)
        self._wait_for(len(rows))
        return {
            name: list(np.subtract(its, before_s[name]) / len(rows)) for name, its in self._cpu_s().items()
        }, rate

    def stored_bytes(self) -> dict[str, float]:
        with psycopg.connect(self._database.url) as connection:
            sizes = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"
            tables = dict(connection.execute(sizes).fetchall())
        return {
            "PostgreSQL, observations": tables.pop("observations"),
            "PostgreSQL, the rest": sum(size for name, size in tables.items() if name not in _STEADY_TABLES),
            **{
                f"Kafka, {it}": bytes_on_broker(self._services, it)
                for it in ("descriptors", "scenes", "routes", "events")
            },
        }

    def check(self) -> None:
        with psycopg.connect(self._database.url) as connection:
            counts = "SELECT (SELECT count(*) FROM observations), (SELECT count(*) FROM stored_events)"
            [(stored, events)] = connection.execute(counts)
        assert stored == self._sent, f"{stored:,} observations of {self._sent:,} are stored"
        assert events, "no event was found"

    def _cpu_s(self) -> Costs:
        found = {name: [it.metric(CPU) for it in replicas] for name, replicas in self.running.items()}
        folders = {"Kafka": self._services.folder / "kafka", "PostgreSQL": self._database.folder}
        return found | {name: [cpu_of_processes(folder)] for name, folder in folders.items()}

    def _wait_for(self, rows: int) -> None:
        """A read of the events derives those that are outdated."""
        self._sent += rows
        archives = self.running["archive"]
        wait_until_taken(self._sent, *archives)
        archives[0].api.get("/api/events", params={"limit": 1}).raise_for_status()


def observations_per_s(vehicles: int) -> float:
    return vehicles * 1000 / STEP_MS


def sizing(
    costs: dict[int, Costs], stored: dict[str, float], state_bytes: float, vehicles: int
) -> dict[str, float]:
    """A column of the table in docs/operations.md. Behind the gateways, the dearer kind of request counts."""
    rate = observations_per_s(vehicles)

    def cores(name: str, *per_request: int) -> float:
        return rate * max(sum(costs[it][name]) for it in per_request or costs) / LOAD

    def gb_an_hour(place: str) -> float:
        return rate * 3600 * sum(size for name, size in stored.items() if name.startswith(place)) / 1e9

    workers = "classifier", "reconciler", "archive"
    return {
        "observations a second": rate,
        "gateway cores, with a request for each observation": cores("gateway", 1),
        "or with one a minute": cores("gateway", 6),
        **{f"{name} cores": cores(name) for name in (*workers, "Kafka", "PostgreSQL")},
        "the reconcilers' state, MB": vehicles * state_bytes / 1e6,
        # A replica uses one core, and needs a partition of its own.
        "partitions, at least": max(DEFAULT_PARTITIONS, *(math.ceil(cores(name)) for name in workers)),
        "GB for each hour of driving: Kafka, before replication": gb_an_hour("Kafka"),
        "and PostgreSQL": gb_an_hour("PostgreSQL"),
    }


def main() -> None:
    moved_ms = now_ms() // HOUR_MS * HOUR_MS - START_MS  # the archive looks more closely at what is a day old
    run_in, live = (
        rows.with_columns(time_ms=rows.time_ms + moved_ms)
        for rows in staggered(VEHICLES, sum(FIXES.values()))
    )
    with (
        servers() as (folder, bootstrap, redis_url),
        postgres() as database,
        Services(folder, Cluster(bootstrap, "whole."), redis_url) as services,
    ):
        installation, costs, rates, sent = Installation(services, database), {}, [], 0
        installation.run_in(run_in)
        before = installation.stored_bytes()
        for per_request, fixes in FIXES.items():
            costs[per_request], rate = installation.post(live[sent : sent + VEHICLES * fixes], per_request)
            rates, sent = [*rates, rate], sent + VEHICLES * fixes
        installation.check()
        stored = {name: (it - before[name]) / sent for name, it in installation.stored_bytes().items()}
        state_bytes = installation.running["reconciler"][0].metric("whichroad_state_bytes") / VEHICLES
        shares = [taken(it) / (len(run_in) + sent) for it in installation.running["archive"]]
    rows = [
        [name, *(" + ".join(f"{1e6 * replica:.0f}" for replica in it[name]) for it in costs.values())]
        for name in costs[1]
    ]
    print_table(
        f"{VEHICLES:,} vehicles, which send {observations_per_s(VEHICLES):,.0f} observations a second",
        ["CPU µs for each observation", *(f"{it} in a request" for it in costs)],
        [*rows, ["observations a second of wall time", *rates]],
    )
    print("\nThe archives took {:.0%} and {:.0%} of the observations".format(*shares))
    print_table("Stored", ["bytes for each observation", ""], stored.items())
    columns = [sizing(costs, stored, state_bytes, vehicles) for vehicles in FLEETS]
    print_table(
        "Sizing, for docs/operations.md",
        ["vehicles", *(f"{it:,}" for it in FLEETS)],
        [[name, *(it[name] for it in columns)] for name in columns[0]],
    )

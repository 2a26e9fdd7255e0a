"""The archive: reading a fleet's month of ten million stretches, and what deriving its answers costs.

WHICHROAD_BENCH_RELEASE_1 names the `whichroad` command of release 0.1.0, to compare with.
"""

import os
import sqlite3
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import simulated
from benchmarks.fleet import STEP_MS, fleet
from benchmarks.matchers import map_file, match
from benchmarks.measure import cpu_seconds, print_table
from benchmarks.streams import CPU, servers
from tests.support.services import Services
from tests.support.site import Site, start_http
from whichroad.api import Matcher
from whichroad.apps.match import refined
from whichroad.apps.stages import camera_stages
from whichroad.archive import schema
from whichroad.archive.selection import Selection
from whichroad.archive.store import Archive
from whichroad.messages.routes import Routes
from whichroad.messages.times import DAY_MS
from whichroad.messages.topics import SCENES
from whichroad.models.files import scene_model
from whichroad.runtime.clock import now_ms, received_now
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.simulation.drives import START_MS

STORED_STRETCHES, DAYS = 10_000_000, 30
LIVE_VEHICLES, LIVE_S, WARM_UP_S, SENDS_PER_S = 5000, 420, 150, 5
ARCHIVE = "data/archive.sqlite"


def fill_archive(path: Path) -> tuple[int, float]:
    """One vehicle makes the same drives each day for a month, and its rows are copied under other names.

    Returns the stretches of a day, and the CPU seconds that deriving took for each million of them.
    """
    truth = simulated.Drives("porto", 7, 15, 10).truth.filter(pl.col("scenario") == "trip")
    seconds = START_MS // 1000 + pl.int_range(pl.len()) * 10 + 3000 * pl.col("vehicle").rle_id()
    day = match(Matcher(map_file("porto")), truth.with_columns(time=seconds)).routes
    stretches = len(day.stretches)
    with closing(Archive(path)) as archive:
        archive.write(Routes.concat([_moved(day, "vehicle-0", k) for k in range(DAYS)]))
        derived_s = cpu_seconds(lambda: archive.answers.catch_up(Selection()), repeats=1)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        for table in (table for table in schema.metadata.tables.values() if "vehicle" in table.c):
            columns = ", ".join("?" if name == "vehicle" else name for name in table.c.keys())  # noqa: SIM118
            database.executemany(
                f"INSERT INTO {table.name} SELECT {columns} FROM {table.name} WHERE vehicle = ?",
                [
                    (b"vehicle-%d" % k, b"vehicle-0")
                    for k in range(1, -(-STORED_STRETCHES // stretches // DAYS))
                ],
            )
    return stretches, derived_s * 1e6 / (stretches * DAYS)


def _moved(day: Routes, vehicle: str, days: int) -> Routes:
    def later(table, *names):
        return table.with_columns(**{name: getattr(table, name) + days * DAY_MS for name in names})

    spans = later(day.spans, "trip", "start_ms", "end_ms", "revision")
    return replace(
        Routes(points=day.points),
        spans=spans.with_columns(
            vehicle=np.full(len(spans), vehicle, object), received_ms=np.full(len(spans), now_ms())
        ),
        fixes=later(day.fixes, "time_ms"),
        stretches=later(day.stretches, "start_ms", "end_ms"),
    )


def copy_mileage(source: Path, release_1: Path) -> None:
    """The three tables that release 0.1.0 reads mileage from, into its own empty archive."""
    with closing(sqlite3.connect(release_1)) as database, database:
        database.execute("ATTACH ? AS source", [str(source)])
        for table in ("vehicles", "trips", "mileage"):
            columns = ", ".join(row[1] for row in database.execute(f"PRAGMA main.table_info({table})"))
            database.execute(f"INSERT INTO main.{table} SELECT {columns} FROM source.stored_{table}")


def asked(site: Site, paths: list[str]) -> list[float]:
    """The rows of the last answer, the server's mean CPU time and the median wall time, in ms."""
    site.api.get(paths[0]).raise_for_status()
    before_s, walls_s = site.metric(CPU), []
    for path in paths:
        start_s = time.perf_counter()
        answer = site.api.get(path).raise_for_status()
        walls_s.append(time.perf_counter() - start_s)
    cpu_s = (site.metric(CPU) - before_s) / len(paths)
    return [answer.content.count(b"\n") - 1, 1000 * cpu_s, 1000 * float(np.median(walls_s))]


def reading(road_map: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, old = Path(name), Path(name, "old")
        stretches, derived_s = fill_archive(folder / ARCHIVE)
        days = [f"vehicle=vehicle-{7 * k}&from=2026-03-05&to=2026-03-05" for k in range(21)]
        mileage = ["/api/mileage?format=csv"] * 5
        requests = {
            f"a vehicle's day of {stretches:,} pieces, GeoJSON": [
                f"/api/stretches?format=geojson&{it}" for it in days
            ],
            **{
                f"its {table}, CSV": [f"/api/{table}?format=csv&{it}" for it in days]
                for table in ("fixes", "trips", "events")
            },
            "the fleet's month of events, CSV": ["/api/events?format=csv"] * 5,
            "its mileage, by the days of Tokyo": [f"{it}&timezone=Asia/Tokyo" for it in mileage],
            "its mileage, by the days of UTC": mileage,
        }
        with Site(folder, road_map) as site:
            rows = [[what, *asked(site, paths)] for what, paths in requests.items()]
        if command := os.environ.get("WHICHROAD_BENCH_RELEASE_1"):
            old.mkdir()
            with Site(old, road_map, command=command.split()) as site:
                copy_mileage(folder / ARCHIVE, old / ARCHIVE)
                rows.append(["the same in release 0.1.0", *asked(site, mileage[:3])])
        size_mb = (folder / ARCHIVE).stat().st_size / 2**20
    title = f"SQLite with {STORED_STRETCHES:,} stretches in {size_mb:,.0f} MB"
    print_table(title, ["", "rows", "CPU, ms", "median, ms"], rows)
    print(f"\nDeriving the answers of a million stretches anew: {derived_s:.0f} CPU-s")


def live(services: Services, vehicles: int) -> list[object]:
    """In real time: each service's share of a core, and how long a vehicle's answers stay outdated."""
    rows = refined(fleet(vehicles, LIVE_S * 1000 // STEP_MS), camera_stages(scene_model("default"))).output
    pair = [services.start("reconciler").wait_ready(), start_http(services, "archive")]
    since_s, delays_s, start_s = {}, [], time.monotonic()
    with (
        Publisher(services.cluster) as publisher,
        closing(sqlite3.connect(pair[1].data / "archive.sqlite")) as database,
    ):
        for step, sent in enumerate(np.array_split(np.arange(len(rows)), LIVE_S * SENDS_PER_S)):
            time.sleep(max(0, start_s + step / SENDS_PER_S - time.monotonic()))
            if step == WARM_UP_S * SENDS_PER_S:
                before_s, delays_s = [service.metric(CPU) for service in pair], []
            publisher.submit(received_now(rows[sent]), SCENES)
            now_s, waiting = time.monotonic(), set(database.execute("SELECT vehicle FROM revising"))
            delays_s += [now_s - first_s for vehicle, first_s in since_s.items() if vehicle not in waiting]
            since_s = {vehicle: since_s.get(vehicle, now_s) for vehicle in waiting}
    cpu_s = np.subtract([service.metric(CPU) for service in pair], before_s)
    return [vehicles, *(100 * cpu_s / (LIVE_S - WARM_UP_S)), *np.percentile(delays_s, [50, 100])]


def live_fleet(road_map: Path) -> None:
    with (
        servers() as (folder, bootstrap, redis_url),
        Services(folder, Cluster(bootstrap, "live."), redis_url) as services,
    ):
        services.environment["WHICHROAD_MAP"] = str(road_map)
        row = live(services, LIVE_VEHICLES)
    header = ["vehicles", "reconciler, % of a core", "archive", "median delay of answers, s", "longest"]
    print_table("Live on Kafka, with SQLite", header, [row])


def main() -> None:
    reading(map_file("porto"))
    live_fleet(map_file("porto"))

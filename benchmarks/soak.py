"""Every service for twenty minutes, while vehicles start and end trips, and some of their data comes late.

It fails unless the archive ends with every observation, and with the routes that `match` gives the late ones.
"""

import os
import sqlite3
import time
from collections import Counter, defaultdict
from contextlib import closing
from itertools import count
from pathlib import Path
from threading import Event

import numpy as np

from benchmarks import fleet
from benchmarks.measure import print_table
from benchmarks.streams import bytes_on_broker, servers, taken
from tests.support.ascii_map import ended
from tests.support.processes import wait_until
from tests.support.services import Service, Services
from tests.support.site import Server, start_http
from tests.support.weeks import assert_same_tables, matched, tables_of
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.times import DAY_MS
from whichroad.messages.topics import STAGES
from whichroad.runtime.clock import now_ms, received_now
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.simulation.drives import START_MS, Conditions, drive, vehicle_name
from whichroad.simulation.live import LiveFleet

MINUTES, VEHICLES = float(os.environ.get("WHICHROAD_BENCH_MINUTES", 20)), min(fleet.VEHICLES, 2000)
INTERVAL_S, READINGS = 2, 5
BACKLOG_VEHICLES, BACKLOG_EVERY_S = 20, 5
# So many of the live vehicles hold back one minute in three, and send it after the next.
PATCHY_VEHICLES, MINUTE_MS = 20, 60_000
CATCH_UP_S = 900


class Traffic:
    """Sends the live fleet's rows, with late ones among them, and remembers what was acknowledged."""

    def __init__(self, publisher: Publisher) -> None:
        self.counts: Counter[str] = Counter()
        self.fix_counts: Counter[str] = Counter()
        self.late_tracks: dict[str, list[Observations]] = defaultdict(list)
        self._publisher, self._held = publisher, Observations.of()
        self._patchy = [vehicle_name(number) for number in range(PATCHY_VEHICLES)]
        self._start_ms, self._backlogs, self._backlog_due_s = now_ms(), count(), 0.0

    def send(self, live: Observations) -> None:
        is_held = np.isin(live.vehicle, self._patchy) & (self._minute(live.time_ms) % 3 == 0)
        held = Observations.concat([self._held, live[is_held]])
        is_due = self._minute(held.time_ms) + 2 <= self._minute(now_ms())
        self._publish(Observations.concat([live[~is_held], held[is_due]]))
        self._held = held[~is_due]
        if time.monotonic() >= self._backlog_due_s:
            self._backlog_due_s = time.monotonic() + BACKLOG_EVERY_S
            self._publish(_backlog(next(self._backlogs)))

    def finish(self) -> None:
        """Sends what is still held, and ends every trip."""
        ends = Observations.of(len(self.counts), vehicle=list(self.counts), kind=Kind.END, time_ms=now_ms())
        self._publish(Observations.concat([self._held, ends]))

    def _minute(self, time_ms):
        return (time_ms - self._start_ms) // MINUTE_MS

    def _publish(self, rows: Observations) -> None:
        self._publisher.publish(received_now(rows))
        self.counts.update(rows.vehicle)
        self.fix_counts.update(rows.vehicle[rows.kind == Kind.SAMPLE])
        for vehicle in set(rows.vehicle):
            if vehicle in self._patchy or vehicle.startswith("backlog"):
                self.late_tracks[vehicle].append(rows[rows.vehicle == vehicle])


def _backlog(number: int) -> Observations:
    """A drive with its second half first, and a day older than its vehicle's last."""
    day, vehicle = divmod(number, BACKLOG_VEHICLES)
    rows, _ = drive(f"backlog-{vehicle}", START_MS - day * DAY_MS, np.random.default_rng(number))
    return Observations.concat([rows[len(rows) // 2 :], rows[: len(rows) // 2]])


def readings(services: Services, running: dict[str, Service]) -> dict[str, float]:
    reconciler, archive = running["reconciler"], running["archive"]
    return {
        "observations": taken(archive),
        "matched again": archive.metric("whichroad_replayed_observations_total"),
        "vehicles to repair": archive.metric("whichroad_vehicles_to_repair"),
        "lag, offsets": sum(service.metric("whichroad_lag_offsets") for service in running.values()),
        "the reconciler's vehicles": reconciler.metric("whichroad_state_keys"),
        "its state, MB": reconciler.metric("whichroad_state_bytes") / 2**20,
        "its checkpoints on Kafka, MB": bytes_on_broker(services, "reconciler-checkpoints") / 2**20,
        **{
            f"{name}, MB": service.metric("process_resident_memory_bytes") / 2**20
            for name, service in running.items()
        },
    }


def check(traffic: Traffic, archive: Server, map_file: Path) -> None:
    with closing(sqlite3.connect(archive.data / "archive.sqlite")) as database:

        def by_vehicle(table: str, total: str = "count(*)") -> Counter[str]:
            query = f"SELECT CAST(vehicle AS TEXT), {total} FROM {table} GROUP BY vehicle"
            return Counter(dict(database.execute(query)))

        wait_until(lambda: taken(archive) >= traffic.counts.total(), "the archive to catch up", CATCH_UP_S)
        wait_until(lambda: by_vehicle("observations") == traffic.counts, "every observation", CATCH_UP_S)
        wait_until(lambda: not (by_vehicle("marks") or by_vehicle("repairs")), "the repairs", CATCH_UP_S)
        routed = by_vehicle("stored_trips", "sum(fix_count)")
        assert routed == traffic.fix_counts, (traffic.fix_counts - routed, routed - traffic.fix_counts)
    for vehicle, parts in traffic.late_tracks.items():
        track = ended(Observations.concat(parts).in_time_order())
        expected = matched(map_file, [track], archive.data / vehicle)
        assert_same_tables(tables_of(archive.api, vehicle=vehicle), expected)


def main() -> None:
    with (
        servers(compacts=True) as (folder, bootstrap, redis_url),
        Services(folder, Cluster(bootstrap, "soak."), redis_url) as services,
    ):
        services.run("simulate", "--out", folder)
        services.environment["WHICHROAD_MAP"] = str(folder / "map.osm")
        running = {stage.name: services.start(stage.name) for stage in STAGES}
        running |= {name: start_http(services, name) for name in ("archive", "gateway")}
        for service in running.values():
            service.wait_ready()
        live, found = LiveFleet(VEHICLES, now_ms(), conditions=Conditions(INTERVAL_S)), []
        with Publisher(services.cluster) as publisher:
            traffic = Traffic(publisher)
            for _ in range(READINGS):
                live.feed(traffic.send, Event(), 60 * MINUTES / READINGS)
                found.append(readings(services, running))
            traffic.finish()
        print_table(
            f"{VEHICLES:,} vehicles on the road",
            ["minute", *(f"{MINUTES * (k + 1) / READINGS:g}" for k in range(READINGS))],
            [[name, *(it[name] for it in found)] for name in found[0]],
        )
        check(traffic, running["archive"], folder / "map.osm")
        print(
            f"\nAll {traffic.counts.total():,} acknowledged observations are stored, and every fix is in a "
            f"route. The {len(traffic.late_tracks)} vehicles with late data have the tables of `match`."
        )

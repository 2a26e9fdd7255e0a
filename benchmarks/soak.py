"""Every service for twenty minutes, while vehicles start and end trips, and others send backlogs."""

import os
import time
from collections.abc import Iterator
from itertools import count

import numpy as np

from benchmarks import fleet
from benchmarks.measure import WHICHROAD, print_table
from benchmarks.streams import bytes_on_broker, servers, taken
from tests.support.processes import free_port
from tests.support.services import Services
from whichroad.messages.observations import Observations
from whichroad.messages.times import DAY_MS
from whichroad.messages.topics import SERVICES
from whichroad.runtime.clock import received_now
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.simulation.drives import START_MS, drive

MINUTES, VEHICLES = float(os.environ.get("WHICHROAD_BENCH_MINUTES", 20)), min(fleet.VEHICLES, 2000)
READINGS, LATE_VEHICLES, LATE_EVERY_S = 5, 20, 5


def send_late_drives(cluster: Cluster, seconds: float, numbers: Iterator[int]) -> None:
    """Each with its second half first, and a day older than its vehicle's last."""
    end_s = time.monotonic() + seconds
    with Publisher(cluster, tick_s=None) as publisher:
        while time.monotonic() < end_s:
            day, vehicle = divmod(number := next(numbers), LATE_VEHICLES)
            rows, _ = drive(f"late-{vehicle}", START_MS - day * DAY_MS, np.random.default_rng(number))
            half = len(rows) // 2
            publisher.publish(received_now(Observations.concat([rows[half:], rows[:half]])))
            time.sleep(LATE_EVERY_S)


def main() -> None:
    with (
        servers(compacts=True) as (folder, bootstrap, redis_url),
        Services(folder, Cluster(bootstrap, "soak."), redis_url) as services,
    ):
        services.run("simulate", "--out", folder)
        services.environment |= {
            "WHICHROAD_MAP": str(folder / "map.osm"),
            "WHICHROAD_DATA": str(folder / "data"),
        }
        names = [*(service.name for service in SERVICES), "gateway"]
        running = {name: services.start(name, WHICHROAD_PORT=str(free_port())).wait_ready() for name in names}
        services.start("simulate", "--live", "--vehicles", VEHICLES, "--interval", 2, command=WHICHROAD)
        reconciler, archive, rows, drives = running["reconciler"], running["archive"], [], count()
        for reading in range(1, READINGS + 1):
            send_late_drives(services.cluster, 60 * MINUTES / READINGS, drives)
            stored = bytes_on_broker(services, "reconciler-checkpoints")
            repairs = [
                archive.metric(f"whichroad_{it}")
                for it in ("replayed_observations_total", "vehicles_to_repair")
            ]
            state = [
                reconciler.metric("whichroad_state_keys"),
                reconciler.metric("whichroad_state_bytes") / 2**20,
            ]
            lag = sum(service.metric("whichroad_lag_offsets") for service in running.values())
            memory = [
                round(service.metric("process_resident_memory_bytes") / 2**20) for service in running.values()
            ]
            rows.append(
                [
                    MINUTES * reading / READINGS,
                    taken(archive),
                    *repairs,
                    *state,
                    stored / 2**20,
                    round(lag),
                    *memory,
                ]
            )
    header = [
        "minute",
        "observations",
        "replayed",
        "to repair",
        "vehicles",
        "state, MB",
        "checkpoints, MB",
        "lag",
    ]
    print_table(f"{VEHICLES:,} vehicles on the road; each service's memory in MB", header + names, rows)

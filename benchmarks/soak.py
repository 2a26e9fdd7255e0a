"""Every service for twenty minutes, while vehicles start and end trips."""

import time

from benchmarks.measure import WHICHROAD, print_table
from benchmarks.streams import servers, taken
from tests.support.processes import free_port
from tests.support.services import Services
from whichroad.messages.topics import SERVICES
from whichroad.runtime.kafka.cluster import Cluster

MINUTES, EVERY_MINUTES, VEHICLES = 20, 2, 2000


def main() -> None:
    with (
        servers() as (folder, bootstrap, redis_url),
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
        reconciler, rows = running["reconciler"], []
        for minute in range(EVERY_MINUTES, MINUTES + 1, EVERY_MINUTES):
            time.sleep(60 * EVERY_MINUTES)
            stored = sum(
                path.stat().st_size for path in folder.glob("kafka/**/soak.reconciler-checkpoints-*/*.log")
            )
            state = [
                reconciler.metric("whichroad_state_keys"),
                reconciler.metric("whichroad_state_bytes") / 2**20,
            ]
            lag = sum(service.metric("whichroad_lag_offsets") for service in running.values())
            memory = [
                round(service.metric("process_resident_memory_bytes") / 2**20) for service in running.values()
            ]
            rows.append([minute, taken(running["archive"]), *state, stored / 2**20, round(lag), *memory])
    header = ["minute", "observations", "vehicles", "state, MB", "checkpoints, MB", "lag"]
    print_table(f"{VEHICLES:,} vehicles on the road; each service's memory in MB", header + names, rows)

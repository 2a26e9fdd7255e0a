"""`serve` end to end."""

import asyncio
import tempfile
import time
from collections.abc import Iterable
from itertools import product
from pathlib import Path

from benchmarks.fleet import fleet
from benchmarks.matchers import map_file
from benchmarks.measure import print_table, releases
from libdescriptor import framing
from tests.support.site import TOKEN, Site
from whichroad.messages.observations import Observations

CONNECTIONS, BATCH_ROWS = 50, 60


def request(path: str, body: bytes = b"") -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


def batches(vehicles: int) -> list[bytes]:
    rows = fleet(vehicles, BATCH_ROWS)
    return [as_batch(rows[number::vehicles]) for number in range(vehicles)]


def as_batch(rows: Observations) -> bytes:
    fixes, views = (rows.time_ms, rows.lat, rows.lon), {"codebook": rows.codebook[0], "codes": rows.payload}
    return request("/v1/batches", framing.pack(framing.Batch(rows.vehicle[0], 1, *fixes, **views)))


def phones(vehicles: int, fixes: int) -> list[bytes]:
    rows = fleet(vehicles, fixes)
    columns = zip(rows.vehicle, rows.time_ms, rows.lat, rows.lon, strict=True)
    return [request("/osmand?id={}&timestamp={}&lat={}&lon={}".format(*row)) for row in columns]


async def post_all(port: int, requests: Iterable[bytes]) -> None:
    """By hand, since an HTTP client would take more CPU than the server."""
    waiting = iter(requests)

    async def connection() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for each in waiting:
            writer.write(each)
            assert (await reader.readuntil(b"}}" if b"/osmand" in each[:20] else b":1}")).startswith(
                b"HTTP/1.1 200"
            )
        writer.close()

    await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))


def throughput(site: Site, requests: list[bytes], observations: int) -> list[float]:
    before = site.metric("process_cpu_seconds_total")
    asyncio.run(post_all(site.port, requests))
    while site.metric("whichroad_records_in_total", service="archive") < observations:
        time.sleep(0.5)
    rate = observations / (site.metric("process_cpu_seconds_total") - before)
    return [rate, site.metric("process_resident_memory_bytes") / 2**20]


def main() -> None:
    road_map, rows = map_file("porto"), []
    for vehicles in (500, 5000):
        loads = {
            "batches of 60": (batches(vehicles // 2), vehicles * 30),
            "phones": (phones(vehicles, 8), vehicles * 8),
        }
        for (name, (requests, count)), (release, command) in product(loads.items(), releases().items()):
            with (
                tempfile.TemporaryDirectory() as folder,
                Site(Path(folder), road_map, command=command) as site,
            ):
                rows.append([f"{name}, {release}", count, *throughput(site, requests, count)])
    print_table(
        "`serve`, from HTTP to the archive", ["", "observations", "per CPU-second", "memory, MB"], rows
    )

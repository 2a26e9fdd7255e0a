"""How long one vehicle's costliest requests make another wait, in `serve` and on Kafka, in Porto."""

import io
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.matchers import map_file
from benchmarks.measure import print_table
from benchmarks.streams import servers
from libdescriptor import framing
from tests.support.fleet import PHOTOS
from tests.support.services import Services
from tests.support.site import Operator, Site, bearer, epoch_s, start_http
from whichroad.ingest.gateway.phones import MAX_LOCATIONS
from whichroad.roads import open_map
from whichroad.roads.geodesy import UNITS_PER_DEGREE
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.simulation.drives import START_MS

TARGET_CPU_S = 1.0
CENTRE = 41.1579, -8.6291
ALONG_THE_AVENUE = "-8.6350,41.1590;-8.6400,41.1599;-8.6450,41.1608"  # Avenida da Boavista


def jumping(fixes: int, gap_s: int = 1200, reach_km: float = 99) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From one road to any other within reach of the centre, so that every search is as wide as can be."""
    points = open_map(map_file("porto")).graph.points
    lat, lon = points["lat"] / UNITS_PER_DEGREE, points["lon"] / UNITS_PER_DEGREE
    near = np.flatnonzero(111 * np.hypot(lat - CENTRE[0], 0.75 * (lon - CENTRE[1])) < reach_km)
    chosen = np.random.default_rng(1).choice(near, fixes)
    return START_MS - 1000 * gap_s * np.arange(fixes, 0, -1), lat[chosen], lon[chosen]


def upload(site: Site, sender: Operator, *batches: tuple[np.ndarray, ...]) -> None:
    """Returns when all are matched."""
    for columns in batches:
        while (answer := sender.upload(framing.Batch("costly", 1, *columns))).status_code == 429:
            time.sleep(int(answer.headers["Retry-After"]))
        answer.raise_for_status()
    taken, done = (
        partial(site.metric, f"whichroad_records_{it}_total", service="reconciler") for it in ("in", "out")
    )
    while not sum(len(columns[0]) for columns in batches) <= taken() <= done():
        time.sleep(0.5)


def late(site: Site, sender: Operator) -> None:
    """Behind a fix of the present, so that they are matched by a repair."""
    now = START_MS + 1000 * np.arange(300), *(np.full(300, it) for it in CENTRE)
    upload(site, sender, now)
    sender.upload(framing.Batch("costly", 1, *jumping(500))).raise_for_status()
    while not site.api.get("/api/repairs").json()["vehicles"]:
        time.sleep(0.2)
    while site.api.get("/api/repairs").json()["vehicles"]:
        time.sleep(1)


def history(site: Site, sender: Operator) -> None:
    seconds = np.arange(100_000)
    north = 0.005 * np.sin(seconds / 50)
    columns = START_MS + 1000 * seconds, CENTRE[0] + north, CENTRE[1] + 0.005 * np.cos(seconds / 50)
    upload(site, sender, *zip(*(np.split(it, 10) for it in columns), strict=True))


def osrm(site: Site, sender: Operator) -> None:
    time_ms, lat, lon = jumping(500)
    trace = {"coordinates": np.column_stack([lon, lat]).tolist(), "timestamps": (time_ms // 1000).tolist()}
    headers = bearer(sender.token_of("app", "match"))
    sender.post("/match/v1/driving?gaps=ignore", json=trace, headers=headers).raise_for_status()


def images(site: Site, sender: Operator) -> None:
    noise = np.random.default_rng(1).integers(0, 256, (4000, 6000, 3), np.uint8)
    Image.fromarray(noise).save(file := io.BytesIO(), "JPEG", quality=50)
    post = partial(sender.post, "/v1/frames", content=file.getvalue())
    with ThreadPoolExecutor(4) as threads:
        for answer in threads.map(
            lambda k: post(params={"vehicle": "costly", "time": START_MS + k}), range(12)
        ):
            answer.raise_for_status()


def hollow(site: Site, sender: Operator) -> None:
    """The bodies that take longest to read."""
    sender.post("/osmand", json={"device_id": "costly", "locations": [0] * MAX_LOCATIONS})
    sender.post("/match/v1/driving", json={"coordinates": f"polyline({'?' * 1_000_000})"})
    sender.post("/match/v1/driving", json={"coordinates": f"polyline({'~' * 1_000_000}??)"})


class OnKafka:
    """As a Site: the gateway's port, the archive's API, and metrics summed over the services."""

    def __init__(self, services: Services) -> None:
        stages = [services.start("classifier"), services.start("reconciler", "--map", map_file("porto"))]
        gateway, archive = (start_http(services, name) for name in ("gateway", "archive"))
        self.port, self.api = gateway.port, archive.api
        self._running = [gateway, archive, *(stage.wait_ready() for stage in stages)]

    def metric(self, name: str, **labels: str) -> float:
        return sum(service.metric(name, **labels) for service in self._running)


class Bystander:
    def __init__(self, site: Site, gateway: Operator) -> None:
        self._site, self._gateway, self._seconds = site, gateway, count(START_MS // 1000)

    def fix(self) -> None:
        """Until the API shows it."""
        second, api = next(self._seconds), self._site.api
        query = {"id": "bystander", "timestamp": second, "lat": CENTRE[0], "lon": CENTRE[1]}
        self._gateway.get("/osmand", params=query).raise_for_status()
        while [epoch_s(row) for row in api.rows("vehicles", vehicle="bystander")] != [second]:
            time.sleep(0.1)

    def trace(self) -> None:
        self._gateway.get(f"/match/v1/driving/{ALONG_THE_AVENUE}").raise_for_status()

    def image(self) -> None:
        """Each from a new camera, so that none counts as a backlog."""
        query = {"vehicle": f"camera-{next(self._seconds)}", "time": START_MS}
        self._gateway.post("/v1/frames", params=query, content=PHOTOS[0].read_bytes()).raise_for_status()

    def longest(self, request: Callable[[], None], is_over: Callable[[], bool]) -> list[float]:
        """The most CPU that the whole server spent during one request, and the longest time by the clock."""
        cpu_s = partial(self._site.metric, "process_cpu_seconds_total")
        waits = []
        while not (waits and is_over()):
            before = cpu_s(), time.perf_counter()
            request()
            waits.append((cpu_s() - before[0], time.perf_counter() - before[1]))
            time.sleep(0.05)
        return np.max(waits, axis=0).tolist()


CASES = {
    "nothing": (lambda *_: time.sleep(3), Bystander.fix),
    "2,000 fixes that jump about the map, 20 minutes apart": (
        lambda *on: upload(*on, jumping(2000)),
        Bystander.fix,
    ),
    "500 of those, late": (late, Bystander.fix),
    "2,000 that jump up to 2 km every 30 s": (
        lambda *on: upload(*on, jumping(2000, 30, 1)),
        Bystander.fix,
    ),
    "100,000 fixes of backlog": (history, Bystander.fix),
    "an OSRM trace of 500 jumps about the map": (osrm, Bystander.trace),
    "images of 24 megapixels, four at a time": (images, Bystander.image),
    "bodies of 1 MiB that are slow to read": (hollow, Bystander.fix),
}


# The gateway does the rest alone, as it does in `serve`.
ON_KAFKA = list(CASES)[:5]


def measure(site: Site | OnKafka, name: str) -> list[object]:
    send, request = CASES[name]
    with Operator(site.port) as sender, Operator(site.port) as other, ThreadPoolExecutor(1) as thread:
        bystander = Bystander(site, other)
        request(bystander)
        before_s = site.metric("process_cpu_seconds_total")
        sending = thread.submit(send, site, sender)
        longest = bystander.longest(partial(request, bystander), sending.done)
        sending.result()
        return [name, site.metric("process_cpu_seconds_total") - before_s, request.__name__, *longest]


def in_serve(name: str) -> list[object]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Site(Path(folder), map_file("porto"), "--model", "paper") as site,
    ):
        return measure(site, name)


def on_kafka(names: list[str]) -> Iterator[list[object]]:
    """With one partition, which is the worst case: both vehicles are in it."""
    with servers() as (folder, bootstrap, redis_url):
        for number, name in enumerate(names):
            (own := folder / str(number)).mkdir()
            with Services(own, Cluster(bootstrap, f"fair{number}.", 1), redis_url) as services:
                yield measure(OnKafka(services), name)


def main() -> None:
    header = ["one sends", "CPU-seconds in all", "another's", "waits at most, CPU-seconds", "seconds"]
    for where, rows in (("in `serve`", map(in_serve, CASES)), ("on Kafka", on_kafka(ON_KAFKA))):
        print_table(f"Fairness {where}; the target is {TARGET_CPU_S:g} CPU-second", header, rows)

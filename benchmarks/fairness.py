"""How long one vehicle's costliest requests make another wait, in `serve` on the map of Porto."""

import io
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import quote

import numpy as np
import polyline
from PIL import Image

from benchmarks.matchers import map_file
from benchmarks.measure import print_table
from libdescriptor import framing
from tests.support.fleet import PHOTOS
from tests.support.site import Operator, Site, bearer, epoch_s
from whichroad.ingest.gateway.phones import MAX_LOCATIONS
from whichroad.roads import open_map
from whichroad.simulation.drives import START_MS

TARGET_CPU_S = 1.0
CENTRE = 41.1579, -8.6291


def jumping(fixes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Anywhere on the map, 20 minutes apart, so that every search is as wide as it can be."""
    south, west, north, east = open_map(map_file("porto")).bounds
    lat, lon = np.random.default_rng(1).uniform((south, west), (north, east), (fixes, 2)).T
    return START_MS - 1_200_000 * np.arange(fixes, 0, -1), lat, lon


def upload(site: Site, sender: Operator, *batches: tuple[np.ndarray, ...]) -> None:
    for columns in batches:
        while (answer := sender.upload(framing.Batch("costly", 1, *columns))).status_code == 429:
            time.sleep(int(answer.headers["Retry-After"]))
        answer.raise_for_status()
    last = {"vehicle": "costly"}
    while not any(abs(it["lat"] - batches[-1][1][-1]) < 1e-5 for it in sender.rows("vehicles", **last)):
        time.sleep(0.5)


def history(site: Site, sender: Operator) -> None:
    seconds = np.arange(200_000)
    north = 0.005 * np.sin(seconds / 50) + 1e-3 * (seconds == seconds[-1])
    columns = START_MS + 1000 * seconds, CENTRE[0] + north, CENTRE[1] + 0.005 * np.cos(seconds / 50)
    upload(site, sender, *zip(*(np.split(it, 20) for it in columns), strict=True))


def osrm(site: Site, sender: Operator) -> None:
    time_ms, lat, lon = jumping(2000)
    line = quote(polyline.encode(list(zip(lat, lon, strict=True))), safe="")
    times = ";".join(map(str, time_ms // 1000))
    headers = bearer(sender.token_of("app", "match"))
    sender.get(f"/match/v1/driving/polyline({line})?timestamps={times}", headers=headers).raise_for_status()


def images(site: Site, sender: Operator) -> None:
    noise = np.random.default_rng(1).integers(0, 256, (4000, 6000, 3), np.uint8)
    Image.fromarray(noise).save(file := io.BytesIO(), "JPEG", quality=50)
    post = partial(sender.post, "/v1/frames", content=file.getvalue())
    with ThreadPoolExecutor(4) as threads:
        for answer in threads.map(lambda k: post(params={"vehicle": "costly", "time": k}), range(12)):
            answer.raise_for_status()


def hollow(site: Site, sender: Operator) -> None:
    """The bodies that take longest to read."""
    sender.post("/osmand", json={"device_id": "costly", "locations": [0] * MAX_LOCATIONS})
    sender.post("/match/v1/driving", json={"coordinates": f"polyline({'?' * 1_000_000})"})
    sender.post("/match/v1/driving", json={"coordinates": f"polyline({'~' * 1_000_000}??)"})


class Bystander:
    def __init__(self, site: Site) -> None:
        self._site, self._seconds = site, count(START_MS // 1000)

    def fix(self) -> None:
        """Until the API shows it."""
        second, api = next(self._seconds), self._site.api
        query = {"id": "bystander", "timestamp": second, "lat": CENTRE[0], "lon": CENTRE[1]}
        api.get("/osmand", params=query).raise_for_status()
        while [epoch_s(row) for row in api.rows("vehicles", vehicle="bystander")] != [second]:
            time.sleep(0.1)

    def trace(self) -> None:
        lat, lon = CENTRE
        self._site.api.get(f"/match/v1/driving/{lon},{lat};{lon + 0.002},{lat}").raise_for_status()

    def image(self) -> None:
        query = {"vehicle": "bystander", "time": next(self._seconds)}
        self._site.api.post("/v1/frames", params=query, content=PHOTOS[0].read_bytes()).raise_for_status()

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


def main() -> None:
    cases = {
        "nothing": (lambda *_: time.sleep(3), Bystander.fix),
        "2,000 fixes that jump about the map": (lambda *on: upload(*on, jumping(2000)), Bystander.fix),
        "10,000 of them, the largest batch": (lambda *on: upload(*on, jumping(10_000)), Bystander.fix),
        "200,000 fixes of backlog": (history, Bystander.fix),
        "an OSRM trace of 2,000 such jumps": (osrm, Bystander.trace),
        "images of 24 megapixels, four at a time": (images, Bystander.image),
        "bodies of 1 MiB that are slow to read": (hollow, Bystander.fix),
    }
    rows = []
    for name, (send, request) in cases.items():
        with (
            tempfile.TemporaryDirectory() as folder,
            Site(Path(folder), map_file("porto")) as site,
            Operator(site.port) as sender,
            ThreadPoolExecutor(1) as thread,
        ):
            bystander = Bystander(site)
            request(bystander)
            before_s = site.metric("process_cpu_seconds_total")
            sending = thread.submit(send, site, sender)
            longest = bystander.longest(partial(request, bystander), sending.done)
            sending.result()
            rows.append(
                [name, site.metric("process_cpu_seconds_total") - before_s, request.__name__, *longest]
            )
    header = ["one sends", "CPU-seconds in all", "another's", "waits at most, CPU-seconds", "seconds"]
    print_table(f"Fairness; the target is {TARGET_CPU_S:g} CPU-second", header, rows)

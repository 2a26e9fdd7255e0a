"""What `serve` spends on loading, reading, revising and erasing a fleet's history, and SQL on its file."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.features import inputs
from benchmarks.features.inputs import MAP, PLAIN, VETERAN, fleet, saved
from benchmarks.features.sql import view_costs
from benchmarks.features.table import Row, print_costs
from benchmarks.measure import WHICHROAD, cost_in, run_command
from tests.support.site import TOKEN, Site

ROWS, REGIONS, TRACE_POINTS, TILES = 10_000, 100, 200, 20
READS = (
    "vehicles?format=geojson",
    "trips?format=csv",
    "trips?format=geojson",
    "stretches?format=csv",
    "stretches?format=geojson",
    "stretches",
    "fixes?format=csv",
    "fixes?format=geojson",
    "fixes",
    "events?format=csv",
    "events?format=geojson",
    "events",
    "mileage?format=csv&timezone=Europe/Berlin",
    "mileage",
    "recording",
)


def read_all(site: Site, path: str | None) -> None:
    while path:
        answer = site.api.get(path).raise_for_status()
        path = answer.links.get("next", {}).get("url")


def until_stored(site: Site, observations: int) -> None:
    """And until their answers are derived."""
    while (
        site.metric("whichroad_records_in_total", service="archive") < observations
        or site.api.get("/api/repairs").json()["vehicles"]
    ):
        time.sleep(0.5)
    read_all(site, "/api/mileage?per=period")


def tiles(count: int) -> list[str]:
    """Those of level 14 that the drives pass first."""
    lat, lon = inputs.drives().select("lat", "lon").to_numpy().T
    places = 2**13 * np.column_stack([1 + lon / 180, 1 - np.arcsinh(np.tan(np.radians(lat))) / np.pi])
    return list(dict.fromkeys(f"/api/roads/14/{x}/{y}" for x, y in places.astype(int)))[:count]


def costs(scale: int, folder: Path) -> Iterator[Row]:
    rows, size = fleet(ROWS * scale), f"{ROWS * scale:,} rows"
    own, others = rows.head(len(rows) // 2), rows.tail(len(rows) // 2)
    half = f"{len(own):,} rows"
    trace = own.head(TRACE_POINTS * scale)
    osrm = {"coordinates": trace.select("lon", "lat").rows(), "timestamps": trace["time"].to_list()}

    with Site(folder, MAP, "--regions", inputs.regions(REGIONS, folder)) as site:
        api, server = site.api, str(site.api.base_url)

        def timed(feature: str, interface: str, size: str, work: Callable[[], object]) -> Row:
            return feature, f"`{interface}`", size, cost_in([site.popen.pid], work)

        def upload() -> None:
            track = own.select(PLAIN).write_csv()
            assert '"done"' in api.post("/api/history?name=track.csv", content=track).text.splitlines()[-1]
            until_stored(site, len(own))

        def send() -> None:
            track = saved(inputs.with_descriptors(others), folder / "track.csv")
            sent.append(run_command([*WHICHROAD, "send", "--gateway", server, track], WHICHROAD_TOKEN=TOKEN))
            until_stored(site, len(rows))

        def match(**options: object) -> None:
            api.post("/match/v1/driving", json=osrm | options).raise_for_status()

        def set_class() -> None:
            api.put(f"/api/classes/{VETERAN}", json={"class": "truck"}).raise_for_status()
            read_all(site, f"/api/mileage?per=period&vehicle={VETERAN}")

        def rematch() -> None:
            run_command([*WHICHROAD, "rematch", "--server", server], WHICHROAD_TOKEN=TOKEN)

        match()
        points, sent, paths = f"{len(trace):,} points", [], tiles(TILES * scale)
        yield timed("OSRM", "POST /match", points, match)
        everything = {"steps": True, "annotations": True, "overview": "full"}
        yield timed("OSRM with steps and annotations", "POST /match", points, lambda: match(**everything))
        yield timed(
            "tiles", "/api/roads", f"{len(paths)} tiles", lambda: [read_all(site, it) for it in paths]
        )
        yield timed("one vehicle's history", "POST /api/history", half, upload)
        yield timed("many vehicles', with descriptors", "send --gateway", half, send)
        yield "the sender's own part", "`send --gateway`", half, sent[0]
        for path in READS:
            yield timed("reading it all", f"/api/{path}", size, lambda: read_all(site, f"/api/{path}"))  # noqa: B023
        day = f"/api/stretches?format=geojson&vehicle={VETERAN}&from=2026-03-03&to=2026-03-03"
        yield timed("a vehicle's day", "/api/stretches", size, lambda: read_all(site, day))
        with closing(sqlite3.connect(f"file:{site.data}/archive.sqlite?mode=ro", uri=True)) as database:
            yield from view_costs(database, "SQLite", os.getpid(), size)
        yield timed("a vehicle's new class", "PUT /api/classes", half, set_class)
        yield timed("matching again", "rematch", size, rematch)
        erase = f"/api/vehicles/{VETERAN}"
        yield timed("erasure", "DELETE /api/vehicles", half, lambda: api.delete(erase).raise_for_status())


def main() -> None:
    print_costs(f"`serve`, with {REGIONS} regions", costs)

"""History into `serve`, beside a live vehicle: a million fixes of long drives, and taxis' short trips."""

import os
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

import numpy as np
import polars as pl

from benchmarks.judge.files import data_folder
from benchmarks.matchers import map_file
from benchmarks.measure import WHICHROAD, print_table, releases
from libdescriptor import framing
from tests.support.site import Operator, Site
from whichroad.archive.store import Archive
from whichroad.messages.times import DAY_MS
from whichroad.runtime.clock import now_ms

VEHICLES, FIXES, REQUEST_ROWS = 10, int(os.environ.get("WHICHROAD_BENCH_FIXES", 1_000_000)), 1000
LIVE_EVERY_S = 0.5


def long_drives() -> list[framing.Batch]:
    """Each vehicle makes the real drive in Seattle every day, at a fix a second. Oldest first."""
    day = pl.read_csv(map_file("seattle").with_name("gps.csv")).with_columns(
        second=pl.col("time") - pl.min("time")
    )
    days, rows = np.divmod(np.arange(FIXES // VEHICLES), len(day))
    time_ms = (now_ms() // DAY_MS - days[-1] - 2 + days) * DAY_MS + 1000 * day["second"].to_numpy()[rows]
    return requests([(time_ms, day["lat"].to_numpy()[rows], day["lon"].to_numpy()[rows])] * VEHICLES)


def short_trips() -> list[framing.Batch]:
    """Porto's taxi trips, dealt out to the vehicles. Each starts anywhere, 20 minutes after the last."""
    fixes = pl.read_csv(data_folder() / "tracks/porto_taxi.csv").sort("vehicle", "time")
    step_s = pl.col("time").diff().over("vehicle")
    fixes = fixes.with_columns(step_s=pl.when(step_s == 15).then(15).otherwise(1200))
    fixes = fixes[np.arange(FIXES // 10) % len(fixes)]
    tracks = []
    for own in fixes.iter_slices(len(fixes) // VEHICLES):
        time_ms = 1000 * own["step_s"].cast(pl.Int64).cum_sum().to_numpy()
        tracks.append(
            (time_ms - time_ms[-1] + now_ms() - DAY_MS, own["lat"].to_numpy(), own["lon"].to_numpy())
        )
    return requests(tracks)


def requests(tracks: list[tuple[np.ndarray, ...]]) -> list[framing.Batch]:
    return [
        framing.Batch(f"vehicle-{number}", first, *(it[first : first + REQUEST_ROWS] for it in columns))
        for first in range(0, len(tracks[0][0]), REQUEST_ROWS)
        for number, columns in enumerate(tracks)
    ]


def live_delays_s(port: int, stop: Event) -> list[float]:
    """From sending a fix until the API shows its answer."""
    delays_s = []
    with Operator(port) as api:
        while not stop.wait(LIVE_EVERY_S):
            # It stays by its road, since a fix that is a jump is not shown as its position.
            started_s, lat = time.monotonic(), round(47.6675 + len(delays_s) % 5 * 1e-5, 5)
            api.post("/osmand", params={"id": "live", "lat": lat, "lon": -122.107}).raise_for_status()
            while [row["lat"] for row in api.rows("vehicles", vehicle="live")] != [lat]:
                time.sleep(0.1)
            delays_s.append(time.monotonic() - started_s)
    return delays_s


def load(site: Site, batches: list[framing.Batch]) -> None:
    for batch in batches:
        while (answer := site.api.upload(batch)).status_code in (429, 503):
            time.sleep(float(answer.headers["Retry-After"]))
        answer.raise_for_status()
    is_busy, count = True, sum(len(batch.time_ms) for batch in batches)
    while is_busy:
        time.sleep(1)
        is_busy = site.metric("whichroad_records_in_total", service="archive") < count
        is_busy = is_busy or bool(site.api.get("/api/repairs").json().get("vehicles"))


def measure(command: list[str], region: str, batches: list[framing.Batch], *, probed: bool) -> list[object]:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as threads:
        with Site(Path(folder), map_file(region), command=command) as site:
            cpu_s, started_s, stop = site.metric("process_cpu_seconds_total"), time.monotonic(), Event()
            delays_s = threads.submit(live_delays_s, site.port, stop) if probed else None
            try:
                load(site, batches)
            finally:
                stop.set()
            row = [site.metric("process_cpu_seconds_total") - cpu_s, time.monotonic() - started_s]
            row += [sum(trip["fixes"] for trip in site.api.rows("trips", limit=100_000))]
            row += [site.metric("whichroad_replayed_observations_total")]
            row += [float(np.percentile(delays_s.result(), 99)) if delays_s else ""]
        if command == WHICHROAD and not probed and region == "seattle":
            print_sizes(site.data / "archive.sqlite")
        return row


def print_sizes(path: Path) -> None:
    def bytes_each(*tables: str) -> float:
        with closing(sqlite3.connect(path)) as database:
            sizes = dict(database.execute("SELECT name, sum(pgsize) FROM dbstat GROUP BY name"))
        return sum(size for name, size in sizes.items() if any(it in name for it in tables)) / FIXES

    rows = [
        ["routes", bytes_each("spans", "mileage", "trips")],
        ["observations, at first", bytes_each("observations")],
    ]
    with closing(Archive(path)) as archive:
        archive.expire(now_ms() + 31 * DAY_MS)
    rows.append(["observations, once their descriptors' time is up", bytes_each("history", "observations")])
    print_table("The archive, in SQLite", ["part", "bytes for each fix"], rows)


def main() -> None:
    release_1 = releases().get("release 0.1.0")
    header = ["", "CPU (s)", "wall (s)", "fixes in routes", "replayed", "live answers, 99th percentile (s)"]
    for region, batches in (("seattle", long_drives()), ("porto", short_trips())):
        runs = [("release 0.1.0, in order", release_1, batches, False)] if release_1 else []
        runs += [("newest first", WHICHROAD, batches[::-1], False)]
        runs += [("newest first, with a live vehicle", WHICHROAD, batches[::-1], True)]
        rows = [
            [name, *measure(command, region, order, probed=probed)] for name, command, order, probed in runs
        ]
        print_table(f"{sum(len(it.time_ms) for it in batches):,} fixes in {region}", header, rows)

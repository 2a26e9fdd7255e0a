"""Time per fix with a track ten times longer and a map fifty times larger, and a worker's own memory."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import polars as pl

from benchmarks import simulated
from benchmarks.building import TILE_DEG, tiled
from benchmarks.matchers import match
from benchmarks.measure import cpu_seconds, print_table, status_mb
from whichroad.api import Matcher
from whichroad.roads import open_map

TILES = 50


def own_mb(path: Path, truth: pl.DataFrame, tiles: int) -> float:
    """Of a process that has matched the drives 50 times, in turn on each tile: all but mapped files."""
    matcher = Matcher(path)
    for turn in range(TILES):
        east, north = (TILE_DEG * k for k in divmod(turn % tiles, 5))
        match(matcher, truth.with_columns(pl.col("lon") + east, pl.col("lat") + north))
    return status_mb(os.getpid(), "RssAnon")


def main() -> None:
    truth = simulated.Drives("porto", 7, 15, 10).truth
    longest = truth.filter(pl.col("vehicle") == truth["vehicle"].mode()[0])
    lap_s = longest["time"].max() - longest["time"].min() + 1200  # time to drive back to the start
    laps = [longest.with_columns(pl.col("time") + lap * lap_s) for lap in range(200)]
    tracks, rows = [truth, pl.concat(laps[:20]), pl.concat(laps)], []
    for tiles in (1, TILES):  # each map is built here, so that `own_mb` finds it in the cache
        matcher = Matcher(path := tiled("porto", tiles))
        opening_s = cpu_seconds(lambda: open_map(path))
        per_fix = [1e6 * cpu_seconds(lambda: match(matcher, it)) / len(it) for it in tracks]  # noqa: B023
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            memory_mb = fresh.submit(own_mb, path, truth.head(2000), tiles).result()
        rows.append([f"Porto times {tiles}", 1000 * opening_s, memory_mb, *per_fix])
    per_track = [f"µs a fix, one track of {len(track):,}" for track in tracks[1:]]
    print_table("Maps", ["map", "open, ms", "own memory, MB", "µs a fix, 15/10", *per_track], rows)

"""Drives with known truth from the independent judge, their score, and the peers' answers."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import bench_data, kept
from whichroad.api import Match, Matcher

CELLS = [(5, 10), (5, 30), (5, 60), (15, 1), (15, 10), (15, 30), (15, 60), (30, 10), (30, 30), (30, 60)]
CELL_NAMES = [f"{sigma}/{step}" for sigma, step in CELLS]
PEERS = ("valhalla", "osrm", "fastmm")


def map_file(name: str) -> Path:
    return next(bench_data().glob(f"data/*/{name}.osm.*"))


def run_judge(script: str, *arguments: object) -> str:
    command = [sys.executable, "-B", bench_data() / "judge" / script, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@dataclass(frozen=True)
class Drives:
    """One cell: the same drives at one GPS error and one sampling."""

    city: str
    seed: int
    sigma: int
    step: int

    @property
    def path(self) -> Path:
        folder = kept(f"{self.city}-{self.seed}")
        if not folder.exists():
            settings = ["--rough", "--seed", self.seed, "--corridors", 40, "--trips", 20]
            run_judge("simulate.py", map_file(self.city), folder.with_suffix(".part"), *settings)
            folder.with_suffix(".part").rename(folder)
        return folder / f"s{self.sigma}_dt{self.step}.csv"

    @property
    def truth(self) -> pl.DataFrame:
        return _read(self.path)

    def wrong(self, way_ids) -> np.ndarray:
        """The judge's error: on the wrong class of road, or on none."""
        ways = _read(self.path.with_name("ways.csv"))
        on_motorway = np.isin(way_ids, ways.filter(pl.col("class") == "motorway")["way_id"])
        return (np.asarray(way_ids) == 0) | (on_motorway != self.on_motorway)

    @property
    def on_motorway(self) -> np.ndarray:
        return (self.truth["class"] == "motorway").to_numpy()

    @property
    def in_corridor(self) -> np.ndarray:
        return self.truth["corridor"].to_numpy() == 1


def cells(city: str, seed: int) -> list[Drives]:
    return [Drives(city, seed, *cell) for cell in CELLS]


_read = cache(pl.read_csv)


def match(matcher: Matcher, rows: pl.DataFrame, views=None) -> Match:
    columns = (rows[name].to_numpy() for name in ("time", "lat", "lon"))
    return matcher.match(*columns, vehicle=rows["vehicle"].to_numpy(), views=views)


def metres_by_way(result: Match) -> dict[str, list[tuple[int, float]]]:
    """By vehicle, as `ask_peer` gives `metres`."""
    columns = {name: result.stretches[name].tolist() for name in ("vehicle", "way_id", "length_m")}
    return pl.DataFrame(columns).rows_by_key("vehicle")


def ask_peer(peer: str, city: str, jobs: list[tuple[pl.DataFrame, int]], window: int = 0) -> list[dict]:
    """For each track table and its sigma: `way_ids` by row, `metres` by vehicle and way, and `cpu_s`."""
    if "WHICHROAD_BENCH_PEERS" not in os.environ:
        sys.exit("Set WHICHROAD_BENCH_PEERS to a Python that has the peers; docs/benchmarks.md lists them.")
    tables = [(rows.select("vehicle", "time", "lat", "lon").rows(), sigma) for rows, sigma in jobs]
    script = Path(__file__).with_name("ask_peer.py")
    done = subprocess.run(
        [os.environ["WHICHROAD_BENCH_PEERS"], "-B", script, peer, map_file(city), str(window)],
        input=json.dumps(tables),
        env=os.environ | {"PYTHONPATH": str(bench_data() / "judge"), "OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])

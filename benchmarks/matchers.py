"""Putting the same tracks to whichroad and to the peers. A track table has vehicle, time, lat and lon."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl

from benchmarks.judge.files import data_folder
from benchmarks.measure import kept
from whichroad.api import Match, Matcher

REPOSITORY = Path(__file__).parents[1]
PEERS = ("valhalla", "osrm", "fastmm")

Jobs = list[tuple[pl.DataFrame, int]]


def map_file(name: str) -> Path:
    """One of `maps/`, or the map of the data set in the folder `name`."""
    data = data_folder().absolute()
    return next(iter([*data.glob(f"maps/{name}.osm.*"), *data.glob(f"{name}/*.osm.*")]))


def match(matcher: Matcher, rows: pl.DataFrame, views=None) -> Match:
    columns = (rows[name].to_numpy() for name in ("time", "lat", "lon"))
    return matcher.match(*columns, vehicle=rows["vehicle"].to_numpy(), views=views)


def metres_by_way(result: Match) -> dict[str, list[tuple[int, float]]]:
    """By vehicle, as `ask_peer` gives `metres`."""
    columns = {name: result.stretches[name].tolist() for name in ("vehicle", "way_id", "length_m")}
    return pl.DataFrame(columns).rows_by_key("vehicle")


def ask_peer(peer: str, city: str, jobs: Jobs, window: int = 0) -> list[dict]:
    """For each track table and its sigma: `way_ids` by row, `metres` by vehicle and way, and `cpu_s`.

    An answer is kept on disk until its track, its map or the peers' adapters change.
    """
    basis = map_file(city).read_bytes() + (REPOSITORY / "benchmarks/judge/peers.py").read_bytes()
    keys = (
        hashlib.sha256(basis + json.dumps([peer, window, it]).encode()).hexdigest() for it in _plain(jobs)
    )
    files = [kept("peers") / f"{key}.json" for key in keys]
    if missing := {file: job for file, job in zip(files, jobs, strict=True) if not file.exists()}:
        kept("peers").mkdir(exist_ok=True)
        for file, answer in zip(missing, run_peer(peer, city, list(missing.values()), window), strict=True):
            file.with_suffix(".part").write_text(json.dumps(answer))
            file.with_suffix(".part").replace(file)
    return [json.loads(file.read_text()) for file in files]


def _plain(jobs: Jobs) -> list[tuple]:
    return [(rows.select("vehicle", "time", "lat", "lon").rows(), sigma) for rows, sigma in jobs]


def run_peer(peer: str, city: str, jobs: Jobs, window: int = 0) -> list[dict]:
    """As `ask_peer`, but always afresh, so that `cpu_s` is of this run."""
    if "WHICHROAD_BENCH_PEERS" not in os.environ:
        sys.exit("Set WHICHROAD_BENCH_PEERS to a Python that has the peers; docs/benchmarks.md lists them.")
    done = subprocess.run(
        [
            os.environ["WHICHROAD_BENCH_PEERS"],
            "-m",
            "benchmarks.judge.ask",
            peer,
            map_file(city),
            str(window),
        ],
        input=json.dumps(_plain(jobs)),
        cwd=REPOSITORY,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])

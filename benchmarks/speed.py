"""Fixes matched per CPU-second, through the Python API and with files, against the fastest peer."""

import math
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import polars as pl

from benchmarks import simulated
from benchmarks.judge import real
from benchmarks.matchers import PEERS, map_file, match, run_peer
from benchmarks.measure import WHICHROAD, cpu_seconds, print_table, run_command
from benchmarks.real_drives import CLEAN, STEPS_S, is_fitted_on
from whichroad.api import Matcher

CITIES, SEED = ("porto", "rhein-neckar"), 7
PEER_SECONDS = 30  # a file holds as many copies of the drives as the fastest peer would match in this time
PEER_RUNS = 2


def compare(city: str, tracks: dict[str, pl.DataFrame], sigmas: dict[str, list[int]]) -> None:
    """`tracks` has a table for each cell, and `sigmas` what each peer is told of their GPS errors."""
    peers_s = {}
    for peer, told in sigmas.items():
        found = run_peer(peer, city, list(zip(tracks.values(), told, strict=True)) * PEER_RUNS)
        peers_s[peer] = [min(it["cpu_s"] for it in found[k :: len(tracks)]) for k in range(len(tracks))]
    matcher, rows = Matcher(map_file(city)), []
    for k, (cell, track) in enumerate(tracks.items()):
        peer_s, peer = min((seconds[k], peer.partition(":")[0]) for peer, seconds in peers_s.items())
        api_s = cpu_seconds(partial(match, matcher, track), PEER_RUNS)
        copies = math.ceil(PEER_SECONDS / peer_s)
        files_s = _seconds_with_files(city, track, copies) / copies
        rates = (len(track) / seconds / 1000 for seconds in (peer_s, api_s, files_s))
        rows.append([cell, copies * len(track), peer, *rates, peer_s / api_s, peer_s / files_s])
    means = [geometric_mean(column) for column in list(zip(*rows, strict=True))[3:]]
    header = [
        "cell",
        "fixes in the file",
        "fastest peer",
        "its rate",
        "API",
        "files",
        "API / peer",
        "files / peer",
    ]
    print_table(f"{city}: thousand fixes per CPU-second", header, [*rows, ["mean", "", "", *means]])


def _seconds_with_files(city: str, track: pl.DataFrame, copies: int) -> float:
    named = (pl.format("{}/{}", pl.lit(copy), "vehicle").alias("vehicle") for copy in range(copies))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "track.csv")
        pl.concat(track.select(name, "time", "lat", "lon") for name in named).write_csv(path)
        return run_command([*WHICHROAD, "match", map_file(city), path, "--out", Path(folder, "out")]).cpu_s


def main() -> None:
    for city in CITIES:
        cells = simulated.cells(city, SEED)
        tracks = {name: cell.truth for name, cell in zip(simulated.CELL_NAMES, cells, strict=True)}
        compare(city, tracks, {peer: [cell.sigma for cell in cells] for peer in PEERS})
    tracks = {
        f"{step} s": pl.DataFrame(
            [row for row in real.track(step, None) if not is_fitted_on(row["vehicle"][:3])]
        )
        for step in STEPS_S
    }
    least = dict(sorted(CLEAN, reverse=True))  # a peer that is told the least GPS error searches least
    compare("real-drives", tracks, {peer: [sigma] * len(tracks) for peer, sigma in least.items()})

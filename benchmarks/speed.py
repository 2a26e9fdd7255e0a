"""Fixes matched per CPU-second by the peers, and by whichroad through the Python API and with files."""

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

CITIES, SEED = ("rhein-neckar", "porto"), 7
FILE_SECONDS = 3  # a file holds as many copies of the drives as the API matches in this time
RUNS = 2  # the faster counts, for the peers and the API


def compare(city: str, tracks: dict[str, pl.DataFrame], sigmas: dict[str, list[int]]) -> None:
    """`tracks` has a table for each cell, and `sigmas` what each peer is told of their GPS errors."""
    seconds = {}
    for peer, told in sigmas.items():
        found = run_peer(peer, city, list(zip(tracks.values(), told, strict=True)) * RUNS)
        by_cell = (found[cell :: len(tracks)] for cell in range(len(tracks)))
        seconds[peer.partition(":")[0]] = [min(run["cpu_s"] for run in runs) for runs in by_cell]
    fastest_s = list(map(min, *seconds.values()))
    matcher = Matcher(map_file(city))
    api_s = [cpu_seconds(partial(match, matcher, track), RUNS) for track in tracks.values()]
    copies = [math.ceil(FILE_SECONDS / it) for it in api_s]
    ours = {"API": api_s, "files": list(map(partial(_seconds_a_copy, city), tracks.values(), copies))}

    thousands = [len(track) / 1000 for track in tracks.values()]
    rows = [_ratios(name, thousands, its) for name, its in (seconds | ours).items()]
    rows += [_ratios(f"{name} / fastest peer", fastest_s, its) for name, its in ours.items()]
    sizes = [round(count * size) for count, size in zip(copies, thousands, strict=True)]
    rows.append(["thousand fixes in the file", *sizes, ""])
    print_table(f"{city}: thousand fixes per CPU-second", ["", *tracks, "mean"], rows)


def _ratios(title: str, amounts: list[float], seconds: list[float]) -> list:
    ratios = [amount / its for amount, its in zip(amounts, seconds, strict=True)]
    return [title, *ratios, geometric_mean(ratios)]


def _seconds_a_copy(city: str, track: pl.DataFrame, copies: int) -> float:
    """Of `whichroad match`, from start to exit."""
    names = (pl.format("{}/{}", pl.lit(copy), "vehicle").alias("vehicle") for copy in range(copies))
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "track.csv"), Path(folder, "out")
        pl.concat(track.select(name, "time", "lat", "lon") for name in names).write_csv(path)
        return run_command([*WHICHROAD, "match", map_file(city), path, "--out", out]).cpu_s / copies


def main() -> None:
    for city in CITIES:
        cells = simulated.cells(city, SEED)
        tracks = {name: cell.truth for name, cell in zip(simulated.CELL_NAMES, cells, strict=True)}
        compare(city, tracks, {peer: [cell.sigma for cell in cells] for peer in PEERS})
    tracks = {
        f"{step} s": pl.DataFrame(
            [it for it in real.track(step, None) if not is_fitted_on(it["vehicle"][:3])]
        )
        for step in STEPS_S
    }
    # Each peer's first setting tells it the least GPS error, so that it searches least.
    compare("real-drives", tracks, {peer: [sigma] * len(tracks) for peer, sigma in CLEAN[::2]})

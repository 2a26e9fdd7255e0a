"""Parking and long tunnels, on Porto's roads."""

import numpy as np
import polars as pl

from benchmarks import simulated
from benchmarks.matchers import ask_peer, map_file, match, metres_by_way
from benchmarks.measure import print_table
from whichroad.api import Matcher

CASES, SIGMA_M, PARKED_S, TUNNEL_M = 24, 10, 1800, 2200
METRES_PER_DEGREE = np.array([111_195, 83_700])  # at Porto


def parked(truth: pl.DataFrame) -> pl.DataFrame:
    """Half an hour at a fix a second, with an error that drifts over 30 s."""
    rng, kept = np.random.default_rng(1), np.exp(-1 / 30)
    places = (
        truth.filter(pl.col("class") == "other")
        .sample(CASES, seed=1)
        .select("true_lat", "true_lon")
        .to_numpy()
    )
    errors = rng.normal(0, SIGMA_M, (PARKED_S, CASES, 2))
    for second in range(1, PARKED_S):
        errors[second] = kept * errors[second - 1] + np.sqrt(1 - kept**2) * errors[second]
    lat, lon = (places + errors / METRES_PER_DEGREE).transpose(2, 1, 0).reshape(2, -1)
    vehicle, time = np.repeat(np.arange(CASES), PARKED_S).astype(str), np.tile(np.arange(PARKED_S), CASES)
    return pl.DataFrame({"vehicle": vehicle, "time": time + truth["time"][0], "lat": lat, "lon": lon})


def with_blackouts(truth: pl.DataFrame) -> pl.DataFrame:
    """Drives with a column `hidden`, true for a run of motorway of TUNNEL_M."""
    drives = []
    for drive in truth.partition_by("vehicle"):
        fast = ((drive["class"] == "motorway") & (pl.int_range(len(drive), eager=True) > 20)).to_numpy()
        along_m = np.cumsum(drive["speed"].to_numpy() * np.cumsum(fast).astype(bool))
        hidden = (along_m > 0) & (along_m < TUNNEL_M)
        if hidden.any() and fast[hidden].all() and (along_m >= TUNNEL_M).sum() > 20:
            drives.append(drive.with_columns(hidden=hidden))
    return pl.concat(drives[:CASES])


def main() -> None:
    truth, matcher = simulated.Drives("porto", 7, 5, 1).truth, Matcher(map_file("porto"))
    standing, drives = parked(truth), with_blackouts(truth)
    jobs = [(standing, SIGMA_M), (drives.filter(~pl.col("hidden")), 5)]
    routes = {"whichroad": [metres_by_way(match(matcher, rows)) for rows, _ in jobs]}
    for peer in ("valhalla:default", "valhalla", "osrm:default", "osrm", "fastmm"):
        routes[peer] = [answer["metres"] for answer in ask_peer(peer, "porto", jobs)]
    hidden, rows = drives.filter("hidden").partition_by("vehicle"), []
    for name, (still, through) in routes.items():
        added_m = [float(sum(metres for _, metres in ways)) for ways in still.values()]
        added_m += [0.0] * (CASES - len(added_m))  # a vehicle with no stretch has no entry
        kept = sum(
            it["way_id"].is_in([way for way, _ in through[it["vehicle"][0]]]).mean() > 0.9 for it in hidden
        )
        rows.append([name, float(np.median(added_m)), float(np.mean(added_m)), f"{kept} of {len(hidden)}"])
    print_table("Parking and tunnels", ["", "parked, median (m)", "mean (m)", "tunnels kept"], rows)

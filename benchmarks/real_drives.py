"""The reconciler against the peers on real drives, on GPS alone."""

from collections.abc import Callable

import numpy as np
import polars as pl

from benchmarks.judge import real, seattle
from benchmarks.judge.files import data_folder
from benchmarks.matchers import ask_peer, map_file, match, metres_by_way
from benchmarks.measure import print_table
from whichroad.api import Matcher

STEPS_S = (1, 10, 30, 60)
_EAGER, _PATIENT = (f"valhalla:beta={beta},turn=200,radius=100" for beta in (3, 10))
# A peer and the GPS error in metres that it is told. Each cell shows the best of a peer's settings.
CLEAN = [(_EAGER, 5), (_PATIENT, 5), ("osrm:tidy", 10), ("osrm:tidy", 15)]
NOISY = [(_EAGER, 10), (_EAGER, 15), (_PATIENT, 10), (_PATIENT, 15), ("osrm:tidy", 15), ("osrm:tidy", 25)]
SEATTLE = [("valhalla", 5), ("valhalla", 10), (_EAGER, 5), (_PATIENT, 5), ("osrm:tidy", 10), ("fastmm", 5)]

Score = Callable[[list[dict], int], tuple[float, ...]]


def compare(title: str, city: str, tracks: list[pl.DataFrame], settings: list, score: Score) -> None:
    """`tracks` has one table for each of STEPS_S. `score` gives a mismatch, then figures to show by it."""

    def scores(answers: list[dict]) -> list[tuple[float, ...]]:
        return [score(_stretches(metres), step) for metres, step in zip(answers, STEPS_S, strict=True)]

    matcher = Matcher(map_file(city))
    ours, peers = scores([metres_by_way(match(matcher, track)) for track in tracks]), {}
    for peer, sigma in settings:
        found = scores([it["metres"] for it in ask_peer(peer, city, [(track, sigma) for track in tracks])])
        name = peer.partition(":")[0]
        peers[name] = list(map(min, found, peers.get(name, found)))
    rows = [[name, *map(_cell, line)] for name, line in ({"whichroad": ours} | peers).items()]
    ratios = [f"{own[0] / min(others)[0]:.2f}" for own, *others in zip(ours, *peers.values(), strict=True)]
    print_table(title, ["", *(f"{step} s" for step in STEPS_S)], [*rows, ["whichroad / best peer", *ratios]])


def _stretches(metres: dict) -> list[dict]:
    """The empty stretch makes a vehicle with no answer count."""
    return [
        {"vehicle": vehicle, "way_id": way, "length_m": length}
        for vehicle, ways in metres.items()
        for way, length in [(0, 0), *ways]
    ]


def _cell(figures: tuple[float, ...]) -> str:
    return f"{figures[0]:.2f}" + "".join(f" ({other:.2f})" for other in figures[1:])


def taxis() -> None:
    track = pl.read_csv(data_folder() / "tracks/porto_taxi.csv")
    fixes = match(Matcher(map_file("porto")), track).fixes
    matched = fixes["status"] == "matched"
    east = (fixes["lon"] - fixes["road_lon"]) * np.cos(np.radians(fixes["lat"]))
    off_m = 111_195 * np.hypot(east, fixes["lat"] - fixes["road_lat"])[matched]
    header = ["fixes", "matched (%)", "of those, over 100 m from their road", "over 200 m", "farthest (m)"]
    row = [len(matched), f"{100 * matched.mean():.2f}", int((off_m > 100).sum()), int((off_m > 200).sum())]
    print_table("Porto's taxis", header, [[*row, round(off_m.max())]])


def main() -> None:
    for series in (None, "sjc", "whampoa"):
        title = f"Real drives{f' with the {series} errors' if series else ''}, mismatch (%) (median drive)"
        tracks = [pl.DataFrame(real.track(step, series)) for step in STEPS_S]
        compare(title, "real-drives", tracks, NOISY if series else CLEAN, real.mismatch)
    tracks = [pl.DataFrame(seattle.track(step)) for step in STEPS_S]
    compare("Seattle, mismatch (%)", "seattle", tracks, SEATTLE, lambda found, _: (seattle.mismatch(found),))
    taxis()

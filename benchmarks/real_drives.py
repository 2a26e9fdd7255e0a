"""The reconciler against the peers on real drives, on GPS alone."""

from collections.abc import Callable

import numpy as np
import polars as pl

from benchmarks.judge import real, seattle
from benchmarks.judge.files import data_folder
from benchmarks.matchers import ask_peer, map_file, match, metres_by_way
from benchmarks.measure import print_table
from whichroad.api import Matcher
from whichroad.results.frames import stretch_frame
from whichroad.results.mileage import is_uncertain

STEPS_S = (1, 10, 30, 60)
_EAGER, _PATIENT = (f"valhalla:beta={beta},turn=200,radius=100" for beta in (3, 10))
# A peer and the GPS error in metres that it is told. Each cell shows the best of a peer's settings.
CLEAN = [(_EAGER, 5), (_PATIENT, 5), ("osrm:tidy", 10), ("osrm:tidy", 15)]
NOISY = [(_EAGER, 10), (_EAGER, 15), (_PATIENT, 10), (_PATIENT, 15), ("osrm:tidy", 15), ("osrm:tidy", 25)]
SEATTLE = [("valhalla", 5), ("valhalla", 10), (_EAGER, 5), (_PATIENT, 5), ("osrm:tidy", 10), ("fastmm", 5)]

Score = Callable[[list[dict], int], tuple[float, ...]]


def is_fitted_on(drive: str) -> bool:
    """Regions have odd numbers, so this is every second one."""
    return int(real.drives("vehicles.csv")[drive][0]["region"]) % 4 == 1


def mismatches(stretches: list[dict], step: int) -> tuple[float, float]:
    """Of all the drives, and of those in the regions that the weights were not fitted on."""
    held_out = real.mismatch(stretches, step, lambda drive: not is_fitted_on(drive))
    return real.mismatch(stretches, step)[0], held_out[0]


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


def uncertainty() -> None:
    """Wrong distance is what a drive has on a way beyond the truth. What is uncertain there covers it."""
    matcher, rows = Matcher(map_file("real-drives")), []
    for series in (None, "whampoa"):
        rows.append([series or "as recorded"])
        for step in STEPS_S:
            routes = match(matcher, pl.DataFrame(real.track(step, series))).routes
            pieces = stretch_frame(routes).with_columns(is_uncertain=is_uncertain(routes.stretches))
            pieces = pieces.filter(~pl.col("vehicle").str.head(3).map_elements(is_fitted_on, pl.Boolean))
            metres = pl.col("length_m")
            ways = pieces.group_by("vehicle", "way_id").agg(
                metres.sum(), doubted=metres.filter("is_uncertain").sum()
            )
            errors = real.errors(ways.to_dicts(), step)
            added = np.array(
                [max(errors[name][1][way], 0) for name, way in ways.select("vehicle", "way_id").rows()]
            )
            covered = np.minimum(added, ways["doubted"]).sum() / added.sum()
            rows[-1].append(
                f"{100 * covered:.0f} ({100 * ways['doubted'].sum() / ways['length_m'].sum():.1f})"
            )
    title = "Held-out regions: wrong distance that is uncertain (%) (all distance that is)"
    print_table(title, ["", *(f"{step} s" for step in STEPS_S)], rows)


def taxis() -> None:
    track = pl.read_csv(data_folder() / "tracks/porto_taxi.csv")
    fixes = match(Matcher(map_file("porto")), track).fixes
    matched = fixes["status"] == "matched"
    off_m = fixes["offset_m"][matched]
    header = ["fixes", "matched (%)", "of those, over 100 m from their road", "over 200 m", "farthest (m)"]
    row = [len(matched), f"{100 * matched.mean():.2f}", int((off_m > 100).sum()), int((off_m > 200).sum())]
    print_table("Porto's taxis", header, [[*row, round(off_m.max())]])


def main() -> None:
    for series in (None, "sjc", "whampoa"):
        title = (
            f"Real drives{f' with the {series} errors' if series else ''}, mismatch (%) (held-out regions)"
        )
        tracks = [pl.DataFrame(real.track(step, series)) for step in STEPS_S]
        compare(title, "real-drives", tracks, NOISY if series else CLEAN, mismatches)
    tracks = [pl.DataFrame(seattle.track(step)) for step in STEPS_S]
    compare("Seattle, mismatch (%)", "seattle", tracks, SEATTLE, lambda found, _: (seattle.mismatch(found),))
    uncertainty()
    taxis()

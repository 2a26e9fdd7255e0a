"""The reconciler against Valhalla, OSRM and fastmm, on GPS alone."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import judge
from benchmarks.measure import bench_data, cpu_seconds, print_table
from whichroad.api import Matcher

# The model's numbers were tuned on Porto's seeds 1 to 4 and on Portland.
RUNS = {"porto": (7, 8, 9), "rhein-neckar": (7,)}
SEATTLE_STEPS_S = (1, 10, 30, 60)
SEATTLE_SIGMA_M = {"valhalla": 5, "osrm": 10, "fastmm": 5}


def ten_cells(city: str, seeds: tuple[int, ...]) -> None:
    drives = [cell for seed in seeds for cell in judge.cells(city, seed)]
    matcher, answers = Matcher(judge.map_file(city)), {"whichroad": []}
    for cell in drives:
        work = partial(judge.match, matcher, cell.truth)
        answers["whichroad"].append(work().fixes | {"cpu_s": cpu_seconds(work, repeats=1)})
    for peer in judge.PEERS:
        found = judge.ask_peer(peer, city, [(cell.truth, cell.sigma) for cell in drives])
        answers[peer] = [{"way_id": np.array(it["way_ids"]), "cpu_s": it["cpu_s"]} for it in found]

    def by_cell(name: str, figure) -> np.ndarray:
        return np.reshape(list(map(figure, drives, answers[name])), (len(seeds), -1)).mean(axis=0)

    figures = {
        "errors (%)": (lambda cell, it: 100 * cell.wrong(it["way_id"]).mean(), np.min, np.mean),
        "wrong way (%)": (
            lambda cell, it: 100 * (it["way_id"] != cell.truth["way_id"].to_numpy()).mean(),
            np.min,
            np.mean,
        ),
        "thousand fixes per CPU-second": (
            lambda cell, it: len(cell.truth) / it["cpu_s"] / 1000,
            np.max,
            _geometric,
        ),
    }
    rows = []
    for title, (figure, best, mean) in figures.items():
        lines = {name: by_cell(name, figure) for name in answers}
        lines["best peer"] = best([lines[peer] for peer in judge.PEERS], axis=0)
        rows += [
            [f"{title}, {name}", *line.round(2).tolist(), float(mean(line))] for name, line in lines.items()
        ]
    print_table(f"{city}, seeds {seeds}", ["sigma (m) / sampling (s)", *judge.CELL_NAMES, "mean"], rows)

    p = np.concatenate([it["p_motorway"] for it in answers["whichroad"]])
    sure, truth = (p <= 0.01) | (p >= 0.99), np.concatenate([cell.on_motorway for cell in drives])
    print(f"\nSure: {sure.mean():.1%} of fixes, of which {((p > 0.5) != truth)[sure].mean():.3%} are wrong")


def _geometric(values: np.ndarray) -> float:
    return float(np.exp(np.log(values).mean()))


def seattle(folder: Path) -> None:
    for step in SEATTLE_STEPS_S:
        judge.run_judge("seattle.py", "thin", step, folder / f"{step}.csv")
    tracks = [pl.read_csv(folder / f"{step}.csv") for step in SEATTLE_STEPS_S]
    matcher = Matcher(judge.map_file("seattle"))

    def mismatch(metres: dict) -> float:
        driven = [(vehicle, way, float(length)) for vehicle, ways in metres.items() for way, length in ways]
        stretches = folder / "stretches.csv"
        pl.DataFrame(driven, ["vehicle", "way_id", "length_m"], orient="row").write_csv(stretches)
        return float(judge.run_judge("seattle.py", "score", stretches).partition("%")[0])

    rows = [["whichroad", *(mismatch(judge.metres_by_way(judge.match(matcher, it))) for it in tracks)]]
    for peer, sigma in SEATTLE_SIGMA_M.items():
        found = judge.ask_peer(peer + ":tidy" * (peer == "osrm"), "seattle", [(it, sigma) for it in tracks])
        rows.append([peer, *(mismatch(it["metres"]) for it in found)])
    print_table("Seattle, route mismatch (%)", ["", *(f"{step} s" for step in SEATTLE_STEPS_S)], rows)


def taxis() -> None:
    track = pl.read_csv(bench_data() / "data/tracks/porto_taxi.csv")
    matched = judge.match(Matcher(judge.map_file("porto")), track).fixes["status"] == "matched"
    print(f"\nPorto's taxis: {matched.mean():.2%} of {len(matched):,} fixes matched")


def main() -> None:
    for city, seeds in RUNS.items():
        ten_cells(city, seeds)
    with tempfile.TemporaryDirectory() as folder:
        seattle(Path(folder))
    taxis()

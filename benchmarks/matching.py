"""The reconciler against Valhalla, OSRM and fastmm, on simulated drives and GPS alone."""

from functools import partial

import numpy as np

from benchmarks import simulated
from benchmarks.matchers import PEERS, ask_peer, map_file, match
from benchmarks.measure import cpu_seconds, print_table
from whichroad.api import Matcher

# The model's numbers were tuned on Porto's seeds 1 to 4 and on Portland.
RUNS = {"porto": (7, 8, 9), "rhein-neckar": (7,)}


def ten_cells(city: str, seeds: tuple[int, ...]) -> None:
    drives = [cell for seed in seeds for cell in simulated.cells(city, seed)]
    matcher, answers = Matcher(map_file(city)), {"whichroad": []}
    for cell in drives:
        work = partial(match, matcher, cell.truth)
        answers["whichroad"].append(work().fixes | {"cpu_s": cpu_seconds(work, repeats=1)})
    for peer in PEERS:
        found = ask_peer(peer, city, [(cell.truth, cell.sigma) for cell in drives])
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
        lines["best peer"] = best([lines[peer] for peer in PEERS], axis=0)
        rows += [
            [f"{title}, {name}", *line.round(2).tolist(), float(mean(line))] for name, line in lines.items()
        ]
    print_table(f"{city}, seeds {seeds}", ["sigma (m) / sampling (s)", *simulated.CELL_NAMES, "mean"], rows)

    p = np.concatenate([it["p_motorway"] for it in answers["whichroad"]])
    sure, truth = (p <= 0.01) | (p >= 0.99), np.concatenate([cell.on_motorway for cell in drives])
    print(f"\nSure: {sure.mean():.1%} of fixes, of which {((p > 0.5) != truth)[sure].mean():.3%} are wrong")


def _geometric(values: np.ndarray) -> float:
    return float(np.exp(np.log(values).mean()))


def main() -> None:
    for city, seeds in RUNS.items():
        ten_cells(city, seeds)

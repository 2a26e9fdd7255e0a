"""The reconciler against Valhalla, OSRM and fastmm, on simulated drives and GPS alone."""

import numpy as np

from benchmarks import simulated
from benchmarks.matchers import PEERS, ask_peer, map_file, match
from benchmarks.measure import print_table
from whichroad.api import Matcher

# The model's numbers were tuned on Porto's seeds 1 to 4 and on Portland.
RUNS = {"porto": (7, 8, 9), "rhein-neckar": (7,)}


def ten_cells(city: str, seeds: tuple[int, ...]) -> None:
    drives = [cell for seed in seeds for cell in simulated.cells(city, seed)]
    matcher = Matcher(map_file(city))
    answers = {"whichroad": [match(matcher, cell.truth).fixes for cell in drives]}
    for peer in PEERS:
        found = ask_peer(peer, city, [(cell.truth, cell.sigma) for cell in drives])
        answers[peer] = [{"way_id": np.array(it["way_ids"])} for it in found]

    def by_cell(name: str, figure) -> np.ndarray:
        return np.reshape(list(map(figure, drives, answers[name])), (len(seeds), -1)).mean(axis=0)

    figures = {
        "errors (%)": lambda cell, it: 100 * cell.wrong(it["way_id"]).mean(),
        "wrong way (%)": lambda cell, it: 100 * (it["way_id"] != cell.truth["way_id"].to_numpy()).mean(),
    }
    rows = []
    for title, figure in figures.items():
        lines = {name: by_cell(name, figure) for name in answers}
        lines["best peer"] = np.min([lines[peer] for peer in PEERS], axis=0)
        rows += [
            [f"{title}, {name}", *line.round(2).tolist(), float(line.mean())] for name, line in lines.items()
        ]
    print_table(f"{city}, seeds {seeds}", ["sigma (m) / sampling (s)", *simulated.CELL_NAMES, "mean"], rows)

    p = np.concatenate([it["p_motorway"] for it in answers["whichroad"]])
    sure, truth = (p <= 0.01) | (p >= 0.99), np.concatenate([cell.on_motorway for cell in drives])
    print(f"\nSure: {sure.mean():.1%} of fixes, of which {((p > 0.5) != truth)[sure].mean():.3%} are wrong")


def main() -> None:
    for city, seeds in RUNS.items():
        ten_cells(city, seeds)

"""The judge's simulated drives, with their truth."""

import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.matchers import REPOSITORY, map_file
from benchmarks.measure import kept

CELLS = [(5, 10), (5, 30), (5, 60), (15, 1), (15, 10), (15, 30), (15, 60), (30, 10), (30, 30), (30, 60)]
CELL_NAMES = [f"{sigma}/{step}" for sigma, step in CELLS]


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
            part = folder.with_suffix(".part")
            settings = ["--rough", "--seed", str(self.seed), "--corridors", "40", "--trips", "20"]
            command = [
                sys.executable,
                "-m",
                "benchmarks.judge.simulate",
                map_file(self.city),
                part,
                *settings,
            ]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=REPOSITORY)
            part.rename(folder)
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

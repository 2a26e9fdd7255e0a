"""The simulated camera: stored descriptors of real photos that the `default` model was not trained on."""

import csv
from collections import defaultdict
from functools import cache
from importlib.resources import files

import numpy as np

from whichroad.messages.table import Column

RUN_S = 60  # for this long a camera shows neighbouring photos of one drive, so its mistakes come in runs
_SCENES = {"road": "local", "settlement": "local"}


@cache
def stored_views() -> tuple[str, dict[str, Column]]:
    """The codebook's id, and the descriptors of each scene in the order the photos were taken."""
    descriptors = defaultdict(list)
    with files("whichroad.simulation").joinpath("demo_views.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            descriptors[_SCENES.get(row["label"], row["label"])].append(bytes.fromhex(row["descriptor"]))
    return row["codebook"], {scene: np.array(codes, object) for scene, codes in descriptors.items()}


def film(scenes: Column, seconds: Column, rng: np.random.Generator) -> Column:
    """A descriptor for each moment's scene, or None where no photo of that scene is stored."""
    run = (seconds // RUN_S).astype(np.int64)
    photo = rng.integers(2**31, size=run[-1] + 1)[run] + np.arange(len(run))
    descriptors = np.full(len(scenes), None, object)
    for scene, stored in stored_views()[1].items():
        shown = scenes == scene
        descriptors[shown] = stored[photo[shown] % len(stored)]
    return descriptors

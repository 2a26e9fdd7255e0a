"""Real photos as the cameras of simulated drives, by the rule of the judge's blind.py.

A frame comes at most every 10 s, and one photo serves for 60 s under changing crops. Each photo's crops are
described once and reused, since describing a new crop for every fix of every run would take hours.
"""

import io
import random
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from benchmarks.judge.blind import save_crop
from benchmarks.judge.files import data_folder
from benchmarks.measure import kept
from whichroad.api import Descriptors, describe
from whichroad.models.files import open_model
from whichroad.stages.classifier.model import Model
from whichroad.training.dataset import Example, read_examples
from whichroad.training.trainer import Recipe, train

CROPS, HOLD_S, EVERY_S = 6, 60, 10
LABELS = {
    "motorway": ("highway",),
    "other": ("road", "settlement"),
    "jam": ("dense_traffic",),
    "tunnel": ("tunnel",),
}


def scenes(*conditions: str) -> list[Example]:
    return read_examples(data_folder() / "scenes/labels.csv", conditions)


@cache
def fold_a_model() -> Model:
    """Codebook, classifier and calibration all from fold A."""
    path = kept("fold-a-gist-sfv.npz")
    if not path.exists():
        path.write_bytes(train(scenes("fold=A"), Recipe(augment=1)).to_bytes())
    return open_model(path)


@dataclass(frozen=True)
class Album:
    codebook: str
    codes: dict[str, np.ndarray]  # by kind of road: (photos, crops, bytes)

    @classmethod
    def of(cls, model: Model, fold: str) -> "Album":
        path = kept(f"album-{model.codebook.id}-{fold}.npz")
        if not path.exists():
            photos = scenes("source=bdd100k", f"fold={fold}")
            by_kind = {kind: [it for it in photos if it.label in labels] for kind, labels in LABELS.items()}
            by_kind["jam"] = [
                it for it in by_kind["jam"] if "highway" in it.labels
            ]  # the jams are on motorways
            np.savez(
                path,
                **{
                    kind: [describe(_crops(it), model).codes for it in each] for kind, each in by_kind.items()
                },
            )
        return cls(model.codebook.id, dict(np.load(path)))

    def views(self, rows: pl.DataFrame, seed: int, *, lying: bool = False) -> Descriptors:
        """`rows` has `vehicle`, `time` and `class`, the kind of road. A lying camera ignores that."""
        rng, photos, last = random.Random(seed), {}, {}
        codes = np.zeros((len(rows), self.codes["other"].shape[2]), np.uint8)
        for row, (vehicle, time, kind) in enumerate(rows.select("vehicle", "time", "class").iter_rows()):
            if time - last.get(vehicle, 0) >= EVERY_S:
                last[vehicle], key = time, (vehicle, time // HOLD_S, None if lying else kind)
                if key not in photos:
                    photos[key] = rng.choice(self.codes[key[2] or rng.choice(["motorway", "other"])])
                codes[row] = photos[key][time // EVERY_S % CROPS]
        return Descriptors(codes, self.codebook)


def _crops(photo: Example) -> list[bytes]:
    rng, files = random.Random(photo.path.name), [io.BytesIO() for _ in range(CROPS)]
    for file in files:
        file.name = "crop.jpg"
        save_crop(photo.path, file, rng)
    return [file.getvalue() for file in files]

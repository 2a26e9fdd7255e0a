"""The paper's descriptor and classifier against their peers, and `learn`."""

import tempfile
import warnings
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from sklearn.svm import SVC

from benchmarks import simulated
from benchmarks.judge.files import data_folder
from benchmarks.matchers import map_file
from benchmarks.measure import WHICHROAD, cpu_seconds, print_table, run_command
from benchmarks.photos import Album, fold_a_model, scenes
from benchmarks.plain_descriptor import plain_descriptor
from whichroad.api import describe
from whichroad.models.files import open_model
from whichroad.stages.classifier.model import Model
from whichroad.training.dataset import read_examples
from whichroad.training.evaluation import evaluate
from whichroad.training.fitting import fit_classifier
from whichroad.training.learning import errors_of
from whichroad.training.metrics import mean_of_known
from whichroad.training.trainer import Recipe, train


def speed() -> None:
    examples, model = scenes("source=bdd100k", "fold=B"), open_model("paper")
    frames = [cv2.resize(cv2.imread(str(it.path), cv2.IMREAD_GRAYSCALE), (640, 480)) for it in examples[:60]]
    full, small = plain_descriptor(480, 640, 8, 256), plain_descriptor(240, 240, 4, 128)
    ways = {
        "whichroad": lambda: describe(frames, model),
        "VLFeat and SciPy": lambda: list(map(full, frames)),
        "the same, shrinking first as whichroad does": lambda: [
            small(cv2.resize(it, (240, 240))) for it in frames
        ],
    }
    costs = {name: 1000 * cpu_seconds(work, 5) / len(frames) for name, work in ways.items()}
    print_table(
        "A 640x480 frame",
        ["", "CPU ms", "ratio"],
        [[name, ms, ms / costs["whichroad"]] for name, ms in costs.items()],
    )

    known, model = scenes("fold=A"), fold_a_model()
    codes = describe([it.path for it in known], model).codes
    labels, drives = [it.label for it in known], [it.group for it in known]
    model = Model(model.codebook, fit_classifier(model.codebook, codes, labels, drives))
    with warnings.catch_warnings(action="ignore"):
        peer = SVC(C=10, probability=True).fit(model.codebook.decode(codes), labels)
    batch = np.tile(describe([it.path for it in examples], model).codes, (10, 1))
    ways = {
        "whichroad": lambda: model.classify(batch),
        "scikit-learn": lambda: peer.predict_proba(model.codebook.decode(batch)),
    }
    costs = {name: 1e6 * cpu_seconds(work) / len(batch) for name, work in ways.items()}
    print_table(
        "Classifying, fitted on the same rows",
        ["", "CPU µs", "ratio"],
        [[name, us, us / costs["whichroad"]] for name, us in costs.items()],
    )


def eight_scenes() -> None:
    labels = data_folder() / "eight-scenes/labels.csv"
    known, unseen = (read_examples(labels, [f"split={part}"]) for part in ("train", "test"))
    results = {name: evaluate(train(known, Recipe(name)), unseen) for name in ("gist-sfv", "mobilenet")}
    rows = [[name, it.accuracy, mean_of_known(it.precisions)] for name, it in results.items()]
    print_table(
        "Eight scenes at 48 bytes, by `train` and `evaluate`", ["descriptor", "accuracy (%)", "mAP (%)"], rows
    )


def learning(folder: Path) -> None:
    current, drives = open_model("paper"), [simulated.Drives("porto", seed, 15, 10) for seed in (7, 8)]
    truth = pl.concat(it.truth.with_columns(pl.col("vehicle") + f"-{it.seed}") for it in drives)
    views = Album.of(current, "A").views(truth, 1)
    codes = pl.Series([code.tobytes().hex() for code in views.codes])
    track = truth.select("vehicle", "time", "lat", "lon", descriptor=codes, codebook=pl.lit(views.codebook))
    track.write_csv(folder / "fleet.csv")
    cost = run_command(
        [*WHICHROAD, "learn", folder / "fleet.csv", "--map", map_file("porto"), "--out", folder / "m"]
    )
    unseen = scenes("source=bdd100k", "fold=B", "label=highway,road,settlement")
    codes = describe([it.path for it in unseen], current).codes
    labels = np.array(["highway" if it.label == "highway" else "road" for it in unseen])
    before, after = (
        errors_of(it, codes, labels).highway_or_local for it in (current, open_model(folder / "m"))
    )
    print(f"\n`learn`, {len(track):,} views, {cost.cpu_s:.0f} CPU s: error from {before:.1%} to {after:.1%}")


def main() -> None:
    speed()
    eight_scenes()
    with tempfile.TemporaryDirectory() as folder:
        learning(Path(folder))

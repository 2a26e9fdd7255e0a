"""The shipped models on a camera that they never saw, what they cost, and what the small ones learn."""

import cv2
import numpy as np

from benchmarks.judge.files import data_folder
from benchmarks.measure import WHICHROAD, cpu_seconds, print_table, run_command
from benchmarks.photos import scenes
from libdescriptor.parts.siglip import SIDE, Siglip
from whichroad.api import describe
from whichroad.messages.observations import SCENES
from whichroad.models.files import SHIPPED, open_model
from whichroad.stages.classifier.model import Model
from whichroad.training.dataset import describe_examples
from whichroad.training.evaluation import evaluation_of
from whichroad.training.learning import errors_of
from whichroad.training.progress import QUIET
from whichroad.training.teaching import LEAST_PRIOR, labelled_by
from whichroad.training.trainer import Recipe, train

LARGE = ("highway", "road", "settlement", "overpass", "dense_traffic")
TUNNELS = ("tunnel", "tunnel_exit")


def accuracy() -> None:
    models = {name: open_model(name) for name in SHIPPED}
    footage = labelled_by(models["default"], scenes("source=bdd100k", "fold=A"))
    for name in ("default-mobilenet", "paper"):
        models[f"{name}, taught"] = train(
            footage, Recipe(codebook=models[name].codebook, least_prior=LEAST_PRIOR)
        )
    summaries, precisions = zip(*(scores_of(name, model) for name, model in models.items()), strict=True)
    header = ["model", "highway-or-local error", "accuracy", "mAP", "tunnels", "unknown", "calibration error"]
    print_table("BDD100K, fold B (%)", header, summaries)
    print_table("Average precision (%)", ["model", *SCENES], precisions)


def scores_of(name: str, model: Model) -> tuple[list[object], list[object]]:
    examples, codes = describe_examples(model.codebook, scenes("source=bdd100k", "fold=B"), QUIET)
    result = evaluation_of(model, examples, codes)
    labels, answers = np.array(result.labels), np.array([*model.classes, "unknown"])[result.answers]
    plain = np.isin(labels, LARGE[:3])
    errors = errors_of(model, codes[plain], np.where(labels[plain] == "highway", "highway", "road"))
    by_class = dict(zip(model.classes, result.precisions.tolist(), strict=True))
    summary = [
        100 * errors.highway_or_local,
        result.accuracy,
        np.mean([by_class[it] for it in LARGE]),
        100 * np.isin(answers[np.isin(labels, TUNNELS)], TUNNELS).mean(),
        100 * (answers == "unknown").mean(),
        100 * _calibration_error(model, codes[plain], labels[plain] == "highway"),
    ]
    return [name, *map(float, summary)], [name, *(by_class.get(it, "") for it in SCENES)]


def _calibration_error(model: Model, codes: np.ndarray, is_highway: np.ndarray) -> float:
    """The mean gap between the chance of highway against local and how often it is so, in ten bins."""
    logs = model.classify(codes)[:, [model.classes.index(it) for it in LARGE[:3]]]
    highway, *local = np.nan_to_num(np.exp(logs), nan=1).T
    chances = highway / (highway + np.mean(local, axis=0))
    weights = 0.5 / np.where(is_highway, is_highway.sum(), (~is_highway).sum())
    bins = np.minimum(10 * chances, 9).astype(int)
    return float(np.abs(np.bincount(bins, weights * (chances - is_highway))).sum())


def costs() -> None:
    photos = [it.path for it in scenes("source=bdd100k", "fold=B")[:10]]
    frames = [cv2.resize(cv2.imread(str(it), cv2.IMREAD_COLOR_RGB), (640, 480)) for it in photos]
    network, pixels = Siglip()._network, np.random.default_rng(0).random((1, 3, SIDE, SIDE), np.float32)
    rows = [["SigLIP's int8 network alone", 1000 * cpu_seconds(lambda: network(pixels), 10), "", ""]]
    for name in SHIPPED:
        model = open_model(name)
        batch = np.tile(describe(frames, model).codes, (400, 1))
        frame_s = np.mean([cpu_seconds(lambda it=it, model=model: describe([it], model)) for it in frames])
        classify_s = cpu_seconds(lambda model=model, batch=batch: model.classify(batch), 10) / len(batch)
        video = data_folder() / "footage/highway_no_gps.mp4"
        peak_mb = run_command([*WHICHROAD, "classify", video, "--model", name]).peak_mb
        rows.append([name, 1000 * float(frame_s), 1e6 * classify_s, round(peak_mb)])
    header = ["", "a 640x480 frame, CPU ms", "classifying a descriptor, CPU µs", "`classify`, peak MB"]
    print_table("Costs", header, rows)


def main() -> None:
    accuracy()
    costs()

"""What each descriptor keeps at 8 to 48 bytes, by each quantiser, and what a frame costs."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from libdescriptor.frames import read_frame
from libdescriptor.stored import Floats
from whichroad.results.markdown import markdown_table
from whichroad.stages.classifier.svm import Scores
from whichroad.training.coding import fit_code, fit_standardisation
from whichroad.training.descriptors import descriptor_named
from whichroad.training.metrics import mean_of_known
from whichroad.training.plots import draw_by_size
from whichroad.training.progress import Progress
from whichroad.training.studies.protocol import Experiment, mean_of_runs

_SIZES = (8, 16, 32, 48)
_LARGE_CLASS = 100  # images
_TIMED_FRAMES = 60

Setting = tuple[str, str, int]  # descriptor, quantiser and bytes


def study_sizes(runs: Sequence[Experiment], descriptors: Sequence[str], out: Path, progress: Progress) -> str:
    """Returns the table, and draws the plot in `out`."""
    results: dict[Setting, list[Scores]] = defaultdict(list)
    for run in runs:
        for name in descriptors:
            for setting, vectors in _coded(run, name, run.pooled(name, progress)):
                scores = run.fitted("svm", vectors)(vectors[run.test])
                results[setting].append(np.append(run.precisions(scores), run.accuracy(run.test, scores)))
    counts = Counter(example.label for example in runs[0].examples)
    is_large, rows = np.array([counts[name] >= _LARGE_CLASS for name in runs[0].classes]), []
    costs = {name: _milliseconds(runs[0], name) for name in descriptors}
    curves: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for (name, quantiser, size), each in results.items():
        *precisions, accuracy = mean_of_runs(each).tolist()
        mean = mean_of_known(np.array(precisions))
        rows.append([name, quantiser, size, mean, mean_of_known(np.array(precisions)[is_large]), accuracy])
        if size in _SIZES:
            curves[f"{name}, {costs[name]:.1f} ms a frame"][quantiser][size] = mean
    draw_by_size(curves, out / "by-size.png")
    header = [
        "descriptor",
        "quantiser",
        "bytes",
        "mAP (%)",
        f"mAP, classes of {_LARGE_CLASS}+",
        "accuracy (%)",
    ]
    return markdown_table(header, rows)


def _coded(run: Experiment, name: str, pooled: Floats) -> Iterator[tuple[Setting, Floats]]:
    alike, known = descriptor_named(name).alike, pooled[run.known]
    yield (name, "none", pooled[0].nbytes), fit_standardisation(known, alike=alike)(pooled)
    codes = [(quantiser, size) for quantiser in ("pca", "pq") for size in _SIZES]
    for kind, size in [("paper", 48)] * (pooled.shape[1] == 128) + codes:
        projection, quantiser = fit_code(known, size, kind, alike, run.seed)
        yield (name, kind, size), quantiser.decode(quantiser.encode(projection(pooled)))


def _milliseconds(run: Experiment, name: str) -> float:
    """Of CPU, from a shrunk frame to its pooled vector."""
    frames = [read_frame(run.examples[row].path) for row in run.known[:_TIMED_FRAMES]]
    pooler = descriptor_named(name).fit(frames, run.seed)
    with threadpool_limits(1):
        pooler(frames[0])
        start = time.thread_time()
        for frame in frames:
            pooler(frame)
        return 1000 * (time.thread_time() - start) / len(frames)

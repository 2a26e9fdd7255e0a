"""Plots of how well models do."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve

from whichroad.messages.observations import UNKNOWN_SCENE
from whichroad.stages.classifier.svm import Scores
from whichroad.training.evaluation import Evaluation


def draw_evaluation(result: Evaluation, folder: Path) -> list[Path]:
    return [
        _saved(_precision_recall(result), folder / "precision-recall.png"),
        _saved(_confusion(result), folder / "confusion.png"),
    ]


def draw_by_class(classes: Sequence[str], precisions: Mapping[str, Scores], path: Path) -> Path:
    """A group of bars for each class, with a bar for each descriptor."""
    figure = Figure((9, 4), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(precisions)
    for number, (name, values) in enumerate(precisions.items()):
        axes.bar(np.arange(len(classes)) - 0.4 + (number + 0.5) * width, values, width, label=name)
    axes.set_xticks(range(len(classes)), map(_plain, classes))
    axes.set(ylabel="average precision (%)", ylim=(0, 100))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return _saved(figure, path)


def draw_by_size(curves: Mapping[str, Mapping[str, Mapping[int, float]]], path: Path) -> Path:
    """mAP by descriptor, quantiser and bytes: a colour for each descriptor, a line for each quantiser."""
    figure = Figure((9, 4.5), layout="constrained")
    axes, styles = figure.subplots(), {"pca": "o-", "pq": "s--", "paper": "*"}
    for number, (descriptor, quantisers) in enumerate(curves.items()):
        for name, points in quantisers.items():
            line = list(points), list(points.values()), styles[name]
            axes.plot(
                *line, color=f"C{number}", markersize=6 + 7 * (name == "paper"), label=f"{descriptor}: {name}"
            )
    axes.set(xlabel="bytes", ylabel="mean average precision (%)", xticks=[8, 16, 32, 48])
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    return _saved(figure, path)


def _precision_recall(result: Evaluation) -> Figure:
    figure = Figure((7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    for column in np.flatnonzero(result.targets.any(axis=0)):
        precision, recall, _ = precision_recall_curve(result.targets[:, column], result.scores[:, column])
        name = f"{_plain(result.classes[column])} ({result.precisions[column]:.1f})"
        axes.step(recall, precision, where="post", label=name)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    figure.legend(loc="outside right upper", title="class (AP, %)", frameon=False)
    return figure


def _confusion(result: Evaluation) -> Figure:
    confusion, answers = result.confusion(), [*result.classes, UNKNOWN_SCENE]
    counts = np.array(list(confusion.values()))
    shares = counts / counts.sum(axis=1, keepdims=True)
    figure = Figure((2.5 + 0.55 * len(answers), 1.8 + 0.5 * len(counts)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(count or ""), ha="center", va="center", color=colour)
    axes.set_xticks(range(len(answers)), map(_plain, answers), rotation=40, ha="right")
    axes.set_yticks(range(len(counts)), map(_plain, confusion))
    axes.set(xlabel="answer", ylabel="true label")
    return figure


def _plain(label: str) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return label.replace("$", r"\$").replace("_", " ")


def _saved(figure: Figure, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    return path

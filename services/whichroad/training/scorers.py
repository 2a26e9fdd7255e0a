"""Fitting SVMs and forests with scikit-learn, and keeping them as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from libdescriptor.stored import Floats
from whichroad.stages.classifier.forest import Forest
from whichroad.stages.classifier.svm import MAX_GRID_LENGTH, Scores, Svm, on_grid
from whichroad.training.metrics import Targets, average_precisions, mean_of_known
from whichroad.training.progress import QUIET, Progress
from whichroad.training.splits import Rows

_TYPICAL_GRID_LENGTH = MAX_GRID_LENGTH / 4
_TREES = 150


@dataclass(frozen=True)
class SvmSettings:
    sharpness: float  # gamma times the total variance of the features
    cost: float

    def fit(self, vectors: Floats, targets: Targets, seed: int) -> Svm:
        mean_square = float(np.square(vectors).sum(axis=1).mean())
        grid_step = max(np.sqrt(mean_square), 1e-6) / _TYPICAL_GRID_LENGTH
        points = on_grid(vectors, grid_step).astype(np.float64)
        gamma = self.sharpness / max(points.var(axis=0).sum(), 1)
        weights, intercepts = one_versus_rest(rbf_kernel(points, gamma=gamma), targets, self.cost)
        used = np.asarray(weights.any(axis=1))
        used[0] = True  # an Svm needs a support vector, even if no class could be fitted
        return Svm(float(grid_step), float(gamma), points[used].astype(np.int16), weights[used], intercepts)


@dataclass(frozen=True)
class ForestSettings:
    breadth: float  # features tried at each split, over the square root of their number

    def fit(self, vectors: Floats, targets: Targets, seed: int) -> Forest:
        """A row with several labels is given once for each, and they share its weight."""
        rows, labels = np.nonzero(targets)
        tried = int(np.clip(self.breadth * np.sqrt(vectors.shape[1]), 1, vectors.shape[1]))
        forest = RandomForestClassifier(_TREES, max_features=tried, min_samples_leaf=2, random_state=seed)
        forest.fit(vectors[rows], labels, sample_weight=1 / targets.sum(axis=1)[rows])
        return forest_as_arrays(forest, targets.shape[1])


Settings = SvmSettings | ForestSettings

# The first of each is used where the data allow no validation.
GRIDS: dict[str, Sequence[Settings]] = {
    "svm": [SvmSettings(sharpness, cost) for sharpness, cost in product((0.3, 0.1, 0.9), (3, 10))],
    "forest": [ForestSettings(1), ForestSettings(2)],
}


def one_versus_rest(kernel: Scores, targets: Targets, cost: float) -> tuple[Scores, Scores]:
    """Weights and intercepts such that the margins are `kernel @ weights + intercepts`."""
    weights, intercepts = np.zeros(targets.shape), np.where(targets.all(axis=0), 1.0, -1.0)
    for column, wanted in enumerate(targets.T):
        if 0 < wanted.sum() < len(wanted):
            machine = SVC(C=cost, kernel="precomputed").fit(kernel, wanted)
            weights[machine.support_, column] = machine.dual_coef_[0]
            intercepts[column] = machine.intercept_[0]
    return weights, intercepts


def forest_as_arrays(forest: RandomForestClassifier, class_count: int) -> Forest:
    """The forest's labels must be column numbers under `class_count`."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, name) for tree in trees])

    children = np.column_stack([joined("children_left"), joined("children_right")])
    is_leaf = children[:, :1] < 0
    children = np.where(is_leaf, np.arange(sum(sizes))[:, None], children + np.repeat(roots, sizes)[:, None])
    shares = np.zeros((sum(sizes), class_count), np.float32)
    shares[:, forest.classes_] = joined("value")[:, 0] * is_leaf
    features = np.maximum(joined("feature"), 0).astype(np.int32)
    return Forest(
        forest.n_features_in_,
        roots.astype(np.int32),
        features,
        joined("threshold"),
        children.astype(np.int32),
        shares,
    )


def held_out_scores(
    settings: Settings, vectors: Floats, targets: Targets, splits: Sequence[tuple[Rows, Rows]], seed: int
) -> tuple[Rows, Scores]:
    """The held-out rows whose classes were all in their training rows, and their scores."""
    rows, scores = [np.empty(0, np.intp)], [np.empty((0, targets.shape[1]))]
    for training, held in splits:
        fair = held[~targets[held][:, ~targets[training].any(axis=0)].any(axis=1)]
        if len(fair):
            rows.append(fair)
            scores.append(settings.fit(vectors[training], targets[training], seed)(vectors[fair]))
    return np.concatenate(rows), np.concatenate(scores)


def tune(
    kind: str,
    vectors: Floats,
    targets: Targets,
    splits: Sequence[tuple[Rows, Rows]],
    seed: int,
    progress: Progress = QUIET,
    *,
    finely: bool = False,
) -> Settings:
    """The settings with the best mean average precision on the held-out rows.

    `finely` also tries the kernel widths halfway between the best on the grid and its neighbours.
    """

    @cache
    def merit(settings: Settings) -> float:
        rows, scores = held_out_scores(settings, vectors, targets, splits, seed)
        return float(np.nan_to_num(mean_of_known(average_precisions(targets[rows], scores))))

    best = max(progress.over("tuning", GRIDS[kind]), key=merit)
    if finely and isinstance(best, SvmSettings):
        return max((replace(best, sharpness=best.sharpness * it) for it in (1, 3**-0.5, 3**0.5)), key=merit)
    return best

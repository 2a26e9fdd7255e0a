"""Average precision, with several labels allowed on one image."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

from whichroad.stages.classifier.svm import Scores

Targets = NDArray[np.bool_]  # (rows, classes)


def targets_of(labels: Sequence[Sequence[str]], classes: Sequence[str]) -> Targets:
    return np.array([[name in row for name in classes] for row in labels], bool).reshape(-1, len(classes))


def average_precisions(targets: Targets, scores: Scores) -> Scores:
    """For each class, in percent. NaN where no row has the class, or every row has."""
    return np.array(
        [
            100 * average_precision_score(wanted, score) if 0 < wanted.sum() < len(wanted) else np.nan
            for wanted, score in zip(targets.T, scores.T, strict=True)
        ]
    )


def mean_of_known(values: Scores) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan

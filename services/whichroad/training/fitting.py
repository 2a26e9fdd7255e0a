"""A calibrated classifier for an existing codebook, from codes alone."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from libdescriptor.codebook import Codebook, is_blank
from libdescriptor.quantisers import Codes
from whichroad.errors import InputError
from whichroad.stages.classifier.model import Calibration, Classifier, log_softmax
from whichroad.stages.classifier.svm import Scores
from whichroad.training.familiarity import fit_region
from whichroad.training.metrics import Targets, targets_of
from whichroad.training.progress import QUIET, Progress
from whichroad.training.scorers import held_out_scores, tune
from whichroad.training.splits import Names, balanced_sample, folds

# An SVM's kernel matrix grows with the square of its rows, and its cost per frame with their number.
MAX_FITTED_ROWS = 8000
_MAX_TUNING_ROWS = 2400

_USUAL_SLOPE = 1.5
_SLOPE_DEVIATION = 0.15  # of one class's slope from the others'


def fit_classifier(
    codebook: Codebook,
    codes: Codes,
    labels: Sequence[str | Sequence[str]],
    groups: Names,
    seed: int = 0,
    *,
    kind: str = "svm",
    terms: str = "",
    least_prior: float = 0,
    progress: Progress = QUIET,
) -> Classifier:
    """`codes` is (rows, code_bytes). A row has one label, or several with the main one first.

    Settings and calibration come from cross-validation that keeps each group on one side. Blank codes are
    left out, and past MAX_FITTED_ROWS the largest classes are thinned.
    Raises InputError with fewer than two classes.
    """
    seen = np.flatnonzero(~is_blank(codes))
    label_sets = [(label,) if isinstance(label, str) else label for label in labels]
    main = np.array([label_sets[row][0] for row in seen], str)
    classes, examples = np.unique(main, return_counts=True)
    if len(classes) < 2:
        raise InputError(f"only {len(classes)} class has usable images; training needs at least two")

    sample = balanced_sample(main, MAX_FITTED_ROWS, seed)
    rows, main = seen[sample], main[sample]
    vectors, drives = np.ascontiguousarray(codebook.decode(codes[rows])), np.asarray(groups)[rows]
    targets = targets_of([label_sets[row] for row in rows], classes.tolist())

    few = balanced_sample(main, _MAX_TUNING_ROWS, seed)
    settings = tune(
        kind, vectors[few], targets[few], folds(main[few], drives[few], seed), seed, progress, finely=True
    )
    progress.advance("fitting", 0, 2)
    splits = folds(main, drives, seed)
    held, scores = held_out_scores(settings, vectors, targets, splits, seed)
    for name in classes[~targets[held].any(axis=0)]:
        progress.warn(
            f"{name} comes from too few drives to be validated, so its probability is not calibrated"
        )
    progress.advance("fitting", 1, 2)
    scorer = settings.fit(vectors, targets, seed)
    progress.advance("fitting", 2, 2)
    evidence = drive_evidence(targets, main, drives)
    prior = np.maximum(evidence.sum(axis=0) / evidence.sum(), least_prior)
    return Classifier(
        codebook=codebook.id,
        classes=tuple(classes.tolist()),
        examples=tuple(examples.tolist()),
        scorer=scorer,
        calibration=fit_calibration(scores, evidence[held], prior),
        familiarity=fit_region(vectors, splits),
        terms=terms,
    )


def fit_calibration(scores: Scores, evidence: Scores, prior: Scores) -> Calibration:
    """Fit the posterior to held-out scores, then divide the prior out. `evidence` weighs each row's labels.

    Weighting the classes equally would do the same, but lets a handful of rare images steer the fit.
    """
    count, weights = len(prior), evidence.sum(axis=1, keepdims=True)

    def loss(parameters: Scores) -> tuple[float, Scores]:
        shared, own, offsets = parameters[0], parameters[1 : count + 1], parameters[count + 1 :]
        logs = log_softmax(scores * (_USUAL_SLOPE + shared + own * _SLOPE_DEVIATION) + offsets)
        excess = weights * np.exp(logs) - evidence
        by_slope = (excess * scores).sum(axis=0)
        gradient = np.concatenate([[by_slope.sum()], by_slope * _SLOPE_DEVIATION, excess.sum(axis=0)])
        return float(parameters @ parameters / 2 - (evidence * logs).sum()), parameters + gradient

    best = minimize(loss, np.zeros(2 * count + 1), jac=True, method="L-BFGS-B").x
    slopes = np.maximum(_USUAL_SLOPE + best[0] + best[1 : count + 1] * _SLOPE_DEVIATION, 0)
    return Calibration(slopes, best[count + 1 :] - np.log(prior))


def drive_evidence(targets: Targets, labels: Names, groups: Names) -> Scores:
    """Each row's weight by class. n images of one class and drive err together, so they weigh sqrt(n)."""
    _, cell, sizes = np.unique(
        np.column_stack([labels, groups]), axis=0, return_inverse=True, return_counts=True
    )
    return np.asarray(targets / (targets.sum(axis=1) * np.sqrt(sizes[cell.ravel()]))[:, None])

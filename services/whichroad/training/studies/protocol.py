"""The protocol of Sikirić et al.: tune on a quarter against a quarter, refit on both, test on the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from libdescriptor.stored import Floats
from whichroad.errors import InputError
from whichroad.stages.classifier.svm import Scores
from whichroad.training.dataset import Example, map_frames
from whichroad.training.descriptors import descriptor_named
from whichroad.training.metrics import Targets, average_precisions, targets_of
from whichroad.training.progress import Progress
from whichroad.training.scorers import tune
from whichroad.training.splits import Rows, folds
from whichroad.training.trainer import fit_pooler


@dataclass(frozen=True, eq=False)
class Experiment:
    """One split of the examples."""

    examples: Sequence[Example]
    classes: list[str]
    targets: Targets
    training: Rows
    validation: Rows
    test: Rows
    seed: int

    @property
    def known(self) -> Rows:
        """The rows that anything may be fitted to, in no order."""
        return np.random.default_rng(self.seed).permutation(np.append(self.training, self.validation))

    def pooled(self, descriptor: str, progress: Progress) -> Floats:
        """Each example's vector. One that shows nothing gets the known rows' mean."""
        known = [self.examples[row] for row in self.known]
        pooler = fit_pooler(descriptor_named(descriptor), known, self.seed, progress)
        rows = np.array(
            [row for _, row in map_frames(lambda _, frame: pooler(frame), self.examples, progress)]
        )
        return np.where(np.isnan(rows), np.nanmean(rows[self.known], axis=0), rows)

    def fitted(self, kind: str, vectors: Floats) -> Callable[[Floats], Scores]:
        settings = tune(kind, vectors, self.targets, [(self.training, self.validation)], self.seed)
        return settings.fit(vectors[self.known], self.targets[self.known], self.seed)

    def precisions(self, test_scores: Scores) -> Scores:
        return average_precisions(self.targets[self.test], test_scores)

    def accuracy(self, rows: Rows, scores: Scores) -> float:
        return 100 * float(self.targets[rows, scores.argmax(axis=1)].mean())


def experiments(examples: Sequence[Example], seeds: int, progress: Progress) -> list[Experiment]:
    """Of the readable examples. A `split` column with train, test and perhaps validation is obeyed."""
    examples = [example for example, _ in map_frames(lambda *_: None, examples, progress)]
    classes = sorted({example.label for example in examples})
    if len(classes) < 2:
        raise InputError("a study needs readable images of at least two classes")
    targets = targets_of([example.labels for example in examples], classes)
    return [Experiment(examples, classes, targets, *_split(examples, seed), seed) for seed in range(seeds)]


def mean_of_runs(runs: Sequence[Scores]) -> Scores:
    """A class with no test image in a run is NaN there, and is averaged over the other runs."""
    return np.asarray(np.ma.masked_invalid(runs).mean(axis=0).filled(np.nan))


def _split(examples: Sequence[Example], seed: int) -> tuple[Rows, Rows, Rows]:
    given = np.array([example.columns.get("split", "").lower() for example in examples])
    training, validation, test = (
        np.flatnonzero(np.char.startswith(given, s)) for s in ("train", "val", "test")
    )
    if not (len(training) and len(test)):
        test, training = _halves(examples, np.arange(len(examples)), seed)
    elif len(validation):
        return training, validation, test
    return *_halves(examples, training, seed), test


def _halves(examples: Sequence[Example], rows: Rows, seed: int) -> tuple[Rows, Rows]:
    pairs = folds([examples[row].label for row in rows], [examples[row].group for row in rows], seed, 2)
    if not pairs:
        raise InputError("too few drives or images to split for training, validation and test; give more")
    first, second = pairs[seed % len(pairs)]
    return rows[first], rows[second]

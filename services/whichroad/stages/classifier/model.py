"""The classifier, and the model: a classifier with the codebook that it reads."""

from dataclasses import dataclass

import numpy as np

from libdescriptor.codebook import Codebook, is_blank
from libdescriptor.errors import DescriptorError
from libdescriptor.quantisers import Codes
from libdescriptor.stored import Doubles, Floats, Stored, require
from whichroad.stages.classifier.familiarity import Familiarity, Screen
from whichroad.stages.classifier.forest import Forest
from whichroad.stages.classifier.linear import Linear
from whichroad.stages.classifier.svm import Scores, Svm

_ROWS_AT_A_TIME = 2048  # a row takes some fifty times its code while it is worked on


@dataclass(frozen=True, eq=False)
class Calibration:
    """Scores to log-probabilities, as if every class were equally common."""

    slopes: Doubles  # (classes,)
    offsets: Doubles  # (classes,)

    def __post_init__(self) -> None:
        require(self.slopes.shape == self.offsets.shape == (self.offsets.size,), "calibration")

    def __call__(self, scores: Scores) -> Scores:
        return log_softmax(scores * self.slopes + self.offsets)


@dataclass(frozen=True, eq=False)
class Classifier(Stored):
    codebook: str  # the id of the only codebook whose codes it can read
    classes: tuple[str, ...]
    examples: tuple[int, ...]  # training images of each class
    scorer: Svm | Forest | Linear
    calibration: Calibration
    familiarity: Familiarity | Screen
    terms: str = ""  # of use, inherited from the training data

    def __post_init__(self) -> None:
        require(len(self.classes) == len(self.examples) == len(self.calibration.offsets), "classes")
        require(self.scorer.shape == (self.familiarity.feature_count, len(self.classes)), "classifier")

    def log_probabilities(self, vectors: Floats) -> Scores:
        """(rows, features) to (rows, classes), with NaN for a row unlike anything in training."""
        result = self.calibration(self.scorer(vectors))
        result[self.familiarity.rejects(vectors)] = np.nan
        return result


@dataclass(frozen=True, eq=False)
class Model(Stored):
    codebook: Codebook
    classifier: Classifier

    def __post_init__(self) -> None:
        if self.classifier.codebook != self.codebook.id:
            raise DescriptorError(
                f"the classifier reads codebook {self.classifier.codebook}, not {self.codebook.id}"
            )
        require(self.classifier.scorer.shape[0] == self.codebook.feature_count, "number of features")

    @property
    def classes(self) -> tuple[str, ...]:
        return self.classifier.classes

    def classify(self, codes: Codes) -> Scores:
        """(rows, code_bytes) to log-probabilities without the training prior; NaN for an unknown scene."""
        result = np.empty((len(codes), len(self.classes)))
        for first in range(0, len(codes), _ROWS_AT_A_TIME):
            rows = slice(first, first + _ROWS_AT_A_TIME)
            result[rows] = self.classifier.log_probabilities(self.codebook.decode(codes[rows]))
        result[is_blank(codes)] = np.nan
        return result


def log_softmax(logits: Scores) -> Scores:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))

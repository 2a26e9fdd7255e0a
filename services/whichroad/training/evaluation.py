"""How well a model names labelled images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from libdescriptor.quantisers import Codes
from whichroad.errors import InputError
from whichroad.messages.observations import UNKNOWN_SCENE
from whichroad.results.markdown import markdown_table
from whichroad.stages.classifier.model import Model
from whichroad.stages.classifier.stage import plain_name
from whichroad.stages.classifier.svm import Scores
from whichroad.training.dataset import Example, describe_examples
from whichroad.training.metrics import Targets, average_precisions, mean_of_known, targets_of
from whichroad.training.progress import QUIET, Progress

_UNKNOWN_SCORE = -1e3  # ranks last for every class


@dataclass(frozen=True, eq=False)
class Evaluation:
    classes: tuple[str, ...]
    labels: list[str]  # each image's main one, which the model may lack
    targets: Targets
    scores: Scores

    @property
    def precisions(self) -> Scores:
        return average_precisions(self.targets, self.scores)

    @property
    def answers(self) -> NDArray[np.intp]:
        """Each image's likeliest class, or the number of classes for an unknown scene."""
        return np.where(self.scores[:, 0] == _UNKNOWN_SCORE, len(self.classes), self.scores.argmax(axis=1))

    @property
    def accuracy(self) -> float:
        """In percent. Any of an image's labels is right, and an unknown scene is wrong."""
        right = np.pad(self.targets, ((0, 0), (0, 1)))[np.arange(len(self.labels)), self.answers]
        return 100 * float(right.mean())

    def confusion(self) -> dict[str, list[int]]:
        labels, answers = np.array(self.labels), self.answers
        return {
            label: np.bincount(answers[labels == label], minlength=len(self.classes) + 1).tolist()
            for label in sorted(set(self.labels))
        }

    def as_text(self) -> str:
        by_class = zip(self.classes, self.targets.sum(axis=0).tolist(), self.precisions.tolist(), strict=True)
        confusion = [[label, *counts] for label, counts in self.confusion().items()]
        unknown = int((self.answers == len(self.classes)).sum())
        return "\n\n".join(
            [
                markdown_table(["class", "images", "AP (%)"], by_class),
                f"mAP {mean_of_known(self.precisions):.1f}%, accuracy {self.accuracy:.1f}% "
                f"on {len(self.labels):,} images, counting {unknown:,} unknown as wrong",
                markdown_table(["true \\ answer", *self.classes, UNKNOWN_SCENE], confusion),
            ]
        )


def evaluate(model: Model, examples: Sequence[Example], progress: Progress = QUIET) -> Evaluation:
    return evaluation_of(model, *describe_examples(model.codebook, examples, progress))


def evaluation_of(model: Model, described: Sequence[Example], codes: Codes) -> Evaluation:
    spelling = {plain_name(name): name for name in model.classes}
    labels = [[spelling.get(plain_name(name), name) for name in example.labels] for example in described]
    targets = targets_of(labels, model.classes)
    if not targets.any():
        raise InputError(f"no readable image has one of the model's labels: {', '.join(model.classes)}")
    scores = np.nan_to_num(model.classify(codes), nan=_UNKNOWN_SCORE)
    return Evaluation(model.classes, [names[0] for names in labels], targets, scores)

"""Classes from sentences: the file of `train --words`, and where its sentences point in SigLIP's space."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from libdescriptor.parts.siglip import Siglip
from libdescriptor.projection import Projection
from whichroad.errors import InputError
from whichroad.messages.observations import UNKNOWN_SCENE
from whichroad.models.files import open_model
from whichroad.stages.classifier.familiarity import Screen
from whichroad.stages.classifier.linear import Linear
from whichroad.stages.classifier.stage import plain_name
from whichroad.stages.classifier.svm import Scores
from whichroad.training.dataset import read_lines

SHIPPED_CLASSES = "default"  # in place of a file

_MAX_SENTENCES = 1000
_USELESS_NATS = 2  # a view is useless only if it fits that this much better: many road views show a dashboard


@dataclass(frozen=True, eq=False)
class Meanings:
    """Logits of an image's embedding: one for each class, and then one for each kind of useless view."""

    classes: tuple[str, ...]
    looks: Linear

    @classmethod
    def of_default(cls) -> Self:
        """Its code spans its own directions, so they can be recovered whole."""
        model = open_model("default")
        projection, screen = model.codebook.projection, model.classifier.familiarity
        assert isinstance(projection, Projection) and isinstance(screen, Screen)
        weights = projection.components.T @ screen.looks.weights[:-1]
        intercepts = screen.looks.intercepts - projection.standardisation.mean @ weights
        return cls(model.classes, Linear(weights, intercepts))

    @property
    def columns(self) -> Scores:
        """(logits, embedding + 1): each one's weights, and then its intercept."""
        return np.column_stack([self.looks.weights.T, self.looks.intercepts])


def read_sentences(path: Path) -> list[tuple[str, str]]:
    """The pairs of lines such as `toll_booth: a photo of a toll plaza`. Raises InputError."""
    pairs = []
    for number, line in enumerate(map(str.strip, read_lines(path)), 1):
        if line and not line.startswith("#"):
            label, _, sentence = map(str.strip, line.partition(":"))
            if not label or not any(map(str.isalnum, sentence)):
                raise InputError(f"{path}, line {number}: write a class, a colon and a sentence")
            pairs.append((label, sentence))
    if not 0 < len(pairs) <= _MAX_SENTENCES:
        raise InputError(f"{path}: {len(pairs):,} lines of `class: sentence`; give 1 to {_MAX_SENTENCES:,}")
    return pairs


def read_meanings(sources: Sequence[str]) -> Meanings:
    """A class is the mean of its sentences, and replaces one of its name in SHIPPED_CLASSES.

    Each sentence for `unknown` is a useless view. `default` lends its own where there is none.
    """
    pairs = [pair for it in sources if it != SHIPPED_CLASSES for pair in read_sentences(Path(it))]
    labels = np.array([plain_name(label) for label, _ in pairs], str)
    embeddings = np.empty((0, Siglip.size))
    if pairs:
        embeddings = Siglip().sentences([sentence for _, sentence in pairs]).astype(np.float64)
    columns = np.column_stack([embeddings, -_USELESS_NATS * (labels == UNKNOWN_SCENE)])

    classes, useless = {}, columns[labels == UNKNOWN_SCENE]
    if SHIPPED_CLASSES in sources or not len(useless):
        shipped = Meanings.of_default()
        useless = np.vstack([useless, shipped.columns[len(shipped.classes) :]])
        if SHIPPED_CLASSES in sources:
            classes = dict(zip(shipped.classes, shipped.columns, strict=False))
    classes |= {
        name: columns[labels == name].mean(axis=0) for name in labels.tolist() if name != UNKNOWN_SCENE
    }
    joined = np.vstack([*classes.values(), useless])
    return Meanings(tuple(classes), Linear(joined[:, :-1].T, joined[:, -1]))

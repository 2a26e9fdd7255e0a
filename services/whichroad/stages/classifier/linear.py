"""A linear scorer, for descriptors whose classes a plane can part."""

from dataclasses import dataclass

from libdescriptor.stored import Doubles, Floats, require
from whichroad.stages.classifier.svm import Scores


@dataclass(frozen=True, eq=False)
class Linear:
    weights: Doubles  # (features, classes)
    intercepts: Doubles  # (classes,)

    def __post_init__(self) -> None:
        require(self.weights.size and self.weights.shape[1:] == self.intercepts.shape, "linear scorer")
        require(self.weights.ndim == 2, "linear scorer")

    @property
    def shape(self) -> tuple[int, int]:
        """Features in, classes out."""
        return len(self.weights), len(self.intercepts)

    def __call__(self, vectors: Floats) -> Scores:
        """(rows, features) to each class's logit. Columns are contiguous, which makes a softmax quick."""
        return (self.weights.T @ vectors.T + self.intercepts[:, None]).T

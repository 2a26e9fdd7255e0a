"""From a pooled vector to the features that are quantised."""

from dataclasses import dataclass

import numpy as np

from libdescriptor.stored import Floats, require


@dataclass(frozen=True, eq=False)
class Standardisation:
    mean: Floats
    deviation: Floats

    def __post_init__(self) -> None:
        require(self.mean.shape == self.deviation.shape == (self.size,), "standardisation")
        require((self.deviation > 0).all(), "deviations")

    @property
    def size(self) -> int:
        return self.mean.size

    def __call__(self, pooled: Floats) -> Floats:
        return (pooled - self.mean) / self.deviation


@dataclass(frozen=True, eq=False)
class Projection:
    """Standardisation, then principal components, then the remainder: the length of the residual.

    Without the remainder, an image unlike any in training would project near the mean and look ordinary.
    """

    standardisation: Standardisation
    components: Floats  # (size - 1, pooled size), orthonormal rows
    mean_remainder: float

    def __post_init__(self) -> None:
        require(self.components.shape[1:] == (self.standardisation.size,), "projection")

    @property
    def size(self) -> int:
        return len(self.components) + 1

    def __call__(self, pooled: Floats) -> Floats:
        standard = self.standardisation(pooled)
        kept = standard @ self.components.T
        left = np.square(standard).sum(axis=-1, keepdims=True) - np.square(kept).sum(axis=-1, keepdims=True)
        return np.concatenate([kept, np.sqrt(np.maximum(left, 0)) - self.mean_remainder], axis=-1)

"""Which descriptors a classifier may judge. The rest are `unknown`, and count as no evidence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from libdescriptor.stored import Doubles, Floats, require
from whichroad.stages.classifier.linear import Linear
from whichroad.stages.classifier.svm import Scores


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The ellipsoid that holds the training set, with room to spare for other cameras."""

    centre: Floats  # (features,)
    whitening: Floats  # (features, axes), scaled so that the surface is at distance 1; no axes, no bound

    def __post_init__(self) -> None:
        require(self.whitening.ndim == 2 and self.whitening.shape[:1] == self.centre.shape, "familiar region")

    @property
    def feature_count(self) -> int:
        return len(self.centre)

    def distances(self, vectors: Floats) -> Scores:
        if not self.whitening.size:
            return np.zeros(len(vectors))
        white = (vectors - self.centre).astype(np.float64) @ self._exact_whitening
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", white, white)))

    def rejects(self, vectors: Floats) -> NDArray[np.bool_]:
        return self.distances(vectors) > 1

    @cached_property
    def _exact_whitening(self) -> Doubles:
        return self.whitening.astype(np.float64)


@dataclass(frozen=True, eq=False)
class Screen:
    """Rejects what lies outside `region`, or looks most like a useless view, such as noise or a cabin."""

    region: Familiarity
    looks: Linear  # scores the useful kinds of view first, and then the useless ones
    useful: int  # how many of the first there are

    def __post_init__(self) -> None:
        features, kinds = self.looks.shape
        require(features == self.feature_count and 0 < self.useful < kinds, "screen")

    @property
    def feature_count(self) -> int:
        return self.region.feature_count

    def rejects(self, vectors: Floats) -> NDArray[np.bool_]:
        scores = self.looks(vectors)
        is_useless = scores[:, self.useful :].max(axis=1) > scores[:, : self.useful].max(axis=1)
        return np.asarray(is_useless | self.region.rejects(vectors))

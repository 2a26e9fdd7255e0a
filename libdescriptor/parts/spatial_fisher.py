"""The spatial Fisher vector (Krapac, Verbeek and Jurie) of dense SIFT."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from libdescriptor.dense_sift import SIFT_SIZE, DenseSift
from libdescriptor.stored import Floats, require

_LEAST_LOG_POSTERIOR = -30  # keeps denormal numbers, which are slow, out of the sums


@dataclass(frozen=True, eq=False)
class SpatialFisher:
    """For each word in turn: D means and D variances of appearance, then 2 and 2 of position."""

    sift: DenseSift
    sift_mean: Floats  # (128,)
    components: Floats  # (D, 128)
    weights: Floats  # (words,): a mixture of diagonal Gaussians
    means: Floats  # (words, D)
    variances: Floats  # (words, D)

    def __post_init__(self) -> None:
        require(self.sift_mean.shape == self.components.shape[1:] == (SIFT_SIZE,), "SIFT projection")
        shape = (*self.weights.shape, len(self.components))
        require(self.means.shape == self.variances.shape == shape and len(shape) == 2, "mixture")
        require((self.variances > 0).all() and (self.weights > 0).all(), "mixture")

    @property
    def size(self) -> int:
        return 2 * self.means.size + 4 * len(self.means)

    def __call__(self, grey: NDArray[Any]) -> Floats:
        appearance = self.sift.project(grey, self.components) - (self.components @ self.sift_mean)[:, None]
        return self.pool(appearance, *grey.shape)

    def pool(self, appearance: Floats, height: int, width: int) -> Floats:
        """The vector of an image whose patches have these (D, patches) principal components."""
        powers = np.concatenate([appearance, appearance * appearance, _layout(self.sift, height, width)])
        posteriors = self._log_joint @ powers[:-4]
        posteriors -= posteriors.max(axis=0)
        np.exp(np.maximum(posteriors, _LEAST_LOG_POSTERIOR, out=posteriors), out=posteriors)
        posteriors /= posteriors.sum(axis=0)

        moments = (posteriors @ powers.T).astype(np.float64) / powers.shape[1]
        depth = len(appearance)
        first, second = moments[:, :depth], moments[:, depth : 2 * depth]
        share, position = moments[:, -5:-4], moments[:, -4:]
        centred = first - share * self.means
        spread = (second - self.means * (first + centred)) / self.variances - share
        return np.hstack([centred / np.sqrt(self.variances), spread, position], dtype=np.float32).ravel()

    @cached_property
    def _log_joint(self) -> Floats:
        """Times the column [z, z**2, 1], this gives each word's log-probability, up to a constant."""
        constant = (
            np.log(self.weights) - (self.means**2 / self.variances + np.log(self.variances)).sum(axis=1) / 2
        )
        return np.column_stack([self.means / self.variances, -0.5 / self.variances, constant])


@lru_cache(maxsize=8)
def _layout(sift: DenseSift, height: int, width: int) -> Floats:
    """Rows 1, v and v**2 - 1, where v is a patch's position, standardised as if it were uniform."""
    positions = ((sift.centres(height, width) + 0.5) / [[width], [height]] - 0.5) * np.sqrt(12)
    return np.vstack([np.ones(positions.shape[1]), positions, positions**2 - 1], dtype=np.float32)

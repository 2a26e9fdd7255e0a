"""One-versus-rest RBF support vector machines, run as two matrix products."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from libdescriptor.stored import Doubles, Floats, Int16s, require

Scores = NDArray[np.float64]

# Vectors are rounded to whole numbers no longer than this. Every partial sum of a squared distance is then a
# whole number under 2**24, so float32 gets it exactly, in whatever order a batch makes BLAS add it up.
MAX_GRID_LENGTH = 2000
_BLOCK = 256  # rows, and support vectors, whose kernel values stay in the second-level cache
_LEAST_EXPONENT = -60  # keeps denormal numbers, which are slow, out of the kernel


@dataclass(frozen=True, eq=False)
class Svm:
    grid_step: float
    gamma: float  # per squared grid step
    support: Int16s  # (vectors, features), in grid steps
    weights: Doubles  # (vectors, classes)
    intercepts: Doubles  # (classes,)

    def __post_init__(self) -> None:
        require(self.support.ndim == 2 and self.support.size and self.grid_step > 0, "support vectors")
        require(self.gamma > 0, "SVM kernel")
        require(self.weights.shape == (len(self.support), *self.intercepts.shape), "SVM weights")

    @property
    def shape(self) -> tuple[int, int]:
        """Features in, classes out."""
        return self.support.shape[1], len(self.intercepts)

    def __call__(self, vectors: Floats) -> Scores:
        """(rows, features) to each class's margin."""
        points = on_grid(vectors, self.grid_step)
        points = np.column_stack([points, squared_lengths(points), np.ones(len(points), np.float32)])
        margins = np.zeros((len(points), len(self.intercepts)))
        for rows, support in product(_blocks(len(points)), _blocks(len(self.support))):
            kernel = points[rows] @ self._distance_terms[:, support]
            kernel *= np.float32(-self.gamma)
            if self.gamma * (2 * MAX_GRID_LENGTH) ** 2 > -_LEAST_EXPONENT:
                np.maximum(kernel, _LEAST_EXPONENT, out=kernel)
            margins[rows] += np.exp(kernel, out=kernel).astype(np.float64) @ self.weights[support]
        return margins + self.intercepts

    @cached_property
    def _distance_terms(self) -> Floats:
        """A row [x, |x|**2, 1] times this is the squared distance from x to each support vector."""
        support = self.support.astype(np.float32)
        return np.vstack([-2 * support.T, np.ones(len(support), np.float32), squared_lengths(support)])


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, count, _BLOCK)]


def on_grid(vectors: Floats, grid_step: float) -> Floats:
    """Round to whole grid steps. An outlier longer than MAX_GRID_LENGTH is scaled down to that length."""
    points = np.rint(np.ascontiguousarray(vectors) / np.float32(grid_step))
    for row in np.flatnonzero(squared_lengths(points) > MAX_GRID_LENGTH**2):
        points[row] = np.trunc(
            points[row] * (MAX_GRID_LENGTH / np.linalg.norm(points[row].astype(np.float64)))
        )
    return np.asarray(points, np.float32)


def squared_lengths(points: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", points, points))

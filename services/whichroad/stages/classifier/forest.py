"""A random forest as flat arrays."""

from dataclasses import dataclass

import numpy as np

from libdescriptor.stored import Doubles, Floats, Int32s, require
from whichroad.stages.classifier.svm import Scores

_BLOCK_ROWS = 256
_LEAST_SHARE = 0.01  # added to each share, so that a class with no vote keeps a finite score


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees in one list. A node's children come after it, and a leaf is its own child."""

    feature_count: int
    roots: Int32s  # (trees,)
    features: Int32s  # (nodes,)
    thresholds: Doubles  # (nodes,): above goes to the second child
    children: Int32s  # (nodes, 2)
    shares: Floats  # (nodes, classes): the training rows of a leaf that carry each label

    def __post_init__(self) -> None:
        nodes = np.arange(len(self.shares))
        require(self.shares.ndim == 2 and self.children.shape == (len(nodes), 2), "forest")
        require(self.features.shape == self.thresholds.shape == nodes.shape, "forest")
        require(self.roots.ndim == 1 and self.roots.size and np.isin(self.roots, nodes).all(), "roots")
        require(((self.children >= nodes[:, None]) & (self.children < len(nodes))).all(), "branches")
        require(((self.features >= 0) & (self.features < self.feature_count)).all(), "splits")

    @property
    def shape(self) -> tuple[int, int]:
        """Features in, classes out."""
        return self.feature_count, self.shares.shape[1]

    def __call__(self, vectors: Floats) -> Scores:
        """(rows, features) to the logarithm of each class's share of the votes."""
        votes = np.empty((len(vectors), self.shares.shape[1]))
        for start in range(0, len(vectors), _BLOCK_ROWS):
            leaves = self._leaves(vectors[start : start + _BLOCK_ROWS])
            votes[start : start + _BLOCK_ROWS] = self.shares[leaves].mean(axis=1, dtype=np.float64)
        return np.log(votes + _LEAST_SHARE)

    def _leaves(self, vectors: Floats) -> Int32s:
        nodes = np.tile(self.roots, len(vectors))
        moving = np.arange(len(nodes))
        while len(moving):
            at = nodes[moving]
            above = vectors[moving // len(self.roots), self.features[at]] > self.thresholds[at]
            nodes[moving] = reached = self.children[at, above.astype(np.intp)]
            moving = moving[reached != at]
        return nodes.reshape(len(vectors), len(self.roots))

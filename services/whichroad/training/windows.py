"""Where the windows of a bag of features go. A window is left, top, right, bottom, as shares of the image."""

from itertools import product

import numpy as np

from libdescriptor.parts.window_vlad import Keypoints
from libdescriptor.stored import Floats

PLACEMENTS = ("random", "density", "both")

_WINDOWS = 10
_SIDE = 3**-0.5  # each covers a third of the image
_POSITIONS = 12  # along each axis
_COVERED_WEIGHT = 0.7  # discounts covered keypoints, or every window would sit on the densest spot


def place_windows(keypoints: Keypoints, placement: str, seed: int) -> Floats:
    """Ten overlapping windows for the pooled keypoints of a training set."""
    corners = np.array(list(product(np.linspace(0, 1 - _SIDE, _POSITIONS), repeat=2)), np.float32)
    candidates = np.hstack([corners, corners + _SIDE])
    covers = np.array([keypoints.inside(window) for window in candidates], np.float32)
    if placement == "density":
        return candidates[_densest(covers)]
    counts = covers.sum(axis=1, dtype=np.float64)
    chances = (counts - counts.min() + 1) ** 2 if placement == "both" else np.ones(len(counts))
    return candidates[
        np.random.default_rng(seed).choice(len(counts), _WINDOWS, False, chances / chances.sum())
    ]


def pyramid_windows(levels: int) -> Floats:
    """The whole image, then 2x2 cells, 4x4 cells and so on."""
    grids = (2**level for level in range(levels))
    cells = [
        np.array([x, y, x + 1, y + 1]) / side for side in grids for y, x in product(range(side), repeat=2)
    ]
    return np.array(cells, np.float32)


def _densest(covers: Floats) -> list[int]:
    weights = np.ones(covers.shape[1], np.float32)
    chosen: list[int] = []
    for _ in range(_WINDOWS):
        masses = covers @ weights
        masses[chosen] = -1
        chosen.append(int(masses.argmax()))
        weights[covers[chosen[-1]] > 0] *= _COVERED_WEIGHT
    return chosen

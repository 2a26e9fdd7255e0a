"""What a camera sees when it does not see the road."""

import cv2
import numpy as np


def noise(rng):
    """Static, of any grain, in grey or in colour."""
    side = rng.choice([60, 120, 240])
    grains = rng.integers(0, 256, (side, side * 4 // 3, rng.choice([1, 3])), np.uint8)
    return cv2.resize(grains, (320, 240), interpolation=cv2.INTER_NEAREST)


def covered_lens(rng):
    """Something too near to focus on, with light leaking past it: too uneven to count as blank."""
    glow = cv2.resize(rng.uniform(0.1, 1, (3, 4)), (320, 240), interpolation=cv2.INTER_CUBIC)
    tint = rng.uniform([80, 20, 20], [230, 120, 110])
    return np.clip(glow[..., None] * tint + rng.normal(0, 3, (240, 320, 3)), 0, 255).astype(np.uint8)

"""The multiple-window bag of features of Morita et al.: SIFT keypoints, and a vocabulary for each window."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from libdescriptor.dense_sift import SIFT_SIZE
from libdescriptor.frames import Image
from libdescriptor.stored import Floats, require

_CONTRAST_THRESHOLD = 0.01  # a quarter of the usual: small, soft crops have few keypoints to spare


class Keypoints(NamedTuple):
    positions: Floats  # (keypoints, 2): x and y as shares of the width and height
    descriptors: Floats  # (keypoints, features)

    def inside(self, window: Floats) -> NDArray[np.bool_]:
        """`window` is left, top, right, bottom."""
        return np.asarray(((self.positions >= window[:2]) & (self.positions < window[2:])).all(axis=1))


def find_keypoints(grey: Image) -> Keypoints:
    """There may be none. Descriptors have about unit length."""
    points, descriptors = cv2.SIFT.create(contrastThreshold=_CONTRAST_THRESHOLD).detectAndCompute(grey, None)
    positions = np.array([point.pt for point in points]).reshape(-1, 2) / grey.shape[::-1]
    descriptors = np.asarray(descriptors if points else np.empty((0, SIFT_SIZE)), np.float32)
    return Keypoints(positions.astype(np.float32), descriptors / np.float32(512))


def histogram(descriptors: Floats, words: Floats) -> Floats:
    """(words,): the square root of the number of descriptors nearest to each word."""
    return np.sqrt(np.bincount(_nearest(descriptors, words), minlength=len(words)), dtype=np.float32)


def vlad(descriptors: Floats, words: Floats) -> Floats:
    """(words * features,): the signed square roots of the summed offsets from each word."""
    nearest = _nearest(descriptors, words)
    used, slots = np.unique(nearest, return_inverse=True)
    sums = (np.arange(len(used))[:, None] == slots).astype(np.float32) @ (descriptors - words[nearest])
    vector = np.zeros_like(words)
    vector[used] = np.sign(sums) * np.sqrt(np.abs(sums))
    return vector.ravel()


def _nearest(descriptors: Floats, words: Floats) -> NDArray[np.intp]:
    return np.asarray((descriptors @ words.T - np.einsum("ij,ij->i", words, words) / 2).argmax(axis=1))


@dataclass(frozen=True, eq=False)
class WindowVlad:
    """Each window's VLAD in turn, scaled to unit length as a whole. With no keypoints it is all zeros."""

    components: Floats  # (features, 128)
    windows: Floats  # (windows, 4)
    words: Floats  # (windows, words, features)

    def __post_init__(self) -> None:
        require(self.components.shape[1:] == (SIFT_SIZE,) and self.windows.shape[1:] == (4,), "windows")
        require(
            self.words.size and self.words.shape[::2] == (len(self.windows), len(self.components)), "words"
        )

    @property
    def size(self) -> int:
        return self.words.size

    def __call__(self, grey: Image) -> Floats:
        keypoints = find_keypoints(grey)
        reduced = keypoints.descriptors @ self.components.T
        pairs = zip(self.windows, self.words, strict=True)
        vector = np.concatenate([vlad(reduced[keypoints.inside(window)], words) for window, words in pairs])
        return vector / np.float32(np.linalg.norm(vector) or 1)

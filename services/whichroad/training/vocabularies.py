"""Fitting the parts of a descriptor that learn from images."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from libdescriptor.dense_sift import DenseSift
from libdescriptor.frames import Image
from libdescriptor.parts.spatial_fisher import SpatialFisher
from libdescriptor.parts.window_vlad import Keypoints, WindowVlad, find_keypoints
from libdescriptor.stored import Floats
from whichroad.errors import InputError
from whichroad.training.windows import place_windows

_SIFT = DenseSift(cell=4, step=4)
_MIXTURE_PATCHES = 40_000
_CLUSTERED_POINTS = 8000


def fit_spatial_fisher(images: Sequence[Image], seed: int, *, depth: int, words: int) -> SpatialFisher:
    random = np.random.default_rng(seed)
    each = -(-_MIXTURE_PATCHES // len(images))
    patches = np.vstack([random.permutation(_SIFT.descriptors(image).T)[:each] for image in images])
    pca = PCA(depth, svd_solver="covariance_eigh").fit(patches.astype(np.float64))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture = GaussianMixture(
            words, covariance_type="diag", reg_covar=1e-4, max_iter=40, random_state=seed
        )
        mixture.fit(pca.transform(patches))
    arrays = (pca.mean_, pca.components_, mixture.weights_, mixture.means_, mixture.covariances_)
    return SpatialFisher(_SIFT, *(np.ascontiguousarray(array, np.float32) for array in arrays))


def fit_window_vlad(images: Sequence[Image], seed: int, *, depth: int, words: int) -> WindowVlad:
    keypoints = pooled_keypoints([find_keypoints(image) for image in images])
    if len(keypoints.descriptors) < max(depth, words):
        raise InputError("the images have almost no SIFT keypoints; use another --descriptor")
    components = np.asarray(
        PCA(depth, svd_solver="covariance_eigh").fit(keypoints.descriptors).components_, np.float32
    )
    reduced = keypoints.descriptors @ components.T
    windows = place_windows(keypoints, "both", seed)
    vocabularies = [fit_words(reduced[keypoints.inside(window)], words, seed) for window in windows]
    return WindowVlad(np.ascontiguousarray(components), windows, np.array(vocabularies))


def pooled_keypoints(images: Sequence[Keypoints]) -> Keypoints:
    return Keypoints(*map(np.concatenate, zip(*images, strict=True)))


def fit_words(points: Floats, count: int, seed: int, rounds: int = 8) -> Floats:
    """(count, features) centres by k-means. With too few points to choose from, centres repeat."""
    if len(points) <= count:
        return np.resize(points, (count, points.shape[1]))
    sample = points[np.random.default_rng(seed).permutation(len(points))[:_CLUSTERED_POINTS]]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kmeans = KMeans(count, init="random", n_init=1, max_iter=rounds, random_state=seed).fit(sample)
    return np.asarray(kmeans.cluster_centers_, np.float32)

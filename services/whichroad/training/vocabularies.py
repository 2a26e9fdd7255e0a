"""Fitting the parts of a descriptor that learn from images."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from libdescriptor.dense_sift import DenseSift
from libdescriptor.frames import Image
from libdescriptor.parts.spatial_fisher import SpatialFisher

_SIFT = DenseSift(cell=4, step=4)
_MIXTURE_PATCHES = 40_000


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

"""Fitting the projection and the quantiser that bring a pooled vector down to a number of bytes."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd

from libdescriptor.projection import Projection, Standardisation
from libdescriptor.quantisers import ProductQuantiser, ScalarQuantiser
from libdescriptor.stored import Floats
from whichroad.errors import InputError

Code = tuple[Standardisation | Projection, ScalarQuantiser | ProductQuantiser]

PAPER_BITS = 3
PAPER_HALF_WIDTH = 3.5

_BITS = 4
_PCA_HALF_WIDTH = 3.0  # deviations
_RUN = 2  # components for each product quantiser's index


def fit_code(pooled: Floats, code_bytes: int, quantiser: str, alike: bool, seed: int) -> Code:
    """`quantiser` is "paper", "pca", "pq" or "auto". Raises InputError."""
    standardisation = fit_standardisation(pooled, alike=alike)
    paper = paper_code(standardisation)
    if quantiser in ("paper", "auto") and paper[1].code_bytes == code_bytes:
        return paper
    if quantiser == "paper":
        raise InputError(
            f"--quantiser paper makes {paper[1].code_bytes} bytes of this descriptor, not {code_bytes}; "
            "change --bytes, or use pca or pq"
        )
    return (product_code if quantiser == "pq" else pca_code)(pooled, standardisation, code_bytes, seed)


def fit_standardisation(pooled: Floats, *, alike: bool = False) -> Standardisation:
    """`alike` components share one unit, and so one deviation: scaling each would magnify the rare ones."""
    variances = pooled.var(axis=0, dtype=np.float64)
    floor = 1e-8 * variances.mean() + 1e-20
    deviations = np.sqrt(np.maximum(np.full_like(variances, variances.mean()) if alike else variances, floor))
    return Standardisation(pooled.mean(axis=0), deviations.astype(np.float32))


def paper_code(
    standardisation: Standardisation, bits: int = PAPER_BITS, half_width: float = PAPER_HALF_WIDTH
) -> Code:
    return standardisation, ScalarQuantiser(bits, np.full(standardisation.size, half_width, np.float32))


def pca_code(pooled: Floats, standardisation: Standardisation, code_bytes: int, seed: int) -> Code:
    projection = _fit_projection(pooled, standardisation, code_bytes * 8 // _BITS, seed)
    deviations = projection(pooled).std(axis=0)
    deviations[-1] = deviations.max()  # unfamiliar images leave far more out than those in training
    return projection, ScalarQuantiser(_BITS, _PCA_HALF_WIDTH * np.maximum(deviations, 1e-3))


def product_code(pooled: Floats, standardisation: Standardisation, code_bytes: int, seed: int) -> Code:
    runs = code_bytes * 8 // _BITS
    projection = _fit_projection(pooled, standardisation, runs * _RUN, seed)
    features = projection(pooled).reshape(len(pooled), runs, _RUN)
    features = np.tile(features, (-(-(2**_BITS) // len(pooled)), 1, 1))  # no fewer rows than centroids
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        centroids = [
            KMeans(2**_BITS, random_state=seed).fit(features[:, run]).cluster_centers_ for run in range(runs)
        ]
    return projection, ProductQuantiser(np.array(centroids, np.float32))


def _fit_projection(pooled: Floats, standardisation: Standardisation, size: int, seed: int) -> Projection:
    """Components that the data cannot support are zero, so that the code keeps its length."""
    standard = standardisation(pooled)
    components = np.zeros((size - 1, standard.shape[1]), np.float32)
    found = min(size - 1, len(standard) // 2, standard.shape[1])
    components[:found] = randomized_svd(standard, found, n_iter=4, random_state=seed)[2]
    remainders = Projection(standardisation, components, 0)(pooled)[:, -1]
    return Projection(standardisation, components, float(remainders.mean()))

"""Fitting the projection and the quantiser that bring a pooled vector down to a number of bytes."""

from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from libdescriptor.projection import Projection, Standardisation
from libdescriptor.quantisers import ProductQuantiser, ScalarQuantiser
from libdescriptor.stored import Floats
from whichroad.errors import InputError
from whichroad.training.vocabularies import fit_words

Code = tuple[Standardisation | Projection, ScalarQuantiser | ProductQuantiser]

PAPER_BITS = 3
PAPER_HALF_WIDTH = 3.5

_PCA_BITS = 4
_PCA_HALF_WIDTH = 3.0  # deviations
_PRODUCT_BITS = 8
_PRODUCT_FEATURES = 128
_MAX_RUN = 6
_PRODUCT_WINS_UP_TO_BYTES = 16  # above this the two tie, and PCA is quicker to fit and to encode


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
    by_product = quantiser == "pq" or (quantiser == "auto" and code_bytes <= _PRODUCT_WINS_UP_TO_BYTES)
    return (product_code if by_product else pca_code)(pooled, standardisation, code_bytes, seed)


def fit_standardisation(pooled: Floats, *, alike: bool = False) -> Standardisation:
    """With `alike`, all components share one deviation: their own would magnify those seldom active."""
    variances = pooled.var(axis=0, dtype=np.float64)
    floor = 1e-8 * variances.mean() + 1e-20
    deviations = np.sqrt(np.maximum(np.full_like(variances, variances.mean()) if alike else variances, floor))
    return Standardisation(pooled.mean(axis=0), deviations.astype(np.float32))


def paper_code(
    standardisation: Standardisation, bits: int = PAPER_BITS, half_width: float = PAPER_HALF_WIDTH
) -> Code:
    return standardisation, ScalarQuantiser(bits, np.full(standardisation.size, half_width, np.float32))


def pca_code(pooled: Floats, standardisation: Standardisation, code_bytes: int, seed: int) -> Code:
    projection = _fit_projection(pooled, standardisation, code_bytes * 8 // _PCA_BITS, seed)
    deviations = projection(pooled).std(axis=0)
    deviations[-1] = deviations.max()  # the remainder: far larger for an unfamiliar image
    half_widths = np.asarray(_PCA_HALF_WIDTH * np.maximum(deviations, 1e-3), np.float32)
    return projection, ScalarQuantiser(_PCA_BITS, half_widths)


def product_code(pooled: Floats, standardisation: Standardisation, code_bytes: int, seed: int) -> Code:
    """Each run pairs strong components with weak ones, so that no index is wasted on little variance."""
    runs = code_bytes * 8 // _PRODUCT_BITS
    width = int(np.clip(_PRODUCT_FEATURES // runs, 2, _MAX_RUN))
    by_strength = _fit_projection(pooled, standardisation, runs * width, seed)
    order = np.arange(runs * width).reshape(width, runs).T.ravel()[:-1]  # the remainder stays last
    projection = replace(by_strength, components=by_strength.components[order])
    features = projection(pooled).reshape(len(pooled), runs, width)
    centroids = [fit_words(features[:, run], 2**_PRODUCT_BITS, seed, rounds=20) for run in range(runs)]
    return projection, ProductQuantiser(np.array(centroids))


def _fit_projection(pooled: Floats, standardisation: Standardisation, size: int, seed: int) -> Projection:
    """Components that the data cannot support are zero, so that the code keeps its length.

    PCA leaves a smaller residual on its own rows than on new ones, so it is fitted on three quarters of them.
    The classifier then sees realistic residuals too, and does not call every new image unknown.
    """
    standard = standardisation(pooled[: len(pooled) * 3 // 4])
    components = np.zeros((size - 1, standard.shape[1]), np.float32)
    found = min(size - 1, -(-len(standard) // 4), standard.shape[1])
    components[:found] = randomized_svd(standard, found, n_iter=4, random_state=seed)[2]
    remainders = Projection(standardisation, components, 0)(pooled)[:, -1]
    return Projection(standardisation, components, float(remainders.mean()))

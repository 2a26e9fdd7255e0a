"""The descriptors against the outputs of LMgist and VLFeat."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from libdescriptor.dense_sift import DenseSift
from libdescriptor.parts.gist import EXACT, FOLDED, Gist, central_square, prefilter
from libdescriptor.parts.spatial_fisher import SpatialFisher

REFERENCE = Path(__file__).parent / "reference"
GIST, SIFT, FISHER = (
    np.load(REFERENCE / f"{n}.npz") for n in ("gist_lmgist", "dsift_vlfeat", "fisher_vlfeat")
)
GIST_SHAPES = {64: (4, 2), 128: (8, 2), 512: (8, 4)}

pytestmark = pytest.mark.parametrize("photo", ["camera", "coffee", "rocket"])


def grey(photo):
    return cv2.imread(str(REFERENCE / f"{photo}.png")).mean(axis=2)


def sift(photo):
    return DenseSift(*SIFT[f"{photo}_bin_step"].tolist())


def fisher(photo):
    names = ("pca_mean", "pca_components", "gmm_weights", "gmm_means", "gmm_variances")
    return SpatialFisher(sift(photo), *(FISHER[name].astype(np.float32) for name in names))


def test_resize_and_prefilter(photo):
    square = central_square(grey(photo), 128)
    assert_allclose(square, GIST[f"{photo}_resized_s128"], atol=1e-3)
    assert_allclose(prefilter(square), GIST[f"{photo}_prefilt_s128"], atol=1e-4)


@pytest.mark.parametrize("side", [128, 256])
@pytest.mark.parametrize("size", GIST_SHAPES)
def test_exact_gist(photo, size, side):
    gist = Gist(side, *GIST_SHAPES[size], EXACT)
    assert gist.size == size
    assert_allclose(gist(grey(photo)), GIST[f"{photo}_gist{size}_s{side}"].ravel(), rtol=2e-4)


def test_folded_gist_stays_close(photo):
    errors = np.abs(Gist(128, 4, 2, FOLDED)(grey(photo)) / GIST[f"{photo}_gist64_s128"].ravel() - 1)
    assert errors.mean() < 0.004
    assert errors.max() < 0.03


def test_dense_sift(photo):
    assert_allclose(sift(photo).descriptors(grey(photo)).T, SIFT[f"{photo}_flat_descr"], atol=2e-4)
    assert_allclose(sift(photo).centres(*grey(photo).shape).T, SIFT[f"{photo}_xy"])


def test_appearance_terms_are_the_fisher_vector(photo):
    terms = fisher(photo).pool(FISHER[f"{photo}_z"].T.astype(np.float32), *grey(photo).shape).reshape(4, 16)
    assert_allclose(fisher(photo)(grey(photo)), terms.ravel(), atol=1e-4)
    weights = FISHER["gmm_weights"][:, None]
    as_vlfeat = np.concatenate([terms[:, :6] / np.sqrt(weights), terms[:, 6:12] / np.sqrt(2 * weights)])
    assert_allclose(as_vlfeat.ravel(), FISHER[f"{photo}_fv_raw"].ravel(), atol=2e-5)


def test_position_terms_follow_their_definition(photo):
    deviations = (FISHER[f"{photo}_z"][:, None] - FISHER["gmm_means"]) ** 2 / FISHER["gmm_variances"]
    joint = (
        FISHER["gmm_weights"]
        * np.exp(-deviations.sum(axis=2) / 2)
        / np.sqrt(FISHER["gmm_variances"].prod(axis=1))
    )
    posteriors = joint / joint.sum(axis=1, keepdims=True)
    positions = ((SIFT[f"{photo}_xy"] + 0.5) / grey(photo).shape[::-1] - 0.5) * np.sqrt(12)
    expected = posteriors.T @ np.hstack([positions, positions**2 - 1]) / len(positions)
    assert_allclose(fisher(photo)(grey(photo)).reshape(4, 16)[:, 12:], expected, atol=2e-5)

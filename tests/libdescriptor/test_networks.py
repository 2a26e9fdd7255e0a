"""The networks, which are rebuilt here from their weights, against the libraries that they came from."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from libdescriptor.parts.mobilenet import MobileNet
from tests.libdescriptor.reference.networks import FOLDER, PHOTOS, square

pytestmark = pytest.mark.parametrize("photo", PHOTOS)


def test_mobilenet_gives_timms_activations(photo):
    expected = np.load(FOLDER / "mobilenet_timm.npz")[photo]
    assert_allclose(MobileNet().activations(square(photo)), expected, atol=1e-4)
    assert_allclose(MobileNet()(square(photo)) ** 2, expected / expected.sum(), atol=1e-6)

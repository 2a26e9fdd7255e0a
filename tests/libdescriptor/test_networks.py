"""The networks, which are rebuilt here from their weights, against the libraries that they came from."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from libdescriptor import networks
from libdescriptor.parts.mobilenet import MobileNet
from libdescriptor.parts.siglip import Siglip, image_tower
from libdescriptor.weights import find_weights
from tests.libdescriptor.reference.networks import FOLDER, PHOTOS, SENTENCES, square

SIGLIP = np.load(FOLDER / "siglip_transformers.npz")


@pytest.mark.parametrize("photo", PHOTOS)
def test_mobilenet_gives_timms_activations(photo):
    expected = np.load(FOLDER / "mobilenet_timm.npz")[photo]
    assert_allclose(MobileNet().activations(square(photo)), expected, atol=1e-4)
    assert_allclose(MobileNet()(square(photo)) ** 2, expected / expected.sum(), atol=1e-6)


def test_siglips_image_tower_in_floats_is_the_original():
    network = networks.Network(image_tower(find_weights(Siglip.repository, Siglip.sha256), int8=False))
    for photo in PHOTOS:
        found = network(square(photo).transpose(2, 0, 1)[None].astype(np.float32) / 127.5 - 1).ravel()
        assert_allclose(found / np.linalg.norm(found), SIGLIP[photo], atol=2e-5)


@pytest.mark.parametrize("photo", PHOTOS)
def test_siglip_in_int8_stays_near_the_original(photo):
    assert 0.985 < Siglip()(square(photo)) @ SIGLIP[photo] <= 1


def test_siglips_sentences_are_the_originals():
    assert_allclose(Siglip().sentences(SENTENCES), SIGLIP["sentences"], atol=2e-3)


def test_a_network_is_converted_once_and_again_if_its_file_is_damaged(tmp_path, monkeypatch):
    conversions = []

    def convert():
        conversions.append(graph := networks.Graph(1))
        return graph.finish(graph.add("Mul", "input", np.float32([3])))

    def in_a_new_process(cache):
        monkeypatch.setenv("WHICHROAD_CACHE", str(cache))
        monkeypatch.setattr(networks, "_loaded", {})
        assert networks.converted("weights", convert)(np.float32([2])) == 6
        return len(conversions)

    assert [in_a_new_process(tmp_path), in_a_new_process(tmp_path)] == [1, 1]
    (kept,) = tmp_path.glob("networks/*")
    kept.write_bytes(kept.read_bytes().replace(np.float32(3).tobytes(), np.float32(4).tobytes()))
    assert [in_a_new_process(tmp_path), in_a_new_process(tmp_path)] == [2, 2]
    assert in_a_new_process(kept / "cannot be made") == 3

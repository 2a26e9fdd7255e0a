"""Vehicles and stored descriptors name their codebook by id, a hash that covers class and module names."""

from dataclasses import replace

import pytest

from whichroad.models.files import open_model

RELEASE_1 = {  # the model's id, and its codebook's
    "default": ("387bab3dcd22b3be", "8acd488c99507acd"),
    "default-mobilenet": ("5efe014377b7a229", "46ccc0546bce5d41"),
    "research": ("e0077c433477cedb", "f23ec91d6ffc2e28"),
    "research-mobilenet": ("71bf2fa309e5ae0c", "666544585176e3bb"),
}


@pytest.mark.parametrize("name", RELEASE_1)
def test_release_1s_models_keep_their_ids(name):
    model = open_model(name)
    assert (model.id, model.codebook.id) == RELEASE_1[name]


@pytest.mark.parametrize("name", RELEASE_1)
def test_their_descriptors_are_still_stored_under_the_same_names(name):
    """A codebook keeps its descriptor as plain arrays, so only rebuilding it shows a renamed part."""
    codebook = open_model(name).codebook
    assert replace(codebook, pooling=codebook.pooler.to_arrays()).id == RELEASE_1[name][1]

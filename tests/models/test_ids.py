"""Vehicles and stored descriptors name their codebook by id, a hash that covers class and module names."""

from dataclasses import replace

import pytest

from whichroad.models.files import open_model

CODEBOOKS = {
    "default": "4d58f6fb0f88c029",
    "default-mobilenet": "46ccc0546bce5d41",
    "paper": "8acd488c99507acd",  # release 1's `default`
}


@pytest.mark.parametrize("name", CODEBOOKS)
def test_a_shipped_codebook_keeps_its_id(name):
    """A codebook keeps its descriptor as plain arrays, so only rebuilding it shows a renamed part."""
    codebook = open_model(name).codebook
    assert codebook.id == replace(codebook, pooling=codebook.pooler.to_arrays()).id == CODEBOOKS[name]


@pytest.mark.parametrize(
    ("name", "released"), [("paper", "387bab3dcd22b3be"), ("default-mobilenet", "5efe014377b7a229")]
)
def test_release_1s_models_have_gained_a_screen_and_nothing_else(name, released):
    model = open_model(name)
    unscreened = replace(model.classifier, familiarity=model.classifier.familiarity.region)
    assert replace(model, classifier=unscreened).id == released

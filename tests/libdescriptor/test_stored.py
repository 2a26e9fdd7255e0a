"""Reading a model: a fault in the file is one line, and a fault of ours is not called the file's."""

import io
import random
import zipfile
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from libdescriptor.errors import DescriptorError, UnavailableError
from libdescriptor.parts.gist import Gist
from libdescriptor.pooling import Pooler
from libdescriptor.projection import Standardisation
from libdescriptor.stored import to_arrays
from tests.support.fleet import PHOTOS
from whichroad.errors import InputError
from whichroad.models.files import SHIPPED_FOLDER, model_file, open_model
from whichroad.stages.classifier.forest import Forest
from whichroad.stages.classifier.model import Model

CHANGES = {
    "one value": lambda array: np.resize(array, ()),
    "empty": lambda array: np.atleast_1d(array)[:0],
    "a row short": lambda array: np.atleast_1d(array)[1:],
    "flat": lambda array: array.reshape(-1),
    "another axis": lambda array: array[..., None],
    "text": lambda array: np.full(array.shape, "x"),
    "NaN": lambda array: np.full(array.shape, np.nan, array.dtype if array.dtype.kind == "f" else float),
}


def saved(arrays):
    np.savez(file := io.BytesIO(), format=1, **arrays)
    return file.getvalue()


def with_a_forest(model):
    features, classes = model.classifier.scorer.shape
    node = np.zeros(1, np.int32)
    leaf = Forest(features, node, node, np.zeros(1), np.zeros((1, 2), np.int32), np.ones((1, classes), "f4"))
    return replace(model, classifier=replace(model.classifier, scorer=leaf))


@pytest.mark.parametrize("name", ["default", "paper", "forest"])
def test_any_wrong_array_is_refused_in_words(name):
    """Any other exception fails this. What loads all the same must at least classify."""
    arrays = to_arrays(with_a_forest(open_model("paper")) if name == "forest" else open_model(name))
    for key in arrays:
        others = {other: it for other, it in arrays.items() if other != key}
        for changed in (others, *(others | {key: change(arrays[key])} for change in CHANGES.values())):
            with suppress(DescriptorError):
                model = Model.from_bytes(saved(changed))
                codes = np.ones((2, model.codebook.code_bytes), np.uint8)
                assert model.classify(codes).shape == (2, len(model.classes)), key


def test_a_changed_byte_is_refused_or_changes_nothing():
    model, chance = open_model("paper"), random.Random(1)
    data = model.to_bytes()
    for _ in range(200):
        changed = bytearray(data)
        changed[chance.randrange(-6000, 6000)] ^= 1 << chance.randrange(8)  # where the headers are
        with suppress(DescriptorError):
            assert Model.from_bytes(bytes(changed)).id == model.id


@pytest.mark.parametrize("gamma", [np.nan, np.inf, -1.0])
def test_a_number_that_would_blind_the_classifier_is_refused(gamma):
    with pytest.raises(DescriptorError, match="inconsistent"):
        Model.from_bytes(saved(to_arrays(open_model("paper")) | {"classifier/scorer/gamma": gamma}))


@pytest.mark.parametrize("change", [{"modules": ["gist", "future"]}, {"0/kind": "Future"}, {"0/side": 7}])
def test_a_descriptor_that_this_build_lacks_is_not_blamed_on_the_image(change):
    pooling = open_model("paper").codebook.pooling | {key: np.asarray(it) for key, it in change.items()}
    with pytest.raises(UnavailableError, match="upgrade"):
        Pooler.from_arrays(pooling)


def test_another_zip_file_is_no_model_and_is_not_replaced_by_one(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "drives.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("van.csv", "time,lat,lon" * 100)
    path.write_bytes(path.read_bytes()[:50] + bytes(10) + path.read_bytes()[60:])
    with pytest.raises(InputError, match="not a model, so it stays"), model_file(path):
        pass


@pytest.mark.parametrize("record", [Standardisation, Gist])
@pytest.mark.parametrize("fault", [TypeError, ValueError, IndexError, RuntimeError])
def test_a_fault_of_ours_is_not_blamed_on_the_file(record, fault, monkeypatch):
    def broken(_):
        raise fault("ours")

    monkeypatch.setattr(record, "__post_init__", broken)
    with pytest.raises(fault, match="ours"):
        open_model(SHIPPED_FOLDER / "paper.npz").codebook.describe(PHOTOS[0].read_bytes())

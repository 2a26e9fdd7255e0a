"""Images to descriptors, and descriptors to scenes."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from libdescriptor.errors import DescriptorError
from libdescriptor.quantisers import Codes
from whichroad.errors import InputError
from whichroad.messages.observations import UNKNOWN_SCENE
from whichroad.models.files import open_model, shipped_reader
from whichroad.stages.classifier.model import Model

Picture = str | PathLike[str] | bytes | NDArray[np.uint8]
ModelChoice = str | Path | Model


@dataclass(frozen=True, eq=False)
class Descriptors:
    """Codes of different codebooks look alike, so they never travel without its id."""

    codes: Codes  # (images, bytes); all zeros for a blank image, or for none
    codebook: str

    def read_by(self, model: Model) -> Codes:
        codes = np.asarray(self.codes)
        if self.codebook != model.codebook.id:
            raise InputError(
                f"the descriptors are of codebook {self.codebook}, but the model reads {model.codebook.id}; "
                "give the model that made them"
            )
        if codes.dtype != np.uint8 or codes.shape[1:] != (model.codebook.code_bytes,):
            raise InputError(f"codes must be uint8 of shape (images, {model.codebook.code_bytes})")
        return codes


@dataclass(frozen=True, eq=False)
class Scenes:
    classes: tuple[str, ...]
    probabilities: NDArray[np.float64]  # (images, classes); NaN for an unknown scene

    @property
    def labels(self) -> NDArray[Any]:
        names = np.array([*self.classes, UNKNOWN_SCENE], object)
        return names[np.where(np.isnan(self.probabilities[:, 0]), -1, self.probabilities.argmax(axis=1))]


def describe(images: Iterable[Picture | None], model: ModelChoice = "default") -> Descriptors:
    """An image is a path, the bytes of a file, a uint8 array that is grey or RGB, or None."""
    if isinstance(images, str | bytes | PathLike) or (isinstance(images, np.ndarray) and _is_one(images)):
        raise InputError("give a list of images, even for one")
    codebook, codes = model_of(model).codebook, []
    for number, image in enumerate(images):
        try:
            codes.append(bytes(codebook.code_bytes) if image is None else codebook.describe(_frame(image)))
        except DescriptorError as error:
            name = image if isinstance(image, str | PathLike) else f"image {number}"
            raise InputError(f"{name}: {error}") from None
    rows = np.frombuffer(bytearray().join(codes), np.uint8).reshape(-1, codebook.code_bytes)
    return Descriptors(rows, codebook.id)


def classify(images: Descriptors | Iterable[Picture | None], model: ModelChoice = "default") -> Scenes:
    """Probabilities are as if every class were equally common."""
    model, codes = codes_of(images, model)
    return Scenes(model.classes, np.exp(model.classify(codes)))


def codes_of(images: Descriptors | Iterable[Picture | None], choice: ModelChoice) -> tuple[Model, Codes]:
    """The codes, and the model to read them. For descriptors, "default" is the shipped one that can."""
    if not isinstance(images, Descriptors):
        model = model_of(choice)
        return model, describe(images, model).codes
    model = (shipped_reader(images.codebook) if choice == "default" else None) or model_of(choice)
    return model, images.read_by(model)


def model_of(choice: ModelChoice) -> Model:
    return choice if isinstance(choice, Model) else open_model(choice)


def _is_one(pixels: NDArray[Any]) -> bool:
    return pixels.dtype != object and (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4))


def _frame(image: Picture) -> bytes:
    from libdescriptor.frames import read_frame, shrink, shrink_encoded

    if isinstance(image, bytes):
        return shrink_encoded(image)
    if isinstance(image, str | PathLike):
        return read_frame(Path(image))
    pixels = np.asarray(image)
    return shrink(pixels[..., :3] if pixels.shape[2:] == (4,) else pixels)

"""Models by name or path."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from libdescriptor.errors import DescriptorError
from libdescriptor.stored import MAX_STORED_BYTES
from whichroad.errors import InputError
from whichroad.messages.observations import SCENES
from whichroad.stages.classifier.model import Model
from whichroad.stages.classifier.stage import plain_name

SHIPPED = ("default", "default-mobilenet", "paper")
NO_DOWNLOAD = "paper"  # the one whose descriptor has no pretrained weights
SHIPPED_FOLDER = Path(__file__).parent / "shipped"

# A codebook's id to its model, or None if there is none. "" asks for the one for frames that name none.
ModelLookup = Callable[[str], Model | None]


def open_model(name_or_path: str | Path) -> Model:
    """A shipped model by its name, or a model file. Raises InputError."""
    if str(name_or_path) in SHIPPED:
        return _shipped(str(name_or_path))
    remedy = f"give a file written by `whichroad train`, or one of {', '.join(SHIPPED)}"
    if str(name_or_path) in ("research", "research-mobilenet"):
        remedy = "it no longer ships, so use default, or give its file from release 0.1.0"
    return _read(Path(name_or_path), name_or_path, remedy)


@cache
def _shipped(name: str) -> Model:
    return _read(SHIPPED_FOLDER / f"{name}.npz", name, "install whichroad again")


def _read(path: Path, name_or_path: str | Path, remedy: str) -> Model:
    try:
        with path.open("rb") as file:
            return Model.from_bytes(file.read(MAX_STORED_BYTES))
    except OSError as error:
        raise InputError(f"{name_or_path}: cannot read the model ({error.strerror}); {remedy}") from None
    except DescriptorError as error:
        raise InputError(f"{name_or_path}: {error}; {remedy}") from None


@contextmanager
def model_file(path: Path) -> Iterator[Callable[[Model], object]]:
    """Gives a function that stores a model. A path that cannot take one fails now, not after training."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; give --out a file name such as {path / 'model.npz'}")
    if path.is_file() and path.stat().st_size:
        try:
            open_model(path.absolute())
        except InputError:
            raise InputError(f"{path}: this file is not a model, so it stays; choose another --out") from None
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        yield lambda model: (draft.write_bytes(model.to_bytes()), draft.replace(path))


def own_models(choice: str) -> dict[str, Model]:
    """By name: the chosen model first, then the shipped ones, so that any vehicle's codebook can be read."""
    models = {Path(name).name: open_model(name) for name in dict.fromkeys((choice, *SHIPPED))}
    require_scenes(next(iter(models.values())))
    return models


def lookup_of(default: Model, *others: Model) -> ModelLookup:
    """Where several models share a codebook, the first wins."""
    return ({model.codebook.id: model for model in reversed((default, *others))} | {"": default}).get


def require_scenes(model: Model) -> None:
    """Refuse a model, such as one for object crops, that could never say anything about the road."""
    if not any(plain_name(name) in SCENES for name in model.classes):
        raise InputError(
            f"model {model.id}: none of its classes ({', '.join(model.classes)}) is a road scene; "
            f"train it with labels among {', '.join(SCENES)}"
        )


def shipped_reader(codebook: str) -> Model | None:
    """The shipped model for the descriptors of a codebook."""
    return next((model for model in map(open_model, SHIPPED) if model.codebook.id == codebook), None)


def scene_model(name_or_path: str) -> ModelLookup:
    """The chosen model for frames and its own descriptors, and the shipped ones for theirs."""
    return lookup_of(*own_models(name_or_path).values())

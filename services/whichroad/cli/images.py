"""The `describe` and `classify` commands."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whichroad.cli.options import Model
from whichroad.cli.progress import progress_bar
from whichroad.errors import InputError

if TYPE_CHECKING:
    from libdescriptor.codebook import Codebook

Images = Annotated[
    list[Path], typer.Argument(metavar="IMAGE", help="Images, or folders of them.", show_default=False)
]


def describe(images: Images, model: Model = "default") -> None:
    """Print each image's descriptor in hex, as CSV."""
    from whichroad.models.files import open_model

    codebook = open_model(model).codebook
    names, codes, skipped = _described(images, codebook)
    hexes = [code.hex() for code in codes]
    _print({"image": names, "descriptor": hexes, "codebook": [codebook.id] * len(names)}, skipped)


def classify(images: Images, model: Model = "default") -> None:
    """Print each image's scene and the probability of each class, as CSV."""
    import numpy as np

    from whichroad.api import images as api
    from whichroad.models.files import open_model

    opened = open_model(model)
    names, codes, skipped = _described(images, opened.codebook)
    rows = np.frombuffer(b"".join(codes), np.uint8).reshape(-1, opened.codebook.code_bytes)
    scenes = api.classify(api.Descriptors(rows, opened.codebook.id), opened)
    chances = {f"p_{name}": p for name, p in zip(scenes.classes, scenes.probabilities.T, strict=True)}
    _print({"image": names, "label": scenes.labels.tolist()} | chances, skipped)


def _described(given: Sequence[Path], codebook: "Codebook") -> tuple[list[str], list[bytes], int]:
    """The names and codes of the good images, and the number of bad ones, which are reported."""
    from whichroad.ingest.footage.images import images_under
    from whichroad.training.dataset import Example, map_frames
    from whichroad.training.progress import Progress

    paths = [path for each in given for path in (images_under(each) if each.is_dir() else [each])]
    if not paths:
        raise InputError(f"{given[0]}: no images in this folder; give JPEG, PNG, WebP or BMP files")
    examples = [Example(path, (), "") for path in paths]
    with progress_bar() as advance:
        progress = Progress(
            lambda _, done, total: advance("Describing", done, total),
            lambda line: typer.echo(f"whichroad: {line}", err=True),
        )
        found = list(map_frames(lambda _, frame: codebook.describe(frame), examples, progress))
    names = [str(example.path).encode(errors="replace").decode() for example, _ in found]
    return names, [code for _, code in found], len(paths) - len(found)


def _print(columns: dict[str, Any], skipped: int) -> None:
    import polars as pl

    from whichroad.results.text import as_text

    rows = pl.DataFrame(columns).fill_nan(None).with_columns(as_text(pl.col(pl.String)).name.keep())
    sys.stdout.buffer.write(rows.write_csv(float_precision=4).encode())
    if skipped:
        raise typer.Exit(1)

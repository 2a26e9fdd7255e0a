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
    list[Path], typer.Argument(metavar="IMAGE...", help="Images, or folders of them.", show_default=False)
]


def describe(images: Images, model: Model = "default") -> None:
    """Print each image's descriptor in hex, as CSV."""
    from whichroad.runtime.models import open_model

    codebook = open_model(model).codebook
    names, codes, skipped = _described(images, codebook)
    hexes = [code.hex() for code in codes]
    _print({"image": names, "descriptor": hexes, "codebook": [codebook.id] * len(names)}, skipped)


def classify(images: Images, model: Model = "default") -> None:
    """Print each image's scene and the probability of each class, as CSV."""
    import numpy as np

    from whichroad.api import images as api
    from whichroad.runtime.models import open_model

    opened = open_model(model)
    names, codes, skipped = _described(images, opened.codebook)
    rows = np.frombuffer(b"".join(codes), np.uint8).reshape(-1, opened.codebook.code_bytes)
    scenes = api.classify(api.Descriptors(rows, opened.codebook.id), opened)
    chances = {f"p_{name}": p for name, p in zip(scenes.classes, scenes.probabilities.T, strict=True)}
    _print({"image": names, "label": scenes.labels.tolist()} | chances, skipped)


def _described(given: Sequence[Path], codebook: "Codebook") -> tuple[list[str], list[bytes], int]:
    """The names and codes of the good images, and the number of bad ones, which are reported."""
    from threadpoolctl import threadpool_limits

    from libdescriptor.errors import DescriptorError
    from libdescriptor.frames import read_frame
    from whichroad.formats.images import images_under

    paths = [path for each in given for path in (images_under(each) if each.is_dir() else [each])]
    if not paths:
        raise InputError(f"{given[0]}: no images in this folder; give JPEG, PNG, WebP or BMP files")
    names, codes = [], []
    with progress_bar() as advance, threadpool_limits(1):
        for done, path in enumerate(paths):
            advance("Describing", done, len(paths))
            try:
                codes.append(codebook.describe(read_frame(path)))
                names.append(str(path).encode(errors="replace").decode())
            except DescriptorError as error:
                typer.echo(f"whichroad: {path}: {error}; skipped", err=True)
    return names, codes, len(paths) - len(names)


def _print(columns: dict[str, Any], skipped: int) -> None:
    import polars as pl

    from whichroad.formats.text import as_text

    rows = pl.DataFrame(columns).fill_nan(None).with_columns(as_text(pl.col(pl.String)).name.keep())
    sys.stdout.buffer.write(rows.write_csv(float_precision=4).encode())
    if skipped:
        raise typer.Exit(1)

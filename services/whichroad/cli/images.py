"""The `describe` and `classify` commands."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whichroad.cli.options import Model
from whichroad.cli.progress import progress_bar
from whichroad.cli.reading import FrameInterval
from whichroad.ingest.tracks.options import ReadOptions

if TYPE_CHECKING:
    from libdescriptor.codebook import Codebook
    from libdescriptor.quantisers import Codes
    from whichroad.training.dataset import Example

Images = Annotated[
    list[Path],
    typer.Argument(metavar="IMAGE", help="Images, videos, or folders of them.", show_default=False),
]


def describe(
    images: Images, model: Model = "default", frame_interval: FrameInterval = ReadOptions.frame_interval_s
) -> None:
    """Print each image's descriptor in hex, as CSV."""
    from whichroad.models.files import open_model

    codebook = open_model(model).codebook
    with _described(images, frame_interval, codebook) as (stills, codes):
        hexes = [code.tobytes().hex() for code in codes]
        _print(stills, {"descriptor": hexes, "codebook": [codebook.id] * len(stills)})


def classify(
    images: Images,
    model: Model = "default",
    frame_interval: FrameInterval = ReadOptions.frame_interval_s,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw a contact sheet, as .jpg or .png.")
    ] = None,
) -> None:
    """Print each image's scene and the probability of each class, as CSV."""
    from whichroad.api import images as api
    from whichroad.models.files import open_model
    from whichroad.training.contact_sheet import check_sheet_path, draw_sheet

    opened = open_model(model)
    if sheet:
        check_sheet_path(sheet)
    with _described(images, frame_interval, opened.codebook, but=sheet) as (stills, codes):
        scenes = api.classify(api.Descriptors(codes, opened.codebook.id), opened)
        chances = {f"p_{name}": p for name, p in zip(scenes.classes, scenes.probabilities.T, strict=True)}
        _print(stills, {"label": scenes.labels.tolist()} | chances)
        if sheet and stills:
            draw_sheet(stills, scenes.labels, scenes.probabilities.max(axis=1), sheet)
            typer.echo(f"Drew {sheet}", err=True)


@contextmanager
def _described(
    given: Sequence[Path], interval_s: float, codebook: "Codebook", but: Path | None = None
) -> "Iterator[tuple[list[Example], Codes]]":
    """The good images and their codes. Bad ones are reported, and fail the command after the block."""
    from contextlib import ExitStack

    from whichroad.training.dataset import describe_examples
    from whichroad.training.progress import Progress
    from whichroad.training.stills import stills_of

    skipped = []

    def report(line: str) -> None:
        skipped.append(line)
        typer.echo(f"whichroad: {line}", err=True)

    with ExitStack() as stack:
        with progress_bar() as advance:
            progress = Progress(lambda phase, done, total: advance(phase.capitalize(), done, total), report)
            stills = stack.enter_context(stills_of(given, interval_s, progress))
            wanted = [it for it in stills if not (but and it.path.resolve() == but.resolve())]
            found = describe_examples(codebook, wanted, progress)
        yield found
    if skipped:
        raise typer.Exit(1)


def _print(stills: "Sequence[Example]", columns: dict[str, Any]) -> None:
    import polars as pl

    from whichroad.results.text import as_text

    rows = pl.DataFrame({"image": [still.shown_name for still in stills]} | columns).fill_nan(None)
    rows = rows.with_columns(as_text(pl.col(pl.String)).name.keep())
    sys.stdout.buffer.write(rows.write_csv(float_precision=4).encode())

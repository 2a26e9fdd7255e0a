"""The `study` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whichroad.cli.train import Data, Where, training_progress

if TYPE_CHECKING:
    from whichroad.training.progress import Progress
    from whichroad.training.studies.protocol import Experiment

app = typer.Typer(no_args_is_help=True, help="Repeat the papers' experiments on labelled images.")

Seeds = Annotated[int, typer.Option(min=1, max=100, help="Splits to average over.")]
PlotFolder = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="For the plot.")]


@app.command()
def scenes(data: Data, out: PlotFolder, where: Where = None, seeds: Seeds = 3) -> None:
    """Tables 2, 3 and 4 and the per-class plot of Sikirić et al."""
    from whichroad.training.studies.scenes import study_scenes

    with training_progress() as progress:
        tables = study_scenes(_runs(data, where, seeds, progress), out, progress)
    typer.echo(tables)


@app.command()
def objects(data: Data, where: Where = None, seeds: Seeds = 3) -> None:
    """Tables 1 to 4 of Morita et al."""
    from whichroad.training.studies.objects import study_objects

    with training_progress() as progress:
        tables = study_objects(_runs(data, where, seeds, progress), progress)
    typer.echo(tables)


@app.command()
def sizes(
    data: Data,
    out: PlotFolder,
    descriptors: Annotated[str, typer.Option(help="With commas between.")] = "gist-sfv,window-vlad,mobilenet",
    where: Where = None,
    seeds: Seeds = 3,
) -> None:
    """Mean average precision against bytes, for each descriptor and quantiser."""
    from whichroad.training.studies.sizes import study_sizes

    with training_progress() as progress:
        table = study_sizes(_runs(data, where, seeds, progress), descriptors.split(","), out, progress)
    typer.echo(table)


def _runs(data: Path, where: list[str] | None, seeds: int, progress: "Progress") -> "list[Experiment]":
    from whichroad.training.dataset import read_examples
    from whichroad.training.studies.protocol import experiments

    return experiments(read_examples(data, where or ()), seeds, progress)

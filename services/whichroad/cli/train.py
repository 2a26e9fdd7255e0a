"""The `train` and `evaluate` commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from whichroad.cli.options import Model, Seed
from whichroad.cli.progress import progress_bar

if TYPE_CHECKING:
    from whichroad.training.progress import Progress

Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="A folder for each class, or a CSV with path,label and optionally drive and also.",
        show_default=False,
    ),
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=A,B", help="Use only these rows of the CSV; != leaves them out."),
]
ModelOut = Annotated[Path, typer.Option("--out", "-o", metavar="M", help="The model file to write.")]


def train(
    data: Data,
    out: ModelOut,
    descriptor: Annotated[
        str, typer.Option(help="gist-sfv, mobilenet, window-vlad, or parts such as gist512+sfv2656.")
    ] = "gist-sfv",
    classifier: Annotated[Literal["svm", "forest"], typer.Option(help="RBF-SVM or random forest.")] = "svm",
    code_bytes: Annotated[int, typer.Option("--bytes", min=4, max=512, help="Of each descriptor.")] = 48,
    quantiser: Annotated[
        Literal["auto", "paper", "pca", "pq"], typer.Option(help="How the vector becomes those bytes.")
    ] = "auto",
    augment: Annotated[
        int, typer.Option(min=0, max=16, help="Copies of each image, as other cameras would see it.")
    ] = 0,
    where: Where = None,
    seed: Seed = 0,
    terms: Annotated[str, typer.Option(help="Terms of use, stored in the model.")] = "",
) -> None:
    """Fit a codebook and a classifier to labelled images."""
    from whichroad.models.files import model_file
    from whichroad.training import trainer
    from whichroad.training.dataset import read_examples

    examples = read_examples(data, where or ())
    recipe = trainer.Recipe(descriptor, classifier, code_bytes, quantiser, augment, seed, terms)
    with model_file(out) as save, training_progress() as progress:
        model = trainer.train(examples, recipe, progress)
        save(model)
    counts = ", ".join(map("{} {:,}".format, model.classes, model.classifier.examples))
    typer.echo(f"Wrote model {model.id} (codebook {model.codebook.id}) to {out}\nImages: {counts}")


def evaluate(
    data: Data,
    model: Model = "default",
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="DIR", help="Also draw the plots here.")
    ] = None,
    where: Where = None,
) -> None:
    """Print a model's average precision and confusion matrix on labelled images that it never saw."""
    from whichroad.models.files import open_model
    from whichroad.training import evaluation
    from whichroad.training.dataset import read_examples

    opened, examples = open_model(model), read_examples(data, where or ())
    with training_progress() as progress:
        result = evaluation.evaluate(opened, examples, progress)
    typer.echo(result.as_text())
    if out:
        from whichroad.training.plots import draw_evaluation

        typer.echo(f"Drew {' and '.join(map(str, draw_evaluation(result, out)))}")


@contextmanager
def training_progress() -> "Iterator[Progress]":
    from whichroad.training.progress import Progress

    with progress_bar() as advance:
        yield Progress(
            lambda phase, done, total: advance(phase.capitalize(), done, total),
            lambda line: typer.echo(f"warning: {line}", err=True),
        )

"""The `train` and `evaluate` commands."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from whichroad.cli.options import Model, Seed
from whichroad.cli.progress import progress_bar
from whichroad.cli.reading import FrameInterval
from whichroad.errors import InputError
from whichroad.ingest.tracks.options import ReadOptions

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
    out: ModelOut,
    data: Annotated[
        Path | None,
        typer.Argument(
            metavar="DATA",
            help="A folder for each class, or a CSV with path,label and optionally drive and also. "
            "With --teacher, any images or video.",
            show_default=False,
        ),
    ] = None,
    descriptor: Annotated[
        str | None,
        typer.Option(
            help="siglip, mobilenet, gist-sfv, window-vlad, or parts such as gist512+sfv2656.",
            show_default="gist-sfv, or siglip with --words",
        ),
    ] = None,
    words: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Lines of `class: sentence`, or default for its eight classes."),
    ] = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="M", help="A model that labels DATA, such as default.")
    ] = None,
    codebook: Annotated[
        str | None, typer.Option(metavar="M", help="Keep this model's codebook, so vehicles need no update.")
    ] = None,
    classifier: Annotated[Literal["svm", "forest"], typer.Option(help="RBF-SVM or random forest.")] = "svm",
    code_bytes: Annotated[int, typer.Option("--bytes", min=4, max=512, help="Of each descriptor.")] = 48,
    quantiser: Annotated[
        Literal["auto", "paper", "pca", "pq"], typer.Option(help="How the vector becomes those bytes.")
    ] = "auto",
    augment: Annotated[
        int, typer.Option(min=0, max=16, help="Copies of each image, as other cameras would see it.")
    ] = 0,
    where: Where = None,
    frame_interval: FrameInterval = ReadOptions.frame_interval_s,
    seed: Seed = 0,
    terms: Annotated[str, typer.Option(help="Terms of use, stored in the model.")] = "",
) -> None:
    """Fit a codebook and a classifier to labelled images, to sentences, or to a teacher's labels."""
    from whichroad.models.files import model_file, open_model
    from whichroad.training import trainer
    from whichroad.training.dataset import read_examples
    from whichroad.training.from_words import train_from_words
    from whichroad.training.teaching import LEAST_PRIOR, taught
    from whichroad.training.words import read_meanings

    if not data and (teacher or not words):
        raise InputError("give DATA, the images to train on; only --words needs none")
    if words and (codebook or (descriptor or "siglip", classifier, quantiser) != ("siglip", "svm", "auto")):
        raise InputError(
            "--words makes its own siglip code; drop --descriptor, --codebook, --classifier and --quantiser"
        )
    if codebook and (descriptor, code_bytes, quantiser) != (None, 48, "auto"):
        raise InputError("--codebook settles the code; drop --descriptor, --bytes and --quantiser")
    kept = open_model(codebook).codebook if codebook else None
    recipe = trainer.Recipe(
        descriptor or "gist-sfv",
        classifier,
        code_bytes,
        quantiser,
        augment,
        seed,
        terms,
        kept,
        LEAST_PRIOR if teacher else 0,
    )
    with model_file(out) as save, training_progress() as progress, ExitStack() as stack:
        meanings = read_meanings(words) if words else None
        if data and teacher:
            labelling = taught(open_model(teacher), data, where or (), frame_interval, progress)
            examples = stack.enter_context(labelling)
        else:
            examples = read_examples(data, where or ()) if data else []
        if meanings:
            model = train_from_words(meanings, examples, recipe, progress)
        else:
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

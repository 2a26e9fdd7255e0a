"""The `whichroad` command."""

import gc
import io
import sys
from collections.abc import Callable, Sequence

import typer

from whichroad.cli import (
    agent,
    convert,
    dead_letters,
    demo,
    images,
    learn,
    maps,
    match,
    models,
    recordings,
    rematch,
    serve,
    service,
    streams,
    study,
    train,
)
from whichroad.errors import InputError
from whichroad.runtime.process import collect_less_garbage

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def whichroad() -> None:
    """Tell which road each vehicle really drove, from GPS and 48 bytes of camera per frame."""


COMMANDS: dict[str, Sequence[Callable[..., None]]] = {
    "Files": (demo.demo, match.match, convert.convert, recordings.diff, demo.simulate),
    "Models": (images.describe, images.classify, train.train, train.evaluate, learn.learn),
    "Live": (serve.serve, serve.token, streams.send, rematch.rematch, agent.agent),
    "Kafka": (streams.export, recordings.record, recordings.replay, dead_letters.dead_letters),
}
for panel, commands in COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(maps.app, name="map", rich_help_panel="Files")
app.add_typer(study.app, name="study", rich_help_panel="Models")
app.add_typer(service.app, name="service", rich_help_panel="Kafka")
app.add_typer(models.app, name="model", rich_help_panel="Kafka")


def main() -> None:
    collect_less_garbage()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot hold every name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"whichroad: {error}")
    finally:
        gc.freeze()  # or the exit spends a quarter of a second collecting what is about to go anyway

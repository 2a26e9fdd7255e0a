"""The `whichroad` command."""

import sys

import typer

from whichroad.cli.convert import convert
from whichroad.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def whichroad() -> None:
    """Tell which road each vehicle really drove, from GPS and 48 bytes of camera per frame."""


app.command()(convert)


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"whichroad: {error}")

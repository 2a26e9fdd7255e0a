"""The `rematch` command."""

import io
import os
import sys
from typing import Annotated, Any

import typer

from whichroad.cli.progress import progress_bar
from whichroad.errors import InputError

_WHEN = "A date, or a time in ISO 8601."


def rematch(
    server: Annotated[
        str,
        typer.Option(
            envvar="WHICHROAD_SERVER",
            metavar="URL",
            help="`serve` or the archive. WHICHROAD_TOKEN is the operator's.",
        ),
    ] = "http://127.0.0.1:8080",
    vehicle: Annotated[
        list[str] | None, typer.Option(help="Give it again for more.", show_default="all")
    ] = None,
    start: Annotated[str, typer.Option("--from", metavar="TIME", help=_WHEN)] = "",
    end: Annotated[str, typer.Option("--until", metavar="TIME", help=f"{_WHEN} A date is included.")] = "",
    timezone: Annotated[
        str, typer.Option(envvar="WHICHROAD_TIMEZONE", metavar="ZONE", help="Of the dates.")
    ] = "UTC",
) -> None:
    """Match stored trips again on the current map and model, and print as CSV which vehicles changed."""
    import httpx

    from whichroad.agent.uplink import client_of, undelivered

    if not (token := os.environ.get("WHICHROAD_TOKEN")):
        raise InputError("WHICHROAD_TOKEN: give the operator's token; `whichroad token` prints it")
    selections = [{"vehicle": name} for name in vehicle] if vehicle else [{}]
    period, answers = {"from": start, "to": end, "timezone": timezone}, []
    try:
        with client_of(server, token, "--server") as client, progress_bar() as advance:
            for done, selection in enumerate(selections):
                advance("Matching again", done, len(selections) if len(selections) > 1 else 0)
                answer = client.post(
                    "api/rematch", params=period | selection, timeout=httpx.Timeout(None, connect=10)
                )
                if answer.status_code != httpx.codes.OK:
                    raise InputError(f"{selection.get('vehicle', server)}: {undelivered(answer)}")
                answers.append(answer.json())
    except httpx.HTTPError as error:
        raise InputError(f"{server}: {error}; check --server") from error
    finally:  # the vehicles before one that failed have been matched again
        if answers:
            _report(answers)


def _report(answers: list[dict[str, Any]]) -> None:
    import polars as pl

    from whichroad.results.tables import write_csv

    if changed := [row for answer in answers for row in answer["changed"]]:
        write_csv(pl.DataFrame(changed), text := io.BytesIO())
        sys.stdout.buffer.write(text.getvalue())
        sys.stdout.buffer.flush()
    typer.echo("\n".join(answer["message"] for answer in answers), err=True)

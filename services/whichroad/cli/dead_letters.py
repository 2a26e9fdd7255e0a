"""The `dead-letters` command."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from whichroad.cli.options import uses_kafka
from whichroad.errors import InputError

if TYPE_CHECKING:
    from whichroad.messages.dead_letters import Pile
    from whichroad.runtime.kafka.cluster import Cluster


@uses_kafka
def dead_letters(
    cluster: "Cluster",
    resend: Annotated[bool, typer.Option("--resend", help="Give them to their service again.")] = False,
    reason: Annotated[str | None, typer.Option(help="Only those with this reason.")] = None,
    server: Annotated[
        str | None,
        typer.Option(metavar="URL", help="`serve`, instead of Kafka. WHICHROAD_TOKEN is the operator's."),
    ] = None,
) -> None:
    """Count what the services could not use, or send it again once the cause is mended."""
    from whichroad.messages.dead_letters import piles_of
    from whichroad.results.markdown import markdown_table
    from whichroad.runtime.kafka.dead_letters import unsent_letters

    if server:
        piles = _piles_of_serve(server, reason, resend)
    else:
        piles = piles_of(unsent_letters(cluster, reason, resend))
    if piles:
        rows = [[it.service, it.reason, it.records, ascii(it.latest)[1:-1]] for it in piles]
        typer.echo(markdown_table(["service", "reason", "records", "latest"], rows))
    total = sum(pile.records for pile in piles)
    typer.echo(f"Sent {total:,} again" if resend else f"{total:,} dead letters")


def _piles_of_serve(url: str, reason: str | None, resend: bool) -> "list[Pile]":
    import httpx
    import msgspec

    from whichroad.agent.uplink import client_of, undelivered
    from whichroad.messages.dead_letters import Pile

    method, path = ("POST", "api/dead-letters/resend") if resend else ("GET", "api/dead-letters")
    try:
        with client_of(url, os.environ.get("WHICHROAD_TOKEN", ""), "--server") as client:
            answer = client.request(method, path, params={"reason": reason} if reason else {})
        if answer.is_success:
            return msgspec.json.decode(answer.content, type=dict[str, list[Pile]])["items"]
        problem = str(undelivered(answer))
    except (httpx.HTTPError, msgspec.DecodeError, KeyError) as error:
        problem = str(error)
    raise InputError(f"{url}: {problem}; give the address of `serve`, and the operator's WHICHROAD_TOKEN")

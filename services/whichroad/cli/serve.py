"""The `serve` and `token` commands."""

from typing import Annotated, Literal

import typer

from whichroad.cli import server
from whichroad.cli.gathering import gathers
from whichroad.cli.options import LOOPBACK, Map, MetricsHost, MetricsPort, Model, Quiet
from whichroad.errors import InputError
from whichroad.runtime.process import keep_to_one_thread


@gathers("site", server.site_options(8080))
def serve(
    site: server.Site,
    map_file: Map,
    model: Model = "default",
    quiet: Quiet = 30,
    tiles: server.Tiles = "",
    trip_days: server.TripDays = 400,
    descriptor_days: server.DescriptorDays = 30,
    metrics_host: MetricsHost = LOOPBACK,
    metrics_port: MetricsPort = None,
) -> None:
    """Take vehicles in over HTTP, store their trips and show them on a map, all in one process."""
    keep_to_one_thread()
    from whichroad.archive.store import Retention

    retention = Retention(trip_days, descriptor_days)
    server.run_everything(site, map_file, model, quiet, tiles, retention, (metrics_host, metrics_port))


def token(
    name: Annotated[
        str | None, typer.Argument(help="A vehicle, or whoever gets the token.", show_default="the operator")
    ] = None,
    role: Annotated[
        Literal["vehicle", "fleet", "match"],
        typer.Option(help="Writes that vehicle, writes any vehicle, or calls the OSRM endpoint."),
    ] = "vehicle",
    revoke: Annotated[bool, typer.Option("--revoke", help="Void the tokens issued under NAME.")] = False,
    data: server.Data = server.DEFAULT_DATA,
) -> None:
    """Print a token."""
    from whichroad.messages.observations import check_vehicle
    from whichroad.web.tokens import Role, Tokens

    tokens = Tokens.from_environment(data, create=False)
    if not revoke:
        typer.echo(tokens.operator if name is None else tokens.issue(Role(role), check_vehicle(name)))
    elif name is None or not data.is_dir():
        raise InputError("--revoke needs a name, and the server's --data folder")
    else:
        tokens.revoke(check_vehicle(name))
        typer.echo(f"The tokens of {name!r} are void on servers that use {data}", err=True)

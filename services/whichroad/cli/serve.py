"""The `serve` and `token` commands."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from whichroad.cli import options
from whichroad.cli.gathering import Command, gathers
from whichroad.cli.options import LOOPBACK, Map, MetricsHost, MetricsPort, Model, Port, Quiet
from whichroad.cli.rules import uses_rules
from whichroad.errors import InputError
from whichroad.runtime.process import keep_to_one_thread

if TYPE_CHECKING:
    from whichroad.apps.site import Site
    from whichroad.results.rules import Rules

DEFAULT_DATA = Path("whichroad-data")

Host = Annotated[str, typer.Option(envvar="WHICHROAD_HOST", help="0.0.0.0 lets other machines in.")]
Data = Annotated[
    Path, typer.Option(envvar="WHICHROAD_DATA", metavar="DIR", help="For the token and all that is stored.")
]
GatewayUrl = Annotated[
    str,
    typer.Option(
        envvar="WHICHROAD_GATEWAY_URL",
        metavar="URL",
        help="Where vehicles reach the gateway, for their setup.",
    ),
]
Tiles = Annotated[
    str, typer.Option(envvar="WHICHROAD_TILES", metavar="URL", help="Map tiles to draw under the roads.")
]
TripDays = Annotated[
    int, typer.Option(envvar="WHICHROAD_TRIP_DAYS", min=1, max=36_500, help="How long trips are kept.")
]
DescriptorDays = Annotated[
    int,
    typer.Option(
        envvar="WHICHROAD_DESCRIPTOR_DAYS", min=0, max=36_500, help="How long descriptors are kept."
    ),
]


def has_site(default_port: int) -> Callable[[Command], Command]:
    def site(
        host: Host = LOOPBACK,
        port: Port = default_port,
        data: Data = DEFAULT_DATA,
        gateway_url: GatewayUrl = "",
    ) -> "Site":
        keep_to_one_thread()
        from whichroad.apps.site import Site
        from whichroad.web.pairing import checked_address

        return Site(host, port, data, gateway_url and checked_address(gateway_url, "--gateway-url"))

    return gathers("site", site)


@has_site(8080)
@uses_rules
def serve(
    site: "Site",
    rules: "Rules",
    map_file: Map,
    model: Model = "default",
    quiet: Quiet = 30,
    tiles: Tiles = "",
    trip_days: TripDays = 400,
    descriptor_days: DescriptorDays = 30,
    metrics_host: MetricsHost = LOOPBACK,
    metrics_port: MetricsPort = None,
) -> None:
    """Take vehicles in over HTTP, store their trips and show them on a map, all in one process."""
    from whichroad.apps.serve import run_everything
    from whichroad.archive.store import Retention

    retention = Retention(trip_days, descriptor_days)
    run_everything(site, map_file, model, quiet, tiles, retention, (metrics_host, metrics_port), rules=rules)


def token(
    name: Annotated[
        str | None, typer.Argument(help="A vehicle, or whoever gets the token.", show_default="the operator")
    ] = None,
    role: Annotated[
        Literal["vehicle", "fleet", "match"],
        typer.Option(help="Writes that vehicle, writes any vehicle, or calls the OSRM endpoint."),
    ] = "vehicle",
    revoke: Annotated[bool, typer.Option("--revoke", help="Void the tokens issued under NAME.")] = False,
    data: Data = DEFAULT_DATA,
    kafka: Annotated[
        str | None, typer.Option(envvar="WHICHROAD_KAFKA", help="For --revoke: the gateways' Kafka.")
    ] = None,
    topic_prefix: options.TopicPrefix = options.DEFAULT_TOPIC_PREFIX,
) -> None:
    """Print a token."""
    from whichroad.messages.observations import check_vehicle
    from whichroad.web.tokens import Role, Tokens

    if not revoke:
        tokens = Tokens.from_environment(data, create=False)
        typer.echo(tokens.operator if name is None else tokens.issue(Role(role), check_vehicle(name)))
    elif name is None or not (kafka or data.is_dir()):
        raise InputError("--revoke needs a name, and the server's --data folder or the gateways' --kafka")
    else:
        _revoke(check_vehicle(name), data, kafka, topic_prefix)


def _revoke(name: str, data: Path, kafka: str | None, topic_prefix: str) -> None:
    from whichroad.runtime.clock import now_ms
    from whichroad.web.tokens import Tokens

    up_to_ms = now_ms()
    if data.is_dir():
        up_to_ms = Tokens.from_environment(data, create=False).revocations.revoke(name)
        typer.echo(f"The tokens of {name!r} are void on servers that use {data}", err=True)
    if kafka:
        from whichroad.apps.revocations import revoke_on_kafka

        revoke_on_kafka(options.cluster_of(kafka, topic_prefix), name, up_to_ms)
        typer.echo(f"The tokens of {name!r} are void on every gateway of {kafka}", err=True)

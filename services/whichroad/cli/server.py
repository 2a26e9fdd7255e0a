"""What the HTTP servers share, and all of them put together in one process."""

import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whichroad.cli.options import LOOPBACK, Port

if TYPE_CHECKING:
    from whichroad.archive.store import Retention
    from whichroad.messages.observations import Observations
    from whichroad.web.tokens import Tokens

DEFAULT_DATA = Path("whichroad-data")

Host = Annotated[str, typer.Option(envvar="WHICHROAD_HOST", help="0.0.0.0 lets other machines in.")]
Data = Annotated[
    Path, typer.Option(envvar="WHICHROAD_DATA", metavar="DIR", help="For the token and all that is stored.")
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
Feed = Callable[[Callable[["Observations"], object], Event], object]


@dataclass(frozen=True)
class Site:
    host: str
    port: int
    data: Path

    def open(self) -> "tuple[Tokens, socket.socket]":
        from whichroad.web.server import listen
        from whichroad.web.tokens import Tokens

        tokens = Tokens.from_environment(self.data)
        return tokens, listen(self.host, self.port, tokens)

    def announce(
        self, tokens: "Tokens", listener: socket.socket, *, has_page: bool = True, has_gateway: bool = True
    ) -> None:
        """The token is shown only on a terminal, so that it stays out of logs."""
        from whichroad.web.server import url_of

        url = url_of(listener)
        lines = [f"Listening on {url}", f"  The operator's token is in {tokens.source}"]
        if has_page and sys.stderr.isatty():
            lines.append(f"  Sign in: {url}/#token={tokens.operator}")
        if has_gateway:
            lines.append(f"  Phones: {url}/osmand?token=TOKEN, with a token from `whichroad token NAME`")
        typer.echo("\n".join(lines), err=True)


def site_options(default_port: int) -> Callable[..., Site]:
    def site(host: Host = LOOPBACK, port: Port = default_port, data: Data = DEFAULT_DATA) -> Site:
        return Site(host, port, data)

    return site


def run_everything(
    site: Site,
    map_file: Path,
    model: str = "default",
    quiet_s: float = 30,
    tiles: str = "",
    retention: "Retention | None" = None,
    metrics_address: tuple[str, int | None] = (LOOPBACK, None),
    feed: Feed | None = None,
) -> None:
    """Gateway, stages, archive and page, until a signal. `feed` adds simulated vehicles."""
    from contextlib import closing

    from whichroad.archive.store import Archive, Retention
    from whichroad.ingest.gateway.app import create_gateway
    from whichroad.ingest.gateway.intake import Intake
    from whichroad.ingest.gateway.stores import OWNER, log_store
    from whichroad.messages.stage import Step
    from whichroad.messages.topics import FRAMES, SERVICES
    from whichroad.models.files import camera_stages, lookup_of, own_models
    from whichroad.roads import open_map
    from whichroad.runtime import metrics
    from whichroad.runtime.health import serve_health
    from whichroad.runtime.local import LocalStages
    from whichroad.runtime.log import Log
    from whichroad.runtime.process import start_logging
    from whichroad.stages.reconciler import Reconciler
    from whichroad.web import server as web
    from whichroad.web.site import add_archive

    start_logging()
    tokens, listener = site.open()
    models = own_models(model)
    with (
        closing(Log(site.data / "log.sqlite")) as log,
        closing(Archive(site.data / "archive.sqlite", retention or Retention())) as archive,
    ):
        road_map = open_map(map_file)
        metrics.MAP.labels(road_map.id).set(1)
        camera = camera_stages(lookup_of(*models.values()))
        stages: list[Any] = [*camera, Reconciler(road_map, quiet_s).warmed_up(), archive]
        engine = LocalStages(log, dict(zip(SERVICES, stages, strict=True)))
        intake = Intake(log_store(log), log.state(OWNER))
        app = create_gateway(tokens, intake, intake, Reconciler(road_map))
        name, first = next(iter(models.items()))
        add_archive(app, archive, road_map, intake.submit, tiles, lambda: {name: first.to_bytes()})
        loops: list[Callable[[Event], object]] = [engine.run, archive.keep_expiring]
        if feed:
            loops.append(lambda stop: feed(lambda rows: log.write(OWNER, FRAMES, Step(rows)), stop))
        with serve_health(*metrics_address, live=engine.why_not_alive, ready=lambda: intake.problem or None):
            site.announce(tokens, listener)
            web.run(app, listener, *loops)

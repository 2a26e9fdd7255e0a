"""The `service` commands."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from whichroad.apps.stages import CAMERA_STAGES, live_reconciler
from whichroad.cli import options
from whichroad.cli.gathering import gathers
from whichroad.cli.options import Map, Model, OptionalMap, Quiet, Redis
from whichroad.cli.rules import uses_rules
from whichroad.cli.serve import DescriptorDays, Tiles, TripDays, has_site
from whichroad.runtime.process import keep_to_one_thread, start_logging

if TYPE_CHECKING:
    from whichroad.apps.service import Replica
    from whichroad.apps.site import Site
    from whichroad.results.rules import Rules

app = typer.Typer(no_args_is_help=True)


@app.callback()
def service() -> None:
    """Run one service on Kafka. Start more copies to share its partitions."""
    keep_to_one_thread()
    start_logging()


def _replica(
    kafka: options.Kafka = options.DEFAULT_KAFKA,
    topic_prefix: options.TopicPrefix = options.DEFAULT_TOPIC_PREFIX,
    metrics_host: options.MetricsHost = options.LOOPBACK,
    metrics_port: options.MetricsPort = None,
    max_failing: Annotated[
        float,
        typer.Option(
            envvar="WHICHROAD_MAX_FAILING", min=0, max=1, help="Stop if more than this share fails."
        ),
    ] = 0.95,
) -> "Replica":
    from whichroad.apps.service import Replica

    return Replica(options.cluster_of(kafka, topic_prefix), (metrics_host, metrics_port), max_failing)


is_replica = gathers("replica", _replica)


def _add_camera_service(name: str) -> None:
    @app.command(name, help=CAMERA_STAGES[name].job)
    @is_replica
    def run(replica: "Replica", model: Model = "default", redis: Redis = options.DEFAULT_REDIS) -> None:
        replica.run_camera_stage(name, model, redis)


for _name in CAMERA_STAGES:
    _add_camera_service(_name)


@app.command()
@is_replica
def reconciler(replica: "Replica", map_file: Map, quiet: Quiet = 30) -> None:
    """Join scenes with GPS on the map."""
    from whichroad.roads import open_map

    replica.run("reconciler", lambda: live_reconciler(open_map(map_file), quiet))


def _source_option(name: str, metavar: str, help_: str, **more: Any) -> Any:
    variable = "WHICHROAD_SOURCE_" + name.upper().replace("-", "_").removeprefix("SOURCE_")
    return typer.Option(f"--{name}", envvar=variable, metavar=metavar, help=help_, **more)


@app.command()
@is_replica
def source(
    replica: "Replica",
    topic: Annotated[str, _source_option("topic", "NAME", "Your topic, which is only read.")],
    fields: Annotated[
        str,
        _source_option(
            "fields",
            "ROLE=PATH,...",
            "Such as vehicle=id,time=ts,lat=gps.lat,lon=gps.lon,speed=gps.speed:kmh.",
            show_default="Traccar's layout",
        ),
    ] = "",
    time_format: Annotated[
        str | None,
        _source_option(
            "time-format", "FORMAT", "s, ms, us, ns or a strptime pattern.", show_default="ISO 8601, s or ms"
        ),
    ] = None,
    timezone: Annotated[str | None, _source_option("timezone", "ZONE", "Of times that name none.")] = None,
    source_kafka: Annotated[
        str | None,
        _source_option(
            "source-kafka",
            "HOST:PORT",
            "The topic's cluster, with TLS and SASL in the WHICHROAD_SOURCE_KAFKA_* variables.",
            show_default="--kafka",
        ),
    ] = None,
) -> None:
    """Read positions from your own Kafka topic of JSON."""
    from whichroad.apps.source import run_source
    from whichroad.ingest.json_positions import reader_of
    from whichroad.messages.zones import zone_named

    read = reader_of(fields, time_format, zone_named(timezone) if timezone else None)
    run_source(replica, replica.cluster.for_source(source_kafka), topic, read)


@app.command()
@has_site(5055)
@is_replica
def gateway(replica: "Replica", site: "Site", map_file: OptionalMap = None) -> None:
    """Take observations over HTTP. With --map it also answers as OSRM does."""
    from whichroad.apps.gateway import run_gateway

    run_gateway(replica, site, map_file)


@app.command()
@has_site(8080)
@is_replica
@uses_rules
def archive(
    replica: "Replica",
    site: "Site",
    rules: "Rules",
    database: Annotated[
        str | None,
        typer.Option(envvar="WHICHROAD_DATABASE", help="A PostgreSQL URL.", show_default="SQLite in --data"),
    ] = None,
    map_file: OptionalMap = None,
    redis: Redis = options.DEFAULT_REDIS,
    tiles: Tiles = "",
    trip_days: TripDays = 400,
    descriptor_days: DescriptorDays = 30,
) -> None:
    """Store routes, and serve the API and the page."""
    from whichroad.apps.archive import run_archive
    from whichroad.archive.store import Retention

    run_archive(replica, site, database, Retention(trip_days, descriptor_days), rules, map_file, redis, tiles)

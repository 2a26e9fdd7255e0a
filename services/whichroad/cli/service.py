"""The `service` commands."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whichroad.cli import options
from whichroad.cli.gathering import gathers
from whichroad.cli.options import Map, Model, OptionalMap, Quiet, Redis, uses_kafka
from whichroad.cli.server import DescriptorDays, Site, Tiles, TripDays, site_options
from whichroad.runtime.process import in_background, keep_to_one_thread, start_logging, stop_on_signals

if TYPE_CHECKING:
    from whichroad.messages.stage import Stage
    from whichroad.runtime.kafka.cluster import Cluster
    from whichroad.runtime.service import Replica

app = typer.Typer(no_args_is_help=True)


@app.callback()
def service() -> None:
    """Run one service on Kafka. Start more copies to share its partitions."""
    keep_to_one_thread()
    start_logging()


@dataclass(frozen=True)
class Watch:
    metrics_host: options.MetricsHost = options.LOOPBACK
    metrics_port: options.MetricsPort = None
    max_failing: Annotated[
        float,
        typer.Option(
            envvar="WHICHROAD_MAX_FAILING", min=0, max=1, help="Stop if more than this share fails."
        ),
    ] = 0.95

    def replica(self, name: str, cluster: "Cluster") -> "Replica":
        from whichroad.messages.topics import SERVICES
        from whichroad.runtime.service import Replica

        return Replica(next(it for it in SERVICES if it.name == name), cluster, self.max_failing)

    def run(self, name: str, cluster: "Cluster", load: "Callable[[], Stage[Any, Any]]") -> None:
        from whichroad.runtime.health import serve_health

        stop, replica = stop_on_signals(), self.replica(name, cluster)
        probes = {"live": replica.why_not_alive, "ready": replica.why_not_ready}
        with serve_health(self.metrics_host, self.metrics_port, **probes):
            replica.run(load, stop)


is_watched = gathers("watch", Watch)


def _add_camera_service(place: int, name: str, job: str) -> None:
    @app.command(name, help=job)
    @is_watched
    @uses_kafka
    def run(
        cluster: "Cluster", watch: Watch, model: Model = "default", redis: Redis = options.DEFAULT_REDIS
    ) -> None:
        from whichroad.models.cache import ModelCache
        from whichroad.models.files import camera_stages, own_models
        from whichroad.runtime.cached_stage import CachedStage

        models = ModelCache(redis, cluster.prefix)
        models.seed(own_models(model))
        stage = CachedStage(lambda lookup: camera_stages(lookup)[place], models)
        models.first_sync()
        with in_background(lambda stop: models.keep_syncing(name, stop)):
            watch.run(name, cluster, lambda: stage)


_add_camera_service(0, "extractor", "Turn frames into features.")
_add_camera_service(1, "encoder", "Turn features into descriptors.")
_add_camera_service(2, "classifier", "Name the scene of each descriptor.")


@app.command()
@is_watched
@uses_kafka
def reconciler(cluster: "Cluster", watch: Watch, map_file: Map, quiet: Quiet = 30) -> None:
    """Join scenes with GPS on the map."""
    from whichroad.roads import open_map
    from whichroad.runtime import metrics
    from whichroad.stages.reconciler import Reconciler

    def load() -> Reconciler:
        road_map = open_map(map_file)
        metrics.MAP.labels(road_map.id).set(1)
        return Reconciler(road_map, quiet).warmed_up()

    watch.run("reconciler", cluster, load)


@app.command()
@gathers("site", site_options(5055))
@is_watched
@uses_kafka
def gateway(cluster: "Cluster", watch: Watch, site: Site, map_file: OptionalMap = None) -> None:
    """Take observations over HTTP. With --map it also answers as OSRM does."""
    from whichroad.ingest.gateway.app import create_gateway
    from whichroad.ingest.gateway.intake import Intake
    from whichroad.ingest.gateway.stores import kafka_store
    from whichroad.messages.topics import DESCRIPTORS, FRAMES
    from whichroad.roads import open_map
    from whichroad.runtime.health import serve_health
    from whichroad.runtime.kafka.clients import wait_for_kafka
    from whichroad.runtime.kafka.publisher import Publisher
    from whichroad.stages.reconciler import Reconciler
    from whichroad.web import server as web

    tokens, listener = site.open()
    matcher = Reconciler(open_map(map_file)).warmed_up() if map_file else None
    if publisher := wait_for_kafka(lambda: Publisher(cluster, tick_s=None, timeout_s=15), stop_on_signals()):
        intake, frames = (Intake(kafka_store(publisher, topic)) for topic in (DESCRIPTORS, FRAMES))
        probes = {"live": lambda: None, "ready": lambda: intake.problem or None}
        with publisher, serve_health(watch.metrics_host, watch.metrics_port, **probes):
            site.announce(tokens, listener, has_page=False)
            web.run(create_gateway(tokens, intake, frames, matcher), listener)


@app.command()
@gathers("site", site_options(8080))
@is_watched
@uses_kafka
def archive(
    cluster: "Cluster",
    watch: Watch,
    site: Site,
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
    import asyncio

    from whichroad.archive.store import Archive, Retention
    from whichroad.messages.observations import Observations
    from whichroad.messages.topics import LONGEST_RETENTION_H
    from whichroad.models.cache import ModelCache
    from whichroad.roads import open_map
    from whichroad.runtime.health import serve_health
    from whichroad.runtime.kafka.clients import wait_for_kafka
    from whichroad.runtime.kafka.publisher import Publisher
    from whichroad.web import server as web
    from whichroad.web.site import add_archive

    tokens, listener = site.open()
    store = Archive(database or site.data / "archive.sqlite", Retention(trip_days, descriptor_days))
    road_map, replica = open_map(map_file) if map_file else None, watch.replica("archive", cluster)
    if publisher := wait_for_kafka(lambda: Publisher(cluster, tick_s=None, timeout_s=15), stop_on_signals()):

        async def erase(rows: Observations) -> None:
            await asyncio.wrap_future(publisher.submit(rows))

        server, models = web.create_app(tokens), ModelCache(redis, cluster.prefix).for_recording
        add_archive(server, store, road_map, erase, tiles, models, LONGEST_RETENTION_H)
        probes = {"live": replica.why_not_alive, "ready": replica.why_not_ready}
        with publisher, serve_health(watch.metrics_host, watch.metrics_port, **probes):
            site.announce(tokens, listener, has_gateway=False)
            web.run(server, listener, lambda stop: replica.run(lambda: store, stop), store.keep_expiring)

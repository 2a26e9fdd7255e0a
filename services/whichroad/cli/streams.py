"""The `send` and `export` commands."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whichroad.cli.match import count_dropped_views, in_words
from whichroad.cli.options import Model, OptionalMap, uses_kafka
from whichroad.cli.progress import progress_bar
from whichroad.cli.reading import Tracks, reads_tracks, reported
from whichroad.cli.results import Out, print_outcome, writes_results
from whichroad.errors import InputError
from whichroad.ingest.tracks.options import ReadOptions
from whichroad.ingest.tracks.problems import Problems

if TYPE_CHECKING:
    from whichroad.messages.observations import Observations
    from whichroad.results import ResultOptions
    from whichroad.results.repairs import Outstanding
    from whichroad.runtime.kafka.cluster import Cluster
    from whichroad.runtime.kafka.reader import Record


@reads_tracks
@uses_kafka
def send(
    tracks: Tracks,
    reading: ReadOptions,
    cluster: "Cluster",
    gateway: Annotated[
        str | None,
        typer.Option(metavar="URL", help="`serve` or a gateway, instead of Kafka. It takes WHICHROAD_TOKEN."),
    ] = None,
    model: Model = "default",
) -> None:
    """Load tracks or footage of any age. Each route becomes final, and a later file may carry it on."""
    from whichroad.ingest.tracks.observations import read_tracks
    from whichroad.ingest.tracks.unused import Unused

    reading = replace(reading, may_guess=not gateway)  # sent again in the right zone, it would count twice
    with reported() as problems, progress_bar() as advance:
        unused = Unused()
        batches = map(unused.count, read_tracks(tracks, reading, problems, in_words(advance, "Sending")))
        outcome = _to_gateway(batches, gateway, model, problems) if gateway else _to_kafka(batches, cluster)
    typer.echo("\n".join([outcome, *unused.lines()]))


def _to_kafka(batches: "Iterator[Observations]", cluster: "Cluster") -> str:
    from whichroad.messages.observations import Kind
    from whichroad.runtime.clock import received_now
    from whichroad.runtime.kafka.publisher import Publisher

    sent = 0
    with Publisher(cluster) as publisher:
        receipts: deque[Any] = deque()
        for batch in batches:
            if receipts:  # one batch is stored while the next is read, and none passes a failed one
                receipts.popleft().result()
            receipts.append(publisher.submit(received_now(batch)))
            sent += int((batch.kind == Kind.SAMPLE).sum())
        for receipt in receipts:
            receipt.result()
    return f"Sent {sent:,} observations, and Kafka has kept them all"


def _to_gateway(batches: "Iterator[Observations]", url: str, model: str, problems: Problems) -> str:
    """Frames are described here, so no image leaves."""
    from whichroad.agent.history import Loader
    from whichroad.agent.uplink import Uplink
    from whichroad.apps.match import refined
    from whichroad.apps.stages import camera_stages
    from whichroad.models.files import scene_model

    camera = camera_stages(scene_model(model))
    del camera["classifier"]  # the server has the model in force
    with closing(Uplink(url, os.environ.get("WHICHROAD_TOKEN", ""))) as uplink:
        loader = Loader(uplink, cache(lambda why: typer.echo(f"Waiting for the gateway ({why})", err=True)))
        for batch in batches:
            step = refined(batch, camera)
            count_dropped_views(step.rejects, problems)
            loader.send(step.output)
    lines = [f"The gateway kept {loader.stored:,} observations"]
    lines += [f"It already had {loader.repeated:,}"] * bool(loader.repeated)
    return "\n".join(lines + [f"It refused {count:,}: {reason}" for reason, count in loader.unusable.items()])


@writes_results
@uses_kafka
def export(
    out: Out,
    cluster: "Cluster",
    options: "ResultOptions",
    map_file: OptionalMap = None,
    wait: Annotated[
        float,
        typer.Option(
            envvar="WHICHROAD_WAIT",
            min=0,
            help="Seconds to wait for a stage that stands still. 0 takes what is there now.",
        ),
    ] = 120,
) -> None:
    """Write the routes on Kafka as `match` does, once the stages and repairs have caught up."""
    from whichroad.messages import wire
    from whichroad.results import ResultWriter
    from whichroad.results.repairs import Outstanding
    from whichroad.roads import open_map
    from whichroad.runtime.kafka import clients
    from whichroad.runtime.kafka.group import wait_for_stages
    from whichroad.runtime.kafka.loop import run_once

    road_map = open_map(map_file) if map_file else None
    with progress_bar() as advance, ResultWriter(out, options, road_map) as results:
        advance("Waiting for the stages", 0, 0)
        with clients.explained(cluster):
            if wait and (stage := run_once(wait_for_stages(cluster, wait))):
                raise InputError(
                    f"the {stage.name} has unread records and stands still; start or mend it, "
                    "or give --wait 0 to export what is there"
                )
        advance("Reading routes", 0, 0)
        unreadable, outstanding = 0, Outstanding()
        for records in _until_repaired(cluster, outstanding, wait):
            routes, rejects = wire.ROUTES.decode(record.value for record in records)
            results.add(routes)
            outstanding.add(routes)
            unreadable += len(rejects)
        results.close(lambda done, total: advance("Writing", done, total))
    if unreadable:
        typer.echo(f"warning: {unreadable:,} records on routes are malformed or of a later release", err=True)
    if vehicles := outstanding.vehicles():
        typer.echo(
            f"warning: {len(vehicles):,} vehicles, such as {min(vehicles)!r}, have fixes that came late or "
            "share a time, and are in no route yet; export again once `service archive` has repaired them",
            err=True,
        )
    print_outcome(results)


def _until_repaired(
    cluster: "Cluster", outstanding: "Outstanding", wait_s: float
) -> "Iterator[list[Record]]":
    """What `routes` holds, and then more for as long as repairs are outstanding and move."""
    from whichroad.messages.topics import ROUTES
    from whichroad.runtime.kafka.reader import read

    reached: dict[int, int] = {}
    for records in read(cluster, [ROUTES]):
        reached |= {record.partition: record.offset + 1 for record in records}
        yield records
    waited_for, answers, moved_s = outstanding.vehicles(), outstanding.answers, time.monotonic()
    if waited_for and wait_s:
        for records in read(cluster, [ROUTES], start=reached, follow=True):
            yield records
            waited_for &= outstanding.vehicles()
            if answers != outstanding.answers:
                answers, moved_s = outstanding.answers, time.monotonic()
            if not waited_for or time.monotonic() - moved_s > wait_s:
                return

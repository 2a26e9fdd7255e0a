"""The `send`, `export` and `dead-letters` commands."""

from collections import Counter, deque
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whichroad.cli.match import in_words
from whichroad.cli.options import OptionalMap, uses_kafka
from whichroad.cli.progress import progress_bar
from whichroad.cli.reading import Tracks, reads_tracks, reported
from whichroad.cli.results import DayZone, Gpx, Out, Units, print_outcome, result_options
from whichroad.errors import InputError
from whichroad.ingest.tracks.options import ReadOptions

if TYPE_CHECKING:
    from whichroad.runtime.kafka.cluster import Cluster


@reads_tracks
@uses_kafka
def send(tracks: Tracks, reading: ReadOptions, cluster: "Cluster") -> None:
    """Put tracks or footage on Kafka. Each track's end is marked, so its route becomes final."""
    from whichroad.ingest.tracks.observations import read_tracks
    from whichroad.messages.observations import Kind
    from whichroad.runtime.clock import received_now
    from whichroad.runtime.kafka.publisher import Publisher

    sent = 0
    with reported() as problems, progress_bar() as advance, Publisher(cluster) as publisher:
        receipts: deque[Any] = deque()
        for batch in read_tracks(tracks, reading, problems, in_words(advance, "Sending")):
            if receipts:  # one batch is stored while the next is read, and none passes a failed one
                receipts.popleft().result()
            receipts.append(publisher.submit(received_now(batch)))
            sent += int((batch.kind == Kind.SAMPLE).sum())
        for receipt in receipts:
            receipt.result()
    typer.echo(f"Sent {sent:,} observations")


@uses_kafka
def export(
    out: Out,
    cluster: "Cluster",
    map_file: OptionalMap = None,
    units: Units = "km",
    day_zone: DayZone = None,
    gpx: Gpx = False,
    wait: Annotated[
        float,
        typer.Option(
            envvar="WHICHROAD_WAIT",
            min=0,
            help="Seconds to wait for a stage that stands still. 0 takes what is there now.",
        ),
    ] = 120,
) -> None:
    """Write the routes on Kafka as `match` does, once the stages have caught up."""
    from whichroad.messages import wire
    from whichroad.messages.topics import ROUTES
    from whichroad.results import ResultWriter
    from whichroad.roads import open_map
    from whichroad.runtime.kafka import clients
    from whichroad.runtime.kafka.group import wait_for_stages
    from whichroad.runtime.kafka.loop import run_once
    from whichroad.runtime.kafka.reader import read

    options, road_map = result_options(units, day_zone, gpx), open_map(map_file) if map_file else None
    with progress_bar() as advance, ResultWriter(out, options, road_map) as results:
        advance("Waiting for the stages", 0, 0)
        with clients.explained(cluster):
            if wait and (stage := run_once(wait_for_stages(cluster, wait))):
                raise InputError(
                    f"the {stage.name} has unread records and stands still; start or mend it, "
                    "or give --wait 0 to export what is there"
                )
        advance("Reading routes", 0, 0)
        unreadable = 0
        for records in read(cluster, [ROUTES]):
            routes, rejects = wire.ROUTES.decode(record.value for record in records)
            results.add(routes)
            unreadable += len(rejects)
        results.close(lambda done, total: advance("Writing", done, total))
    if unreadable:
        typer.echo(f"warning: {unreadable:,} records on routes are malformed or of a later release", err=True)
    print_outcome(results)


@uses_kafka
def dead_letters(
    cluster: "Cluster",
    resend: Annotated[bool, typer.Option("--resend", help="Give them to their service again.")] = False,
    reason: Annotated[str | None, typer.Option(help="Only those with this reason.")] = None,
) -> None:
    """Count what the services could not use, or send it again once the cause is mended."""
    from whichroad.results.markdown import markdown_table
    from whichroad.runtime.kafka.dead_letters import unsent_letters

    counts: Counter[tuple[str, str]] = Counter()
    details = {}
    for letter in unsent_letters(cluster, reason, resend):
        counts[letter.service, letter.reason] += 1
        details[letter.service, letter.reason] = ascii(letter.detail)[1:-1]
    rows = [[*key, count, details[key]] for key, count in sorted(counts.items())]
    if rows:
        typer.echo(markdown_table(["service", "reason", "records", "latest"], rows))
    typer.echo(f"Sent {counts.total():,} again" if resend else f"{counts.total():,} dead letters")

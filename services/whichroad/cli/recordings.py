"""The `record`, `replay` and `diff` commands."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whichroad.cli.match import count_dropped_views
from whichroad.cli.options import DEFAULT_REDIS, OptionalMap, Redis, milliseconds, uses_kafka
from whichroad.cli.reading import reported
from whichroad.cli.results import print_outcome, writes_results
from whichroad.errors import InputError

if TYPE_CHECKING:
    from whichroad.ingest.playback import Playback
    from whichroad.results import ResultOptions
    from whichroad.runtime.kafka.cluster import Cluster

_FLUSH_EVERY_S = 2
_REPLAY_PREFIX = "replay."


@uses_kafka
def record(
    file: Annotated[Path, typer.Argument(help="The MCAP file to make.", show_default=False)],
    cluster: "Cluster",
    topic: Annotated[
        list[str] | None, typer.Option(help="Give it again for more.", show_default="scenes")
    ] = None,
    from_now: Annotated[bool, typer.Option("--from-now", help="Skip what the topics hold; follow.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Go on until Ctrl-C.")] = False,
    duration: Annotated[float | None, typer.Option(min=0, help="Follow for this many seconds.")] = None,
    redis: Redis = DEFAULT_REDIS,
) -> None:
    """Write topics to a recording, with the models in force."""
    from contextlib import closing
    from itertools import chain

    from whichroad.messages.recording import Recorded, RecordingWriter
    from whichroad.messages.topics import DEAD_LETTERS, TOPICS
    from whichroad.models.cache import ModelCache
    from whichroad.runtime.kafka.reader import read
    from whichroad.runtime.process import stop_on_signals

    known, names = TOPICS | {DEAD_LETTERS.name: DEAD_LETTERS}, list(dict.fromkeys(topic or ["scenes"]))
    if unknown := set(names) - set(known):
        raise InputError(f"--topic {min(unknown)}: no such topic; use {', '.join(known)}")
    if file.exists():
        raise InputError(f"{file}: it exists, and a recording cannot be made again; choose another name")
    models, stop = ModelCache(redis, cluster.prefix).for_recording(), stop_on_signals()
    follows = follow or from_now or duration is not None
    batches = read(
        cluster, [known[it] for it in names], start="now" if from_now else "beginning", follow=follows
    )
    with closing(batches):
        first = next(batches)  # so that a broker that is down leaves no file
        typer.echo(f"Recording {', '.join(names)}", err=True)
        started_s = flushed_s = time.monotonic()
        with file.open("xb") as stream, closing(RecordingWriter(stream, names, models)) as writer:
            for records in chain([first], batches):
                writer.add(
                    Recorded(it.topic, it.partition, it.timestamp_ms, it.key, it.value) for it in records
                )
                if stop.is_set() or (duration is not None and time.monotonic() - started_s > duration):
                    break
                if time.monotonic() - flushed_s > _FLUSH_EVERY_S:
                    flushed_s = time.monotonic()
                    writer.flush()
    typer.echo(f"Recorded {writer.count:,} records in {file}")


@writes_results
@uses_kafka
def replay(
    file: Annotated[Path, typer.Argument(help="A recording.", show_default=False)],
    cluster: "Cluster",
    options: "ResultOptions",
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="Match in this process, and write results here."),
    ] = None,
    map_file: OptionalMap = None,
    model: Annotated[str | None, typer.Option("--model", "-m", show_default="the recorded one")] = None,
    topic: Annotated[str | None, typer.Option(help="Which of the recorded topics to play.")] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help="In ISO 8601.")] = None,
    end: Annotated[str | None, typer.Option("--until", metavar="TIME", help="In ISO 8601.")] = None,
    speed: Annotated[
        float | None, typer.Option(min=1e-3, help="1 is real time.", show_default="flat out")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Into the live topics, not the replay's own.")] = False,
    redis: Redis = DEFAULT_REDIS,
) -> None:
    """Play a recording in this process with --out, or else into topics of its own on Kafka."""
    from whichroad.ingest.playback import Playback, playable_topic
    from whichroad.messages.recording import Recording
    from whichroad.models.files import open_model

    if live and (out or model):
        raise InputError("--live goes to the live services and their model; leave out --out and --model")
    recording, chosen = Recording(file), open_model(model) if model else None
    played = playable_topic(recording, topic, earliest=bool(model))
    playback = Playback(
        recording, played, milliseconds(start, "--from"), milliseconds(end, "--until"), speed, chosen
    )
    if out is None:
        _into_kafka(playback, cluster, redis, live)
    elif map_file is None:
        raise InputError("--out matches in this process, which needs --map")
    else:
        from whichroad.apps.match import routes_of
        from whichroad.apps.stages import camera_stages
        from whichroad.models.files import lookup_of
        from whichroad.results import ResultWriter
        from whichroad.roads import open_map

        road_map = open_map(map_file)
        camera = camera_stages(lookup_of(*playback.models()))
        with reported() as problems, ResultWriter(out, options, road_map) as results:
            for step in routes_of(playback.to_the_end(), camera, road_map):
                results.add(step.output)
                count_dropped_views(step.rejects, problems)
        print_outcome(results)
    for warning in playback.warnings():
        typer.echo(f"warning: {warning}", err=True)


def _into_kafka(playback: "Playback", cluster: "Cluster", redis: str, live: bool) -> None:
    from msgspec.structs import replace

    from whichroad.messages.topics import SCENES
    from whichroad.models.cache import ModelCache
    from whichroad.runtime.kafka.publisher import Publisher

    if not live:
        cluster = replace(cluster, prefix=cluster.prefix + _REPLAY_PREFIX)
        if playback.entry is not SCENES:
            cache = ModelCache(redis, cluster.prefix)
            for model in reversed(playback.models()):
                cache.publish(model, "replayed")
                cache.activate(model)
    with Publisher(cluster, tick_s=None) as publisher:
        for batch in playback if live else playback.as_it_came() if playback.speed else playback.to_the_end():
            publisher.publish(batch, playback.entry)
    playback.require_samples()
    typer.echo(f"Played {playback.samples:,} observations into {cluster.name_of(playback.entry)}")
    if not live:
        typer.echo(f"Run the services and `export` with --topic-prefix {cluster.prefix}")


def diff(
    before: Annotated[Path, typer.Argument(help="A folder of results.", show_default=False)],
    after: Annotated[Path, typer.Argument(help="Another.", show_default=False)],
    ways: Annotated[bool, typer.Option("--ways", help="A row for each way, not for each vehicle.")] = False,
    events: Annotated[bool, typer.Option("--events", help="A row for each event that changed.")] = False,
) -> None:
    """Print, as CSV, which vehicles, kilometres or events changed between two results."""
    from whichroad.results.comparison import Comparison, changed_events, event_summary

    if ways and events:
        raise InputError("--ways and --events are different tables; choose one")
    comparison = Comparison.of(before, after)
    rows, summary = comparison.ways() if ways else comparison.vehicles(), comparison.summary()
    if events or all((result / "events.csv").is_file() for result in (before, after)):
        changes = changed_events(before, after)
        rows, summary = changes if events else rows, f"{summary} {event_summary(changes)}"
    sys.stdout.buffer.write(rows.write_csv().encode())
    sys.stdout.buffer.flush()
    typer.echo(summary, err=True)

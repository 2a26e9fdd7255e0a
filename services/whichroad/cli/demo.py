"""The `demo` and `simulate` commands."""

from pathlib import Path
from typing import Annotated

import typer

from whichroad.cli.options import DEFAULT_KAFKA, DEFAULT_TOPIC_PREFIX, Kafka, Seed, TopicPrefix
from whichroad.cli.progress import progress_bar
from whichroad.cli.results import Out
from whichroad.errors import InputError

Vehicles = Annotated[
    int, typer.Option(envvar="WHICHROAD_VEHICLES", min=1, max=1_000_000, help="How many to simulate.")
]


def demo(out: Out = Path("whichroad-demo"), vehicles: Vehicles = 24, seed: Seed = 1) -> None:
    """Match simulated drives with and without the camera, and write a report. Needs no server or download."""
    from whichroad.simulation.demo import run_demo

    with progress_bar() as advance:
        advance("Matching", 0, 0)
        lines = run_demo(out, vehicles, seed)
    typer.echo("\n".join(lines))


def simulate(
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="Write map.osm, track.csv and truth.csv here."),
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Send vehicles to Kafka in real time.")] = False,
    vehicles: Vehicles = 24,
    seed: Seed = 1,
    interval: Annotated[
        float, typer.Option(envvar="WHICHROAD_INTERVAL", min=0.1, max=120, help="Seconds between fixes.")
    ] = 10,
    gps_error: Annotated[
        float, typer.Option(envvar="WHICHROAD_GPS_ERROR", min=0, max=1000, help="In metres, on each axis.")
    ] = 20,
    no_camera: Annotated[
        bool, typer.Option("--no-camera", envvar="WHICHROAD_NO_CAMERA", help="Leave the descriptors out.")
    ] = False,
    duration: Annotated[
        float | None,
        typer.Option(envvar="WHICHROAD_DURATION", min=0, help="Seconds after which --live stops."),
    ] = None,
    kafka: Kafka = DEFAULT_KAFKA,
    topic_prefix: TopicPrefix = DEFAULT_TOPIC_PREFIX,
) -> None:
    """Make up a map and vehicles on it: as files to match, or live on Kafka."""
    from whichroad.simulation.drives import Conditions
    from whichroad.simulation.files import write_files

    if out is None and not live:
        raise InputError("nothing to do; give --out DIR for files, or --live to send vehicles to Kafka")
    conditions = Conditions(interval, gps_error, camera=not no_camera)
    if out is not None:
        write_files(out, vehicles, seed, conditions)
        typer.echo(f"Wrote map.osm, track.csv and truth.csv to {out}")
    if live:
        import signal
        from threading import Event

        from whichroad.runtime.clock import now_ms
        from whichroad.runtime.kafka.cluster import Cluster
        from whichroad.runtime.kafka.publisher import Publisher
        from whichroad.simulation.live import LiveFleet

        stop = Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        with Publisher(Cluster.from_environment(kafka, topic_prefix)) as publisher:
            typer.echo(f"Sending {vehicles:,} simulated vehicles to {kafka}", err=True)
            sent = LiveFleet(vehicles, now_ms(), seed, conditions).feed(publisher.publish, stop, duration)
        typer.echo(f"Sent {sent:,} observations")

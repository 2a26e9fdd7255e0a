"""The `demo` and `simulate` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whichroad.cli.options import LOOPBACK, Port, Seed, uses_kafka
from whichroad.cli.progress import progress_bar
from whichroad.cli.results import Out
from whichroad.errors import InputError

if TYPE_CHECKING:
    from whichroad.runtime.kafka.cluster import Cluster

_HEAD_START_MS = 15 * 60_000  # so that the page has trips to show from the start

Vehicles = Annotated[
    int, typer.Option(envvar="WHICHROAD_VEHICLES", min=1, max=1_000_000, help="How many to simulate.")
]


def demo(
    out: Out = Path("whichroad-demo"),
    vehicles: Vehicles = 24,
    seed: Seed = 15,  # a usual gain, and both a wrong toll and a false alert for GPS alone
    live: Annotated[
        bool, typer.Option("--live", help="Watch the vehicles move on the page instead.")
    ] = False,
    port: Port = 8080,
) -> None:
    """Match simulated drives with and without the camera, and write a report. Needs no server or download."""
    if live:
        _live_demo(vehicles, seed, port)
        return
    from whichroad.simulation.demo import run_demo

    with progress_bar() as advance:
        advance("Matching", 0, 0)
        lines = run_demo(out, vehicles, seed)
    typer.echo("\n".join(lines))


def _live_demo(vehicles: int, seed: int, port: int) -> None:
    import tempfile

    from whichroad.runtime.process import keep_to_one_thread

    keep_to_one_thread()
    from whichroad.apps.serve import run_everything
    from whichroad.apps.site import Site
    from whichroad.runtime.clock import now_ms
    from whichroad.simulation.demo import SIMULATED, demo_map_file
    from whichroad.simulation.live import LiveFleet

    typer.echo(SIMULATED, err=True)
    fleet = LiveFleet(vehicles, now_ms() - _HEAD_START_MS, seed)
    with tempfile.TemporaryDirectory(prefix="whichroad-demo-") as folder:
        run_everything(Site(LOOPBACK, port, Path(folder)), demo_map_file(), feed=fleet.feed)


@uses_kafka
def simulate(
    cluster: "Cluster",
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
        from whichroad.runtime.clock import now_ms
        from whichroad.runtime.kafka.publisher import Publisher
        from whichroad.runtime.process import stop_on_signals
        from whichroad.simulation.live import LiveFleet

        stop = stop_on_signals()
        with Publisher(cluster) as publisher:
            typer.echo(f"Sending {vehicles:,} simulated vehicles to {cluster.bootstrap}", err=True)
            sent = LiveFleet(vehicles, now_ms(), seed, conditions).feed(publisher.publish, stop, duration)
        typer.echo(f"Sent {sent:,} observations")

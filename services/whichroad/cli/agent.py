"""The `agent` command."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from whichroad.cli.options import milliseconds
from whichroad.runtime.process import keep_to_one_thread, start_logging, stop_on_signals


def _option(name: str, help_: str, **more: Any) -> Any:
    return typer.Option(f"--{name}", envvar=f"WHICHROAD_{name.upper().replace('-', '_')}", help=help_, **more)


def agent(
    gateway: Annotated[str, _option("gateway", "The server's URL. WHICHROAD_TOKEN is this vehicle's token.")],
    gps: Annotated[
        str, _option("gps", "gpsd, tcp://HOST:PORT, a serial device, an NMEA file or -.")
    ] = "gpsd",
    camera: Annotated[str | None, _option("camera", "A device, an RTSP URL or a video file.")] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            "-m",
            envvar="WHICHROAD_MODEL",
            metavar="M",
            help="A shipped model's name, or a file.",
            show_default="default-mobilenet, or paper if its weights cannot be had",
        ),
    ] = None,
    vehicle: Annotated[str, _option("vehicle", "Needed only with a fleet's or the operator's token.")] = "",
    interval: Annotated[float, _option("interval", "Seconds between observations.", min=0.1, max=600)] = 2,
    send_every: Annotated[float, _option("send-every", "Seconds between uploads.", min=0.1)] = 10,
    start: Annotated[
        str | None, _option("start", "When a video file begins, in ISO 8601.", show_default="the first fix")
    ] = None,
    baud: Annotated[int, _option("baud", "Of a serial device.", min=300)] = 9600,
    spool: Annotated[
        Path | None, _option("spool", "The file for unsent data.", show_default="in the user's data folder")
    ] = None,
    spool_mb: Annotated[int, _option("spool-mb", "Past this the oldest data is dropped.", min=1)] = 256,
) -> None:
    """In the vehicle: turn frames into descriptors and send them with GPS. No image leaves."""
    keep_to_one_thread()
    from contextlib import ExitStack, closing

    import platformdirs

    from whichroad.agent import moments
    from whichroad.agent.cameras import is_live, open_camera
    from whichroad.agent.codebook import codebook_on_board
    from whichroad.agent.gps import Receiver, recorded_fixes
    from whichroad.agent.run import Agent
    from whichroad.agent.spool import Spool
    from whichroad.agent.uplink import Uplink

    start_logging()
    codebook = codebook_on_board(model, has_camera=bool(camera))
    stop, interval_ms = stop_on_signals(), round(1000 * interval)
    spool = spool or platformdirs.user_data_path("whichroad") / "spool.sqlite"
    with ExitStack() as stack:
        uplink = stack.enter_context(closing(Uplink(gateway, os.environ.get("WHICHROAD_TOKEN", ""), vehicle)))
        queue = stack.enter_context(closing(Spool(spool, codebook.id, spool_mb * 2**20)))
        pictures = (
            stack.enter_context(open_camera(camera, milliseconds(start, "--start"))) if camera else None
        )
        on_board = Agent(pictures, codebook, queue, uplink, interval_ms, stop)
        if not Path(gps).is_file():
            on_board.follow(moments.heard(Receiver(gps, baud, stop), interval_ms, stop), send_every)
        elif camera and is_live(camera):
            on_board.follow(moments.paced(recorded_fixes(Path(gps)), stop), send_every)
        else:
            on_board.replay(Path(gps), [camera, start, vehicle, gateway])
        waiting = queue.waiting()
    typer.echo(
        f"{on_board.observations:,} observations, {on_board.views:,} with a view; "
        f"the gateway stored {uplink.stored:,}, and {waiting:,} batches wait in {spool}"
    )

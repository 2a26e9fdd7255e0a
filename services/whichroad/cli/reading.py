"""The options of every command that reads tracks."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from whichroad.cli.gathering import gathers
from whichroad.errors import InputError
from whichroad.ingest.tracks.options import DateOrder, ReadOptions, SpeedUnit, chosen_columns
from whichroad.ingest.tracks.problems import Problems
from whichroad.messages.zones import zone_named

Tracks = Annotated[
    list[Path],
    typer.Argument(
        metavar="TRACK",
        help="CSV, GPX, NMEA, JSON or Parquet files; video; photos; folders; or - for standard input.",
        show_default=False,
    ),
]


def _option(name: str, metavar: str | None, help_: str, panel: str = "Reading tracks", **more: Any) -> Any:
    variable = "WHICHROAD_" + name.upper().replace("-", "_")
    return typer.Option(
        f"--{name}", envvar=variable, metavar=metavar, help=help_, rich_help_panel=panel, **more
    )


def _footage(name: str, metavar: str | None, help_: str, **more: Any) -> Any:
    return _option(name, metavar, help_, "Reading footage", **more)


def _checked_interval(seconds: float) -> float:
    if not 0.1 <= seconds <= 3600:
        raise InputError(f"--frame-interval must be from 0.1 to 3600 seconds, not {seconds:g}")
    return seconds


FrameInterval = Annotated[
    float,
    _footage("frame-interval", "SECONDS", "Between the frames taken from video.", callback=_checked_interval),
]


def reading_options(
    columns: Annotated[
        list[str] | None,
        _option("columns", "ROLE=NAME,...", "Columns by name or number, such as lat=Y,lon=X,time=3."),
    ] = None,
    timezone: Annotated[
        str | None, _option("timezone", "ZONE", "Of times that name none, such as Europe/Lisbon; else UTC.")
    ] = None,
    speed_unit: Annotated[
        SpeedUnit | None, _option("speed-unit", None, "Of speeds that name none.", case_sensitive=False)
    ] = None,
    date_order: Annotated[
        DateOrder | None, _option("date-order", None, "Of dates such as 01/02/2024.", case_sensitive=False)
    ] = None,
    day: Annotated[
        datetime | None,
        _option("date", "YYYY-MM-DD", "Of a track that has only times of day.", formats=["%Y-%m-%d"]),
    ] = None,
    encoding: Annotated[
        str | None, _option("encoding", "NAME", "Of text that is not Unicode, such as cp1252.")
    ] = None,
    vehicle: Annotated[
        str | None, _option("vehicle", "NAME", "For files that name none; else each is named after its file.")
    ] = None,
    no_camera: Annotated[bool, _footage("no-camera", None, "Use GPS alone.")] = False,
    video: Annotated[
        Path | None, _footage("video", "PATH", "A clip, or a folder of clips, that goes with the track.")
    ] = None,
    start: Annotated[str | None, _footage("start", "TIME", "When the video's first frame was taken.")] = None,
    clock_offset: Annotated[
        float, _footage("clock-offset", "SECONDS", "Added to the camera's clock to give GPS time.")
    ] = 0.0,
    frame_interval: FrameInterval = ReadOptions.frame_interval_s,
) -> ReadOptions:
    if not math.isfinite(clock_offset) or abs(clock_offset) > 2e9:
        raise InputError(f"--clock-offset must be a number of seconds, not {clock_offset:g}")
    return ReadOptions(
        columns=chosen_columns(columns or []),
        timezone=zone_named(timezone) if timezone else None,
        speed_unit=speed_unit,
        date_order=date_order,
        day=day.date() if day else None,
        encoding=encoding,
        vehicle=vehicle,
        camera=not no_camera,
        video=video,
        start=start,
        clock_offset_s=clock_offset,
        frame_interval_s=frame_interval,
    )


@contextmanager
def reported() -> Iterator[Problems]:
    """What was left out or assumed is printed when the block ends, unless an error says it all."""
    yield (problems := Problems())
    for line in problems.lines():
        typer.echo(line, err=True)


reads_tracks = gathers("reading", reading_options)

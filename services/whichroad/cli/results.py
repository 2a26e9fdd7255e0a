"""What the commands that write a result folder share: their options and their closing words."""

from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from whichroad.cli.gathering import gathers
from whichroad.cli.rules import uses_rules

if TYPE_CHECKING:
    from whichroad.results import ResultOptions, ResultWriter
    from whichroad.results.rules import Rules

_PANEL = "Results"

Out = Annotated[
    Path,
    typer.Option(
        "--out",
        "-o",
        envvar="WHICHROAD_OUT",
        metavar="DIR",
        help="The folder for the results. Earlier results in it are replaced.",
        rich_help_panel=_PANEL,
    ),
]
Units = Annotated[
    Literal["km", "mi"],
    typer.Option(envvar="WHICHROAD_UNITS", help="The unit of the mileage.", rich_help_panel=_PANEL),
]
DayZone = Annotated[
    str | None,
    typer.Option(
        "--day-timezone",
        envvar="WHICHROAD_DAY_TIMEZONE",
        metavar="ZONE",
        help="Where the mileage's days begin, such as Europe/Lisbon.",
        show_default="the tracks' --timezone, or UTC",
        rich_help_panel=_PANEL,
    ),
]
Gpx = Annotated[
    bool,
    typer.Option("--gpx", envvar="WHICHROAD_GPX", help="Also write routes.gpx.", rich_help_panel=_PANEL),
]
Parquet = Annotated[
    bool,
    typer.Option(
        "--parquet",
        envvar="WHICHROAD_PARQUET",
        help="Also write each table as Parquet, with its shapes as GeoParquet.",
        rich_help_panel=_PANEL,
    ),
]


@uses_rules
def _result_options(
    rules: "Rules", units: Units = "km", day_zone: DayZone = None, gpx: Gpx = False, parquet: Parquet = False
) -> "ResultOptions":
    from whichroad.messages.zones import zone_named
    from whichroad.results import ResultOptions

    return ResultOptions(units, zone_named(day_zone) if day_zone else UTC, gpx, parquet=parquet, rules=rules)


writes_results = gathers("options", _result_options)


def print_outcome(results: "ResultWriter") -> None:
    """Call it once the writer is closed."""
    for warning in results.summary.warnings(results.options.rules, results.road_map):
        typer.echo(f"warning: {warning}", err=True)
    for line in results.summary.lines(results.options):
        typer.echo(line)
    typer.echo(f"Results are in {results.folder}; open {results.folder / 'report.html'}")

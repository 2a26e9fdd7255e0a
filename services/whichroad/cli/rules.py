"""The options that answers depend on, which files, `serve` and the archive share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from whichroad.cli.gathering import gathers

if TYPE_CHECKING:
    from whichroad.results.rules import Rules


def _option(name: str, text: str, **settings: Any) -> Any:
    variable = "WHICHROAD_" + name.upper().replace("-", "_")
    return Option(
        f"--{name}", envvar=variable, help=text, rich_help_panel="Tolls, speeding and regions", **settings
    )


def _rules(
    vehicle_class: Annotated[
        Literal["car", "truck", "bus"],
        _option("vehicle-class", "Of the vehicles that have no other.", case_sensitive=False),
    ] = "car",
    fleet: Annotated[Path | None, _option("fleet", "A CSV of vehicle,class.", metavar="FILE")] = None,
    regions: Annotated[
        Path | None,
        _option("regions", "GeoJSON polygons with a name, to cut distance at their borders.", metavar="FILE"),
    ] = None,
    speeding_tolerance: Annotated[
        float, _option("speeding-tolerance", "How far above a limit is not yet speeding.", metavar="KM/H")
    ] = 5,
    speeding_seconds: Annotated[
        float, _option("speeding-seconds", "How long speeding must last.", metavar="S")
    ] = 20,
) -> "Rules":
    from whichroad.results.rules import Rules

    return Rules.read(
        vehicle_class, fleet, regions, tolerance_kmh=speeding_tolerance, least_speeding_s=speeding_seconds
    )


uses_rules = gathers("rules", _rules)

"""The `map` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whichroad.cli.progress import progress_bar

if TYPE_CHECKING:
    from whichroad.roads import RoadMap

app = typer.Typer(no_args_is_help=True, help="Build a map once for many machines, or see what one holds.")


@app.command()
def build(
    extract: Annotated[Path, typer.Argument(help="An OpenStreetMap extract: .osm.pbf, .osm or .osm.gz.")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file to write. By default, NAME.roads here.")
    ] = None,
) -> None:
    """Make one file that every command takes in place of the extract."""
    from whichroad.roads.store import SUFFIX, save_map

    name = extract.name.removesuffix(".pbf").removesuffix(".gz").removesuffix(".bz2").removesuffix(".osm")
    out = out or Path()
    out = out / f"{name}{SUFFIX}" if out.is_dir() else out
    with progress_bar(or_lines=True) as advance:
        road_map = save_map(extract, out, advance)
    _describe(out, road_map)


@app.command()
def info(path: Annotated[Path, typer.Argument(metavar="MAP", help="A built map, or an extract.")]) -> None:
    """Print a map's date, extent and size. Every byte of a built map is checked."""
    from whichroad.roads import open_map

    with progress_bar() as advance:
        road_map = open_map(path, advance, check_again=True)
    _describe(path, road_map)


def _describe(path: Path, road_map: "RoadMap") -> None:
    from rich.filesize import decimal

    graph, arrays = road_map.graph, road_map.arrays
    facts = {
        "map": path,
        "id": road_map.id,
        "date": road_map.date or "unknown",
        "extent": ", ".join(f"{side} {value:.4f}" for side, value in road_map.bounds._asdict().items()),
        "ways": f"{len(arrays.ways):,}",
        "roads": f"{graph.road_count:,}",
        "length": f"{graph.edges['length_m'][: 2 * graph.road_count : 2].sum(dtype=float) / 1000:,.0f} km",
        "toll points": f"{len(arrays.toll_points):,}",
        "size": decimal(sum(array.nbytes for array in (*graph, *arrays))),
    }
    for name, value in facts.items():
        typer.echo(f"{name:<12} {value}")

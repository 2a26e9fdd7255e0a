"""What building a map costs: time and peak memory on Porto, tiled 1, 50 and 250 times.

WHICHROAD_BENCH_PORTOS gives other counts, such as `10,50`. Up to 50, whichroad is also run on one core,
WHICHROAD_BENCH_RELEASE_1 adds release 0.1.0, and WHICHROAD_BENCH_PEERS adds Valhalla.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import osmium
import polars as pl

from benchmarks.matchers import map_file
from benchmarks.measure import WHICHROAD, Cost, kept, print_table, releases, run_command
from whichroad.roads import open_map

TILE_DEG, ID_STEP = 1.5, 2 * 10**10
_KEPT_TAGS = (
    "highway",
    "oneway",
    "junction",
    "access",
    "motor_vehicle",
    "service",
    "tunnel",
    "toll",
    "maxspeed",
)
_OPEN = "import sys, whichroad.roads; whichroad.roads.open_map(sys.argv[1])"
_SET_UP_VALHALLA = """
import json, pathlib, sys, valhalla
config = valhalla.get_config(tile_extract="", tile_dir=sys.argv[1])
config["mjolnir"] |= {"include_bicycle": False, "include_pedestrian": False}
pathlib.Path(sys.argv[1], "config.json").write_text(json.dumps(config))
print(pathlib.Path(valhalla.__file__).parent / "bin/valhalla_build_tiles")
"""


def tiled(city: str, tiles: int) -> Path:
    """A city's roads, and copies of them to its east and north."""
    path = kept(f"{city}-{tiles}-times.osm.pbf")
    if path.exists():
        return path
    places, ways = {}, []
    source = osmium.FileProcessor(map_file(city)).with_locations()
    for way in source.with_filter(osmium.filter.KeyFilter("highway")):
        if way.is_way():
            places |= {node.ref: (node.lon, node.lat) for node in way.nodes if node.location.valid()}
            tags = ",".join(
                f"{key}={way.tags[key]}"
                for key in _KEPT_TAGS
                if way.tags.get(key, "-").replace("_", "").isalnum()
            )
            ways.append((way.id, tags, [node.ref for node in way.nodes]))
    nodes = pl.DataFrame(
        [(ref, *place) for ref, place in sorted(places.items())], ["id", "x", "y"], orient="row"
    )
    roads = pl.DataFrame(ways, ["id", "tags", "refs"], orient="row")
    with tempfile.NamedTemporaryFile(suffix=".opl") as text:
        for tile in range(tiles):
            x, y = (
                pl.col(axis).add(TILE_DEG * k).round(7) for axis, k in zip("xy", divmod(tile, 5), strict=True)
            )
            _write(nodes.select(pl.format("n{} x{} y{}", pl.col("id") + tile * ID_STEP, x, y)), text)
        for tile in range(tiles):
            refs = pl.col("refs").list.eval((pl.element() + tile * ID_STEP).cast(pl.String)).list.join(",n")
            _write(roads.select(pl.format("w{} T{} Nn{}", pl.col("id") + tile * ID_STEP, "tags", refs)), text)
        with osmium.SimpleWriter(path) as writer:
            osmium.apply(text.name, writer)
    return path


def _write(lines: pl.DataFrame, file) -> None:
    file.write(lines.write_csv(include_header=False, quote_style="never").encode())
    file.flush()


def builds(extract: Path, with_others: bool) -> Iterator[tuple[str, Cost, float]]:
    """Each builder's cost, and the megabytes that it made."""
    one_core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    for name, launcher in [("whichroad", []), *[("whichroad, on one core", one_core)] * with_others]:
        with tempfile.TemporaryDirectory() as folder:
            cost = run_command([*launcher, *WHICHROAD, "map", "build", extract, "--out", folder])
            yield name, cost, _megabytes(folder)
    if with_others and (release_1 := releases().get("release 0.1.0")):
        with tempfile.TemporaryDirectory() as folder:
            python = Path(release_1[0]).with_name("python")
            cost = run_command([python, "-c", _OPEN, extract], WHICHROAD_CACHE=folder, XDG_CACHE_HOME=folder)
            yield "release 0.1.0", cost, _megabytes(folder)
    if with_others and (peers := os.environ.get("WHICHROAD_BENCH_PEERS")):
        with tempfile.TemporaryDirectory() as folder:
            builder = subprocess.check_output([peers, "-c", _SET_UP_VALHALLA, folder], text=True).strip()
            cost = run_command([builder, "-c", Path(folder, "config.json"), extract])
            yield "Valhalla", cost, _megabytes(folder)


def _megabytes(folder: str) -> float:
    return sum(path.stat().st_size for path in Path(folder).rglob("*")) / 2**20


def main() -> None:
    roads = open_map(map_file("porto")).graph.road_count
    for tiles in map(int, os.environ.get("WHICHROAD_BENCH_PORTOS", "1,50,250").split(",")):
        rows = [
            [name, cost.cpu_s, cost.wall_s, 1e6 * cost.cpu_s / (tiles * roads), cost.peak_mb, size_mb]
            for name, cost, size_mb in builds(tiled("porto", tiles), with_others=tiles <= 50)
        ]
        header = ["builder", "CPU s", "wall s", "CPU µs a road", "peak MB", "map, MB"]
        print_table(f"Porto times {tiles}: {tiles * roads:,} roads", header, rows)

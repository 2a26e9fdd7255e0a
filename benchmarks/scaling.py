"""Time per fix with a track ten times longer and a map fifty times larger, and what maps cost."""

import sys
import tempfile
from pathlib import Path

import osmium
import polars as pl

from benchmarks import simulated
from benchmarks.matchers import map_file, match
from benchmarks.measure import cpu_seconds, kept, print_table, run_command
from whichroad.api import Matcher
from whichroad.roads import open_map

TILES, TILE_DEG, ID_STEP = 50, 1.5, 2 * 10**10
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


def tiled_porto() -> Path:
    """Porto's roads, and 49 copies to its east and north."""
    path = kept("porto-tiled.osm.pbf")
    if path.exists():
        return path
    places, ways = {}, []
    source = osmium.FileProcessor(map_file("porto")).with_locations()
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
        for tile in range(TILES):
            x, y = (
                pl.col(axis).add(TILE_DEG * k).round(7) for axis, k in zip("xy", divmod(tile, 5), strict=True)
            )
            _write(nodes.select(pl.format("n{} x{} y{}", pl.col("id") + tile * ID_STEP, x, y)), text)
        for tile in range(TILES):
            refs = pl.col("refs").list.eval((pl.element() + tile * ID_STEP).cast(pl.String)).list.join(",n")
            _write(roads.select(pl.format("w{} T{} Nn{}", pl.col("id") + tile * ID_STEP, "tags", refs)), text)
        with osmium.SimpleWriter(path) as writer:
            osmium.apply(text.name, writer)
    return path


def _write(lines: pl.DataFrame, file) -> None:
    file.write(lines.write_csv(include_header=False, quote_style="never").encode())
    file.flush()


def main() -> None:
    truth = simulated.Drives("porto", 7, 15, 10).truth
    longest = truth.filter(pl.col("vehicle") == truth["vehicle"].mode()[0])
    lap_s = longest["time"].max() - longest["time"].min() + 1200  # time to drive back to the start
    laps = [longest.with_columns(pl.col("time") + lap * lap_s) for lap in range(200)]
    tracks, rows = [truth, pl.concat(laps[:20]), pl.concat(laps)], []
    for name, path in (("Porto", map_file("porto")), ("Porto, 50 times", tiled_porto())):
        with tempfile.TemporaryDirectory() as folder:
            (fresh := Path(folder, path.name)).write_bytes(path.read_bytes())
            build = run_command([sys.executable, "-c", _BUILD, fresh], XDG_CACHE_HOME=folder)
        matcher = Matcher(path)
        opening_s = cpu_seconds(lambda: open_map(path))  # noqa: B023
        per_fix = [1e6 * cpu_seconds(lambda: match(matcher, it)) / len(it) for it in tracks]  # noqa: B023
        rows.append([name, build.cpu_s, build.peak_mb, 1000 * opening_s, *per_fix])
    per_track = [f"µs a fix, one track of {len(track):,}" for track in tracks[1:]]
    print_table("Maps", ["map", "build, CPU s", "peak MB", "open, ms", "µs a fix, 15/10", *per_track], rows)


_BUILD = "import pathlib, sys, whichroad.roads; whichroad.roads.open_map(pathlib.Path(sys.argv[1]))"

"""Each rule and kind of result through the commands, and maps."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.building import tiled
from benchmarks.features import inputs
from benchmarks.features.inputs import CITY, MAP, PLAIN, fleet, saved
from benchmarks.features.table import Row, print_costs
from benchmarks.measure import WHICHROAD, run_command

ROWS, REGIONS, CLASSES, LEARNING_ROWS = 10_000, 100, 10_000, 2000


def costs(scale: int, folder: Path) -> Iterator[Row]:
    def timed(feature: str, size: str, command: str, *arguments: object) -> Row:
        return feature, f"`{command}`", size, run_command([*WHICHROAD, *command.split(), *arguments])

    rows, size = fleet(ROWS * scale), f"{ROWS * scale:,} rows"
    track, plain, other = saved(rows.select(PLAIN), folder / "track.csv"), folder / "plain", folder / "other"
    run_command([*WHICHROAD, "match", MAP, saved(rows.head(300), folder / "warm.csv"), "--out", plain])
    yield timed("the usual results", size, "match", MAP, track, "--out", plain)
    match = ["match", MAP, "--out", other]
    yield timed("with Parquet and GPX", size, *match, track, "--parquet", "--gpx")
    seen = inputs.with_descriptors(rows)
    yield timed("with descriptors", size, *match, saved(seen, folder / "seen.csv"))
    brief = saved(rows.select(PLAIN).with_columns(vehicle=pl.int_range(pl.len()) // 10), folder / "brief.csv")
    yield timed("vehicles of ten fixes", size, *match, brief)
    regions = inputs.regions(REGIONS * scale, folder)
    yield timed("regions", f"{size}, {REGIONS * scale:,} regions", *match, track, "--regions", regions)
    classes = inputs.classes(CLASSES * scale, folder)
    yield timed("a fleet file", f"{size}, {CLASSES * scale:,} vehicles", *match, track, "--fleet", classes)
    yield timed("changed roads", size, "diff", plain, other)
    yield timed("changed events", size, "diff", plain, other, "--events")

    views = saved(seen.head(LEARNING_ROWS * scale), folder / "views.csv")
    size = f"{LEARNING_ROWS * scale // 2:,} views"
    yield timed("learning from the map", size, "learn", views, "--map", MAP, "--out", folder / "model.npz")

    built, size = folder / "city.roads", f"Rhein-Neckar times {scale}"
    yield timed("building a map", size, "map build", tiled(CITY, scale), "--out", built)
    yield timed("checking a map", size, "map info", built)
    yield timed("300 fixes on a built map", size, "match", built, folder / "warm.csv", "--out", other)


def main() -> None:
    print_costs("Results and maps", costs)

"""The Python API, in a process that has matched once."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import whichroad
from benchmarks.features import inputs
from benchmarks.features.inputs import MAP, SEEDS, fleet
from benchmarks.features.table import Row, print_costs
from benchmarks.matchers import match
from benchmarks.measure import cost_in
from benchmarks.photos import Album, scenes
from whichroad.models.files import open_model

ROWS, CALLS, REGIONS, IMAGES = 10_000, 100, 100, 20


def calls(scale: int, folder: Path) -> list[Row]:
    rows, matcher, table = fleet(ROWS * scale), whichroad.Matcher(MAP), []
    views, size = Album.of(open_model("paper"), "A").views(rows, SEEDS[0]), f"{len(rows):,} rows"
    images = [example.path for example in scenes("source=bdd100k")[: IMAGES * scale]]
    regions = inputs.regions(REGIONS * scale, folder)
    match(matcher, rows.head(300)).write(folder / "warm")
    whichroad.classify(images[:1], model="paper")

    def timed(feature: str, call: str, size: str, work):
        results = []
        table.append((feature, f"`{call}`", size, cost_in([os.getpid()], lambda: results.append(work()))))
        return results[0]

    result = timed("matching", "Matcher.match", size, lambda: match(matcher, rows))
    timed("with descriptors", "Matcher.match", size, lambda: match(matcher, rows, views))
    jumping = fleet(len(rows) // 10, jumping=True)
    timed("jumps across the city", "Matcher.match", f"{len(jumping):,} rows", lambda: match(matcher, jumping))
    short = list(rows.head(20 * CALLS * scale).iter_slices(20))
    many = f"{len(short):,} calls of 20 rows"
    timed("short tracks", "Matcher.match", many, lambda: [match(matcher, it) for it in short])
    timed("stretches", "Match.stretches", size, lambda: result.stretches)
    timed("events", "Match.events", size, lambda: result.events)
    timed("mileage", "Match.mileage", size, lambda: result.mileage("Europe/Berlin"))
    timed("files", "Match.write", size, lambda: result.write(folder / "out", matcher.road_map))
    many = f"{REGIONS * scale:,} regions"
    rules = timed("reading regions", "Rules.read", many, lambda: whichroad.Rules.read(regions=regions))
    result = match(whichroad.Matcher(MAP, rules=rules), rows)
    timed("mileage by region", "Match.mileage", f"{size}, {many}", result.mileage)
    timed("descriptors", "describe", f"{len(images)} images", lambda: whichroad.describe(images, "paper"))
    seen = whichroad.Descriptors(views.codes[views.codes.any(axis=1)], views.codebook)
    timed("scenes", "classify", f"{len(seen.codes):,} descriptors", lambda: whichroad.classify(seen))
    return table


def costs(scale: int, folder: Path) -> Iterator[Row]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        yield from fresh.submit(calls, scale, folder).result()


def main() -> None:
    print_costs("Python", costs)

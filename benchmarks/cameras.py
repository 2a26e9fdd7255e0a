"""What each model's camera does to route errors, on BDD100K frames of fold B."""

import numpy as np
import polars as pl

from benchmarks import simulated
from benchmarks.matchers import ask_peer, map_file, match
from benchmarks.measure import print_table
from benchmarks.photos import EVERY_S, Album
from whichroad.api import Matcher
from whichroad.models.files import SHIPPED, open_model
from whichroad.roads import open_map

SEEDS = (7, 8, 9, 10, 11)
LIVE_CELL, LIVE_WINDOW = (15, 10), 10


def route_errors(road_map) -> None:
    cameras = {name: (open_model(name), False) for name in SHIPPED} | {"lying": (open_model("default"), True)}
    rows = [["GPS alone", *_errors(Matcher(road_map), None, lying=False)]]
    for name, (model, lying) in cameras.items():
        rows.append([name, *_errors(Matcher(road_map, model), Album.of(model, "B"), lying)])
    drives = [simulated.Drives("porto", seed, *LIVE_CELL) for seed in SEEDS]
    found = ask_peer("valhalla", "porto", [(cell.truth, cell.sigma) for cell in drives], LIVE_WINDOW)
    live = [cell.wrong(it["way_ids"])[cell.in_corridor] for cell, it in zip(drives, found, strict=True)]
    table = [[*row[:3], row[1] / rows[0][1], row[3]] for row in rows]
    table.append([f"Valhalla, a window of {LIVE_WINDOW}", "", "", "", 100 * np.concatenate(live).mean()])
    header = ["camera", "errors (%)", "first three seeds", "of GPS alone", "live, in corridors (%)"]
    print_table(f"Porto, the ten cells, seeds {SEEDS}", header, table)


def _errors(matcher: Matcher, album: Album | None, lying: bool) -> tuple[float, float, float]:
    final, live = [], []
    for cell in (cell for seed in SEEDS for cell in simulated.cells("porto", seed)):
        fixes = match(matcher, cell.truth, album and album.views(cell.truth, cell.seed, lying=lying)).fixes
        final.append(100 * cell.wrong(fixes["way_id"]).mean())
        if (cell.sigma, cell.step) == LIVE_CELL:
            live.append(cell.wrong(fixes["provisional_way_id"])[cell.in_corridor])
    return (
        float(np.mean(final)),
        float(np.mean(final[: 3 * len(simulated.CELLS)])),
        100 * np.concatenate(live).mean(),
    )


def jams_and_tunnels(city: str) -> list[list[object]]:
    """Jams show dense traffic. Where the judge drops the fixes of a tunnel, views of one go on."""
    model = open_model("default")
    album, matcher, rows = Album.of(model, "B"), Matcher(map_file(city), model), []
    jammed = (pl.col("scenario") == "mw_jam") & (pl.col("class") == "motorway")
    gaps = pl.col("time").diff().over("vehicle") > EVERY_S
    for name, seen in (("GPS alone", False), ("default", True)):
        jams, tunnels = [], []
        for seed in SEEDS:
            cell = simulated.Drives(city, seed, 30, 10)
            truth = cell.truth.with_columns(
                pl.when(jammed).then(pl.lit("jam")).otherwise("class").alias("class")
            )
            stream = (
                pl.concat([truth, _in_tunnels(truth)], how="diagonal")
                .with_row_index()
                .sort("vehicle", "time")
            )
            fixes = match(matcher, stream, album.views(stream, seed) if seen else None).fixes
            wrong = cell.wrong(fixes["way_id"][np.argsort(stream["index"].to_numpy())][: len(truth)])
            jams.append(wrong[(truth["class"] == "jam").to_numpy()])
            tunnels.append(
                wrong[truth.select((gaps | gaps.shift(-1)).fill_null(False)).to_series().to_numpy()]
            )
        rows.append(
            [city, name, *(f"{sum(map(sum, it))} of {sum(map(len, it)):,}" for it in (jams, tunnels))]
        )
    return rows


def _in_tunnels(truth: pl.DataFrame) -> pl.DataFrame:
    missing = pl.int_ranges(pl.col("time").shift(1).over("vehicle") + EVERY_S, "time", EVERY_S)
    rows = truth.select("vehicle", time=missing).explode("time").drop_nulls()
    return rows.with_columns(pl.lit("tunnel").alias("class"))


def main() -> None:
    route_errors(open_map(map_file("porto")))
    header = ["map", "camera", "in motorway jams", "at either end of a tunnel"]
    print_table(
        "Wrong fixes at 30 m and 10 s", header, jams_and_tunnels("porto") + jams_and_tunnels("baltimore")
    )

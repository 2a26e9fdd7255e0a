"""A fleet in Rhein-Neckar, on seeds that nothing else uses, and the rules that its operator might give."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from benchmarks import simulated
from benchmarks.matchers import map_file
from benchmarks.photos import Album
from whichroad.models.files import open_model
from whichroad.roads.geodesy import metres_between
from whichroad.simulation.drives import START_MS

CITY, SEEDS = "rhein-neckar", (21, 22)
MAP = map_file(CITY)
VETERAN = "veteran"
STEP_S, REST_S, ROWS_A_VEHICLE = 5, 7200, 200
PLAIN = ("vehicle", "time", "lat", "lon")


def drives() -> pl.DataFrame:
    """At a fix a second, with a GPS error of 15 m."""
    return pl.concat(simulated.Drives(CITY, seed, 15, 1).truth for seed in SEEDS)


def longest_drive() -> pl.DataFrame:
    truth = simulated.Drives(CITY, SEEDS[0], 15, 1).truth
    return truth.filter(vehicle=truth["vehicle"].mode().min()).select("time", "lat", "lon")


def _end_to_end(fixes: pl.DataFrame) -> pl.DataFrame:
    """After each drive, the one that starts nearest to its end."""
    left = fixes.with_columns(drive=pl.col("vehicle").rle_id()).partition_by("drive", include_key=False)
    chain = [left.pop()]
    while left:
        end = chain[-1]["lat"][-1], chain[-1]["lon"][-1]
        chain.append(left.pop(np.argmin([metres_between(*end, it["lat"][0], it["lon"][0]) for it in left])))
    return pl.concat(chain)


def fleet(rows: int, *, jumping: bool = False) -> pl.DataFrame:
    """Half of the rows are VETERAN's, so that more rows mean both a longer history and more vehicles.

    A vehicle rests between its drives. One that is `jumping` starts the next anywhere in the city.
    """
    fixes = drives().filter(pl.col("time") % STEP_S == 0)
    fixes = fixes if jumping else _end_to_end(fixes)
    row, step_s = pl.int_range(pl.len()), pl.col("time").diff()
    seconds = pl.when(step_s > 0).then(step_s).otherwise(REST_S).cum_sum().over("vehicle")
    return (
        fixes[np.arange(rows) % len(fixes)]
        .with_columns(
            vehicle=pl.when(row < rows // 2)
            .then(pl.lit(VETERAN))
            .otherwise(pl.format("van-{}", row // ROWS_A_VEHICLE))
        )
        .with_columns(time=START_MS // 1000 + seconds)
    )


def with_descriptors(rows: pl.DataFrame) -> pl.DataFrame:
    """Of real photos, by the model `paper`, for every second fix."""
    views = Album.of(open_model("paper"), "A").views(rows, SEEDS[0])
    codes = pl.Series([code.tobytes().hex() if code.any() else None for code in views.codes])
    return rows.select(*PLAIN, descriptor=codes, codebook=pl.lit(views.codebook))


def saved(rows: pl.DataFrame, path: Path) -> Path:
    rows.write_csv(path)
    return path


def regions(count: int, folder: Path) -> Path:
    """Districts that share out the city, with a point of border about every 10 m."""
    places = drives().select("lon", "lat").to_numpy()
    area = shapely.box(*places.min(axis=0), *places.max(axis=0))
    centres = np.random.default_rng(SEEDS[0]).uniform(places.min(axis=0), places.max(axis=0), (count, 2))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(centres), extend_to=area))
    features = [
        {"type": "Feature", "properties": {"name": f"district {number}"}, "geometry": cell.__geo_interface__}
        for number, cell in enumerate(shapely.segmentize(shapely.intersection(cells, area), 1e-4))
    ]
    (path := folder / "regions.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    return path


def classes(count: int, folder: Path) -> Path:
    """A fleet file, in which every second vehicle is a truck."""
    rows = {"vehicle": [f"van-{k}" for k in range(count)], "class": ["truck", "bus"] * (count // 2)}
    return saved(pl.DataFrame(rows), folder / "classes.csv")


def traccar_records(rows: pl.DataFrame) -> pl.Series:
    """As a Traccar server forwards positions, in JSON."""
    position = pl.struct(latitude="lat", longitude="lon", fixTime=iso_time(), speed=pl.col("speed") * 1.944)
    return rows.select(
        pl.struct(position=position, device=pl.struct(uniqueId="vehicle")).struct.json_encode()
    ).to_series()


def iso_time(pattern: str = "%FT%TZ") -> pl.Expr:
    return pl.from_epoch("time").dt.strftime(pattern)

"""Routes on real drives, compared with those in reference/, so that no change to them goes unseen.

After a change that is meant to move them, run `pytest --update-references` on this file, and read the diff.
"""

from pathlib import Path

import polars as pl
import pytest

import whichroad

REFERENCES = Path(__file__).parent / "reference"
HEADER = "# A line for each vehicle: its name, then way:metres for each stretch. Way 0 is off the roads.\n"


def drives(data):
    """Each drive at one of three rates."""
    track = pl.read_csv(data / "real-drives/track.csv.gz")
    every_s = pl.col("vehicle").rank("dense").mod(3).replace_strict({0: 1, 1: 10, 2: 60})
    return data / "real-drives/map.osm.pbf", track.filter(
        pl.int_range(pl.len()).over("vehicle") % every_s == 0
    )


def taxis(data):
    track = pl.read_csv(data / "tracks/porto_taxi.csv")
    return data / "maps/porto.osm.pbf", track.filter(pl.col("vehicle").rank("dense") <= 30)


@pytest.mark.parametrize("load", [drives, taxis])
def test_routes_are_those_of_the_reference(load, real_data, request):
    road_map, track = load(real_data)
    time, lat, lon, vehicle = (track[name].to_numpy() for name in ("time", "lat", "lon", "vehicle"))
    stretches = whichroad.match(road_map, time, lat, lon, vehicle=vehicle).stretches
    routes = {}
    for name, way, metres in zip(*map(stretches.get, ("vehicle", "way_id", "length_m")), strict=True):
        routes.setdefault(name, []).append(f"{way}:{metres:.0f}")
    lines = [" ".join([name, *route]) for name, route in routes.items()]

    reference = REFERENCES / f"{load.__name__}.txt"
    if request.config.getoption("--update-references"):
        reference.write_text(HEADER + "\n".join(lines) + "\n")
    assert lines == reference.read_text().splitlines()[1:]

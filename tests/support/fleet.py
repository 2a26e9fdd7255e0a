"""A small simulated fleet as files, with real photos for some frames, and what `match` makes of it."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from whichroad.cli.app import app
from whichroad.simulation.drives import Conditions
from whichroad.simulation.files import write_files

PHOTOS = sorted((Path(__file__).parents[1] / "libdescriptor/reference").glob("*.png"))
RESULTS = ("fixes.csv", "stretches.csv", "mileage.csv", "events.csv", "routes.geojson")


def run(*arguments, **options):
    """A command in this process, which must succeed."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    assert done.exit_code == 0, done.output
    return done


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@dataclass
class Fleet:
    map: Path
    track: Path
    matched: Path

    @classmethod
    def make(cls, folder, vehicles, photo_every=9):
        write_files(folder, vehicles, 3, Conditions())
        for number, photo in enumerate(PHOTOS):
            Image.open(photo).convert("RGB").resize((1280, 720)).save(folder / f"{number}.jpg")
        rows = [row | {"image": ""} for row in read_csv(folder / "track.csv")]
        for number, row in enumerate(rows[::photo_every]):
            row.update(image=f"{number % len(PHOTOS)}.jpg", descriptor="", codebook="")
        fleet = cls(folder / "map.osm", write_csv(folder / "track.csv", rows), folder / "matched")
        run("match", fleet.map, fleet.track, "--out", fleet.matched)
        return fleet

    @classmethod
    def real(cls, folder, data):
        """Porto's taxis. The first fixes get real frames, which were taken elsewhere."""
        rows = [row | {"image": ""} for row in read_csv(data / "tracks/porto_taxi.csv")]
        for row, frame in zip(rows, read_csv(data / "scenes/labels.csv"), strict=False):
            row["image"] = data / "scenes" / frame["path"]
        fleet = cls(data / "maps/porto.osm.pbf", write_csv(folder / "track.csv", rows), folder / "matched")
        run("match", fleet.map, fleet.track, "--out", fleet.matched)
        return fleet

    def assert_same_results(self, folder):
        for name in RESULTS:
            assert (folder / name).read_text().splitlines() == (self.matched / name).read_text().splitlines()


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    return Fleet.make(tmp_path_factory.mktemp("fleet"), 30)


@pytest.fixture(scope="session")
def fleets(fleet, tmp_path_factory):
    """The simulated fleet, and a real one where the benchmarks' data is at hand."""
    data = os.environ.get("WHICHROAD_BENCH_DATA")
    return [
        fleet,
        *([Fleet.real(tmp_path_factory.mktemp("real"), Path(data, "data").resolve())] if data else []),
    ]

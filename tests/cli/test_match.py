"""The main job, as users run it."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.support.ascii_map import STREET, AsciiMap
from tests.support.fleet import PHOTOS, read_csv, run, write_csv
from tests.support.services import WHICHROAD
from whichroad.api import Descriptors, Matcher
from whichroad.messages.observations import Kind
from whichroad.simulation.demo import demo_map_file
from whichroad.simulation.drives import simulate

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def town(tmp_path):
    town = AsciiMap(tmp_path, "A----------B", {"AB": STREET | {"name": HOSTILE + " Street"}})
    track = town.drive("AB", end=False)
    columns = zip(track.time_ms, track.lat, track.lon, strict=True)
    town.rows = [
        {"vehicle": HOSTILE, "time": ms // 1000, "lat": lat, "lon": lon, "image": PHOTOS[0]}
        for ms, lat, lon in columns
    ]
    town.track = write_csv(tmp_path / "track.csv", town.rows)
    return town


def test_every_input_row_is_in_the_results_whatever_the_threads(fleet, tmp_path):
    fixes = read_csv(fleet.matched / "fixes.csv")
    assert [(row["vehicle"], row["time"]) for row in fixes] == [
        (row["vehicle"], row["time"]) for row in read_csv(fleet.track)
    ]
    run("match", fleet.map, fleet.track, "--out", tmp_path, "--threads", 1)
    fleet.assert_same_results(tmp_path)


def test_a_bad_image_is_reported_and_its_fix_is_matched(town, tmp_path):
    town.rows[2]["image"] = "absent.jpg"
    done = run("match", town.path, write_csv(town.track, town.rows), "--out", tmp_path / "out")
    fixes = read_csv(tmp_path / "out/fixes.csv")
    assert "absent.jpg" in done.stderr and {row["status"] for row in fixes} == {"matched"}
    assert [bool(row["scene"]) for row in fixes[:4]] == [True, True, False, True]


def test_a_track_off_the_map_says_so(town, tmp_path):
    write_csv(town.track, [row | {"lat": row["lat"] - 3} for row in town.rows])
    assert "off the map" in run("match", town.path, town.track, "--out", tmp_path / "out").output


@pytest.mark.parametrize("content", [None, b"", b"\x89junk\x00\x01"], ids=["missing", "empty", "corrupt"])
@pytest.mark.parametrize("role", ["map", "track", "model", "image"])
def test_a_bad_file_is_one_line_that_names_it(town, tmp_path, role, content):
    bad = tmp_path / "bad.dat"
    if content is not None:
        bad.write_bytes(content)
    given = {"map": town.path, "track": town.track, "model": "default", role: bad}
    match = ["match", given["map"], given["track"], "--model", given["model"], "--out", tmp_path / "out"]
    done = subprocess.run(
        [*WHICHROAD, *(["describe", bad] if role == "image" else match)], capture_output=True, text=True
    )
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and "bad.dat" in line


def test_a_name_that_the_output_cannot_hold_does_not_fail_the_run(town, tmp_path):
    match = [*WHICHROAD, "match", town.path, town.track, "--out", tmp_path / "Łódź"]
    done = subprocess.run(match, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert done.returncode == 0 and b"report.html" in done.stdout


def test_the_camera_wins_in_the_demo_on_each_of_five_seeds():
    matcher = Matcher(demo_map_file())
    for seed in range(1, 6):
        rows, truth = simulate(24, seed)
        rows, truth = rows[rows.kind == Kind.SAMPLE], truth[rows.kind == Kind.SAMPLE]
        codes = np.array([list(code or bytes(48)) for code in rows.payload], np.uint8)
        errors = []
        for views in (None, Descriptors(codes, max(rows.codebook))):
            fixes = matcher.match(
                rows.time_ms / 1000, rows.lat, rows.lon, vehicle=rows.vehicle, views=views
            ).fixes
            errors.append(((fixes["road_class"] == "motorway") != truth.motorway).sum())
        assert errors[1] < errors[0]


@pytest.mark.parametrize(
    ("module", "unwanted"), [("stages.reconciler", "cv2"), ("agent.run", "sklearn"), ("cli.app", "numpy")]
)
def test_a_process_loads_only_what_it_uses(module, unwanted):
    check = f"import sys, whichroad.{module}; sys.exit({unwanted!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0

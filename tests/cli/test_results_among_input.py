"""--out may lie inside the folder of tracks, or be that folder."""

import gzip
import json
import shutil

import pytest

from tests.support.ascii_map import STREET, AsciiMap
from tests.support.fleet import RESULTS, run, write_csv
from whichroad.errors import InputError


@pytest.fixture
def town(tmp_path):
    town = AsciiMap(tmp_path, "A----------B", {"AB": STREET})
    track = town.drive("AB", end=False)
    columns = zip(track.time_ms, track.lat, track.lon, strict=True)
    town.rows = [{"time": ms // 1000, "lat": lat, "lon": lon} for ms, lat, lon in columns]
    town.tracks = tmp_path / "tracks"
    town.tracks.mkdir()
    write_csv(town.tracks / "van.csv", town.rows)
    return town


def matched(town, out, *more):
    run("match", town.path, *(more or [town.tracks]), "--out", out, "--gpx", "--units", "mi")
    return [(out / name).read_text() for name in (*RESULTS, "routes.gpx")]


@pytest.mark.parametrize("place", [".", "results", "2026/march"])
def test_a_second_run_gives_what_the_first_did(town, place):
    fixes = run("convert", town.tracks).stdout
    assert matched(town, town.tracks / place) == matched(town, town.tracks / place)
    again = run("convert", town.tracks)
    assert again.stdout == fixes and "7 files skipped: results of whichroad" in again.stderr


def test_results_are_known_when_renamed_packed_or_saved_by_a_spreadsheet(town):
    first = matched(town, old := town.tracks / "monday")
    (old / "routes.gpx").rename(old / "van (1).gpx")
    (old / "routes.geojson.gz").write_bytes(gzip.compress((old / "routes.geojson").read_bytes()))
    for name, encoding in (("fixes.csv", "utf-8-sig"), ("stretches.csv", "utf-16")):
        text = "March\n\n" + (old / name).read_text().replace(",", ";").upper()
        (old / name).write_text(text, encoding, newline="\r\n")
    assert matched(town, town.tracks / "tuesday") == first
    assert matched(town, town.tracks / "tuesday", *town.tracks.iterdir()) == first  # as tracks/* gives them


def test_results_are_read_when_named_and_explained_when_they_are_all_there_is(town, tmp_path):
    matched(town, tmp_path / "out")
    assert run("convert", tmp_path / "out/fixes.csv").stdout == run("convert", town.tracks).stdout
    with pytest.raises(InputError, match="out: it holds only results"):
        run("convert", tmp_path / "out")


def test_results_that_a_shell_pattern_takes_in_are_skipped(town):
    first = matched(town, town.tracks)
    assert matched(town, town.tracks, *town.tracks.glob("*.*")) == first
    with pytest.raises(InputError, match="the results would replace this track"):
        matched(town, town.tracks, town.tracks / "fixes.csv")


@pytest.mark.parametrize("name", [*RESULTS, "routes.gpx", "report.html"])
def test_no_command_replaces_a_file_that_is_not_a_result(town, name):
    own = shutil.copy(town.tracks / "van.csv", town.tracks / name)
    with pytest.raises(InputError, match=f"{name}: this is not an earlier result"):
        matched(town, town.tracks, town.tracks / "van.csv")
    if name != "routes.gpx":
        with pytest.raises(InputError, match="not an earlier result"):
            run("demo", "--vehicles", 1, "--out", town.tracks)
    assert own.read_bytes() == (town.tracks / "van.csv").read_bytes()


def test_results_with_no_stretch_are_known_too(town):
    write_csv(town.tracks / "van.csv", [town.rows[0] | {"lat": 0.5}])
    first = matched(town, town.tracks)
    assert (
        not json.loads(first[RESULTS.index("routes.geojson")])["features"]
        and matched(town, town.tracks) == first
    )


def test_a_track_that_looks_much_like_a_result_is_read(town):
    (town.tracks / "van.csv").unlink()
    points = [
        {
            "type": "Feature",
            "properties": {"vehicle": "van", "trip": 1, "time": row["time"].item(), "way_id": 7},
            "geometry": {"type": "Point", "coordinates": [row["lon"], row["lat"]]},
        }
        for row in town.rows
    ]
    (town.tracks / "routes.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": points}))
    assert len(matched(town, town.tracks / "results")[0].splitlines()) == 1 + len(town.rows)

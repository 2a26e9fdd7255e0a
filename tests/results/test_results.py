import csv
import json
import random
from datetime import datetime
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tests.support.routes import T0, span
from whichroad.errors import InputError
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.routes import Answers, Evidence, RoadClass, Routes, SetAside, Status, Stretches
from whichroad.results import ResultOptions, ResultWriter, revisions, writer
from whichroad.results.mileage import tally

GPX = {"": "http://www.topografix.com/GPX/1/1"}


def write(folder, *batches, run_rows=10_000, **options):
    with ResultWriter(folder, ResultOptions(**options), run_rows=run_rows) as results:
        for batch in batches:
            results.add(batch)
    return results.summary


def table(path, *columns):
    with path.open(newline="", encoding="utf-8") as file:
        return [tuple(row[name] for name in columns) for row in csv.DictReader(file)]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def aside(vehicle, time_ms, status=Status.DUPLICATE):
    return Routes(set_aside=SetAside.of(1, vehicle=vehicle, time_ms=time_ms, lat=45, lon=15, status=status))


def test_the_files_hold_the_routes(tmp_path):
    write(tmp_path, span("van", (0, 2), [7], name="Ilica", speed_limit_kmh=50))
    assert (tmp_path / "fixes.csv").read_text().splitlines()[:2] == [
        "vehicle,time,lat,lon,status,way_id,provisional_way_id,road_class,p_motorway,scene,road_lat,road_lon,"
        "offset_m,speed_mps",
        "van,2023-11-14T22:13:20.000Z,45,15,matched,7,,primary,0,,,,,",
    ]
    assert (tmp_path / "stretches.csv").read_text().splitlines()[1] == (
        f"van,{T0},2023-11-14T22:13:20.000Z,2023-11-14T22:13:22.000Z,7,Ilica,primary,false,false,50,20,0,gps,"
        "false,none,true,,,,,"
    )
    (feature,) = json.loads((tmp_path / "routes.geojson").read_text())["features"]
    assert feature["geometry"] == {"type": "LineString", "coordinates": [[15, 45], [15.00025, 45]]}
    assert feature["properties"]["name"] == "Ilica"


def test_no_routes_give_files_with_no_rows(tmp_path):
    write(tmp_path, gpx=True)
    assert len((tmp_path / "mileage.csv").read_text().splitlines()) == 1
    assert json.loads((tmp_path / "routes.geojson").read_text())["features"] == []
    assert len(ElementTree.parse(tmp_path / "routes.gpx").getroot()) == 0


def test_a_span_replaces_a_tail_and_a_late_block_its_gap(tmp_path):
    write(
        tmp_path,
        span("van", (0, 10), [1]),
        span("van", (10, 16), [2, 3, 4], final=False),
        span("other", (0, 30), [9]),
        span("van", (10, 20), [5]),
        span("van", (20, 30), [6], final=False),
        span("van", (0, 10), [7, 8]),
    )
    assert table(tmp_path / "stretches.csv", "way_id", "length_m", "final") == [
        ("9", "300", "true"),
        ("7", "50", "true"),
        ("8", "50", "true"),
        ("5", "100", "true"),
        ("6", "100", "false"),
    ]
    assert len(table(tmp_path / "fixes.csv", "time")) == 60
    assert table(tmp_path / "mileage.csv", "vehicle", "distance_km") == [("other", "0.3"), ("van", "0.3")]


def test_erasure_removes_only_what_came_before(tmp_path):
    erase = Routes(Observations.of(1, vehicle="van", kind=Kind.ERASE), Answers.of(1))
    later = Routes.concat([erase, span("van", (50, 51), [2])])
    write(tmp_path, span("van", (0, 9), [1]), aside("van", T0), span("bus", (0, 1), [3]), later)
    assert table(tmp_path / "fixes.csv", "vehicle", "way_id") == [("bus", "3"), ("van", "2")]


def test_fixes_set_aside_are_listed_and_outlive_revisions(tmp_path):
    absurd = aside("van", 2**62, Status.BAD_TIME)
    write(tmp_path, aside("van", T0), absurd, span("van", (0, 1), [1], final=False), span("van", (0, 1), [2]))
    assert table(tmp_path / "fixes.csv", "status", "way_id") == [
        ("matched", "2"),
        ("duplicate", ""),
        ("bad_time", ""),
    ]


def test_a_run_cut_by_spans_is_one_row(tmp_path):
    write(
        tmp_path,
        span("van", (0, 30), [1], p_motorway=1.0),
        span("van", (30, 40), [1], continues=True, evidence=Evidence.CAMERA, rival=True),
        span("van", (40, 50), [1]),
    )
    assert table(tmp_path / "stretches.csv", "length_m", "p_motorway", "evidence", "contested") == [
        ("400", "0.75", "camera", "true"),
        ("100", "0", "gps", "false"),
    ]
    features = json.loads((tmp_path / "routes.geojson").read_text())["features"]
    assert [lon for lon, _ in features[0]["geometry"]["coordinates"]] == [15, 15.00375, 15.005]


def test_the_bytes_do_not_depend_on_batches_interleaving_or_spilling(tmp_path, monkeypatch):
    def history(vehicle):
        for start in range(0, 200, 10):
            yield span(vehicle, (start, start + 4), [99], final=False)
            yield aside(vehicle, T0 + start * 1000)
            road_class = RoadClass.UNMATCHED if start == 90 else RoadClass.MOTORWAY
            ways = [1 + start // 70] * 3
            yield span(vehicle, (start, start + 10), ways, continues=True, road_class=road_class, rival=True)

    vehicles = ["b", "ä", "a"]
    write(tmp_path / "whole", Routes.concat([step for name in vehicles for step in history(name)]), gpx=True)
    histories = {name: history(name) for name in vehicles}
    turns = random.Random(0).sample(vehicles * 60, 180)
    monkeypatch.setattr(revisions, "_PENDING_BATCHES", 7)
    write(tmp_path / "cut", *(next(histories[name]) for name in turns), run_rows=200, gpx=True)
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Lisbon", "2023-03-26", 23),
        ("Europe/Lisbon", "2023-10-29", 25),
        ("Asia/Beirut", "2023-03-26", 23),
    ],
)
def test_days_follow_the_zone_across_daylight_saving(tmp_path, zone, day, hours):
    start_ms = int(datetime.fromisoformat(f"{day}T00:00Z").timestamp() - 86_400) * 1000
    drive = span("van", (0, 1), [1], t0=start_ms, length_m=72_000)
    drive.stretches.end_ms[:] = start_ms + 72 * 3_600_000
    write(tmp_path, drive, day_zone=ZoneInfo(zone))
    by_day = {day: float(km) for day, km in table(tmp_path / "mileage.csv", "day", "distance_km")}
    assert by_day[day] == hours
    assert sum(by_day.values()) == 72


def test_mileage_keeps_doubt_apart_in_either_unit(tmp_path):
    write(
        tmp_path,
        span("van", (0, 1), [1], length_m=1609.344),
        span("van", (1, 2), [2], length_m=2 * 1609.344, p_motorway=0.4),
        span("van", (2, 3), [0], length_m=4 * 1609.344, road_class=RoadClass.UNMATCHED),
        units="mi",
    )
    columns = "road_class", "distance_mi", "certain_mi", "uncertain_mi", "unmatched_mi"
    assert table(tmp_path / "mileage.csv", *columns) == [
        ("primary", "3", "1", "2", "0"),
        ("unmatched", "4", "0", "0", "4"),
    ]


def test_finer_intervals_add_up_to_the_same_millimetres():
    rng = np.random.default_rng(0)
    start_ms = rng.integers(0, 5000, 200)
    end_ms = start_ms + rng.integers(0, 3, 200) * 1000
    stretches = Stretches.of(200, start_ms=start_ms, end_ms=end_ms, length_m=rng.random(200))
    fine, coarse = (tally(stretches, np.arange(0, 8000, step)) for step in (100, 1000))
    np.testing.assert_array_equal(
        np.bincount(fine.interval // 10, fine.distance_mm), np.bincount(coarse.interval, coarse.distance_mm)
    )


@pytest.mark.parametrize("name", ['=HYPERLINK("x")', "+1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_a_name_like_a_formula_stays_text(tmp_path, name):
    write(tmp_path, span(name, (0, 1), [1], name=name))
    assert table(tmp_path / "stretches.csv", "vehicle", "name") == [(f"'{name}", f"'{name}")]
    assert table(tmp_path / "fixes.csv", "vehicle") == table(tmp_path / "mileage.csv", "vehicle")
    assert table(tmp_path / "fixes.csv", "vehicle") == [(f"'{name}",)]
    assert json.loads((tmp_path / "routes.geojson").read_text())["features"][0]["properties"]["name"] == name


def test_gpx_has_a_track_for_each_trip_and_breaks_where_no_road_is_known(tmp_path):
    van = "<van> & \x01"
    write(
        tmp_path,
        span(van, (0, 20), [1, 2]),
        span(van, (20, 30), [0], road_class=RoadClass.UNMATCHED),
        span(van, (30, 40), [3]),
        span(van, (900, 910), [3], trip=T0 + 900_000),
        gpx=True,
    )
    first, second = ElementTree.parse(tmp_path / "routes.gpx").getroot()
    assert second.findtext("name", namespaces=GPX) == "<van> &  "
    assert [len(segment) for segment in first.findall("trkseg", GPX)] == [3, 2]
    point = first.findall("trkseg/trkpt", GPX)[1]
    assert (point.get("lon"), point.findtext("time", namespaces=GPX)) == (
        "15.001250",
        "2023-11-14T22:13:30.000Z",
    )


def test_only_its_own_stale_gpx_is_removed(tmp_path):
    write(tmp_path, gpx=True)
    write(tmp_path)
    assert not (tmp_path / "routes.gpx").exists()
    (tmp_path / "routes.gpx").write_text("<gpx/>")
    write(tmp_path)
    assert (tmp_path / "routes.gpx").exists()


def test_a_failed_run_leaves_earlier_results_alone(tmp_path, monkeypatch):
    write(tmp_path, span("van", (0, 5), [1]))
    before = contents(tmp_path)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(writer, "mileage_rows", full_disk)
    with pytest.raises(InputError, match="No space left"):
        write(tmp_path, span("bus", (0, 5), [2]))
    with pytest.raises(KeyboardInterrupt), ResultWriter(tmp_path / "new" / "results"):
        raise KeyboardInterrupt
    assert contents(tmp_path) == before


def test_an_unusable_folder_is_refused_at_once(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="it is a file"):
        ResultWriter(tmp_path / "taken")

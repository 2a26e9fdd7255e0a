import numpy as np
import osmium
import polars as pl
import pytest

import whichroad
from tests.support.ascii_map import MOTORWAY, START_MS, STREET, AsciiMap, seeing
from tests.support.fleet import read_csv, run
from whichroad.messages.observations import Kind, Observations
from whichroad.results import ResultOptions, ResultWriter
from whichroad.results.rules import Rules
from whichroad.stages.reconciler import Reconciler

GANTRY = {"highway": "toll_gantry", "name": "North gate"}
LINE = "A---------B---------C---------D"  # 3 km


@pytest.fixture
def found(tmp_path):
    """The events of a stream, from the files."""

    def events(town, *tracks, kind=None, batch_rows=5000, run_rows=10_000, **rules):
        stream, reconciler, state = Observations.concat(tracks), Reconciler(town.open()), {}
        options = ResultOptions(rules=Rules.read(**rules))
        with ResultWriter(tmp_path / "out", options, run_rows=run_rows) as results:
            for first in range(0, len(stream), batch_rows):
                step = reconciler(stream[first : first + batch_rows], state)
                step.apply_to(state)
                results.add(step.output)
        return [row for row in read_csv(tmp_path / "out/events.csv") if kind in (None, row["kind"])]

    return events


def line(tmp_path, *tags, **more):
    ways = dict(zip(("AB", "BC", "CD"), (STREET | own for own in (tags * 3)[:3]), strict=True))
    return AsciiMap(tmp_path, LINE, ways, cell_m=(100, 50), **more)


def cells(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def seconds(row, name):
    return (np.datetime64(row[name][:-1]).astype(int) - START_MS) / 1000


def waiting(town, place, from_s, to_s, every_s=10, noise_m=4):
    time_ms = START_MS + 1000 * np.arange(from_s, to_s, every_s)
    noise = np.random.default_rng(1).normal(0, noise_m, (len(time_ms), 2))
    lat, lon = town.degrees(town.places[place] + noise)
    return Observations.of(len(time_ms), vehicle="van", time_ms=time_ms, lat=lat, lon=lon)


@pytest.mark.parametrize("gantry_on", ["G", "H"])
@pytest.mark.parametrize(("places", "scene", "mps"), [("AGB", "highway", 28), ("CHD", "road", 18)])
def test_a_gantry_counts_only_on_the_road_that_was_driven(tmp_path, found, gantry_on, places, scene, mps):
    drawing = "A---------G---------B\nC---------H---------D"
    ways = {"AGB": MOTORWAY, "CHD": {"highway": "primary"}}
    town = AsciiMap(tmp_path, drawing, ways, cell_m=(250, 24), nodes={gantry_on: GANTRY})
    towards_the_other = (0, -13 if scene == "highway" else 13)
    track = town.drive(places, speed_mps=mps, scene=scene, shift_m=towards_the_other)
    passages = found(town, track, kind="toll_point")
    assert cells(passages, "name", "node_id") == [("North gate", str(ord(gantry_on)))] * (gantry_on in places)
    assert all(seconds(row, "start") == pytest.approx(2500 / mps, abs=1) for row in passages)


def test_a_booth_is_passed_once_however_long_the_queue_and_again_on_the_way_back(tmp_path, found):
    town = line(tmp_path, {}, nodes={"B": {"barrier": "toll_booth"}})
    there, back = town.drive("AB", speed_mps=20, end=False), town.drive("BDA", start_ms=START_MS + 250_000)
    assert len(found(town, there, waiting(town, "B", 55, 250, 5), back, kind="toll_point")) == 2


def test_tolls_are_those_of_the_class(tmp_path, found):
    for_trucks = {"toll:N3": "yes", "ref": "A 5"}
    town = AsciiMap(
        tmp_path,
        "A----B--G--C----D----E",
        {"AB": STREET, "BGC": STREET | for_trucks, "CD": STREET | for_trucks, "DE": STREET},
        cell_m=(100, 50),
        nodes={"G": GANTRY, "D": GANTRY | {"name": "Exit"}},
    )
    rows = found(town, town.drive("AE", "lorry"), town.drive("AE", "car"), fleet={"lorry": "truck"})
    assert cells(rows, "vehicle", "kind", "name", "distance_m") == [
        ("lorry", "toll_road", "A 5", "1100"),
        ("lorry", "toll_point", "North gate", ""),
        ("lorry", "toll_point", "Exit", ""),
    ]


def test_a_toll_across_missing_fixes_is_marked_as_inferred(tmp_path, found):
    town = line(tmp_path, {}, {"toll": "yes"}, {})
    track = town.drive("AD", speed_mps=10)
    rows = found(town, track[(track.time_ms < START_MS + 91_000) | (track.time_ms > START_MS + 209_000)])
    assert cells(rows, "kind", "evidence", "distance_m") == [
        ("gap", "inferred", "1200"),
        ("toll_road", "inferred", "1000"),
    ]
    assert float(rows[1]["confidence"]) <= 0.9
    stretches = cells(read_csv(tmp_path / "out/stretches.csv"), "name", "evidence", "length_m")
    assert stretches[:2] == [("AB", "gps", "900"), ("AB", "inferred", "100")]


@pytest.mark.parametrize("every_s", [1, 5, 20])
def test_speeding_is_against_the_limit_of_each_road(tmp_path, found, every_s):
    town = AsciiMap(
        tmp_path,
        "A---------B-------------------C---------D",
        {"AB": STREET | {"maxspeed": "90"}, "BC": STREET | {"maxspeed": "50"}, "CD": STREET},
        cell_m=(100, 50),
    )
    [row] = found(town, town.drive("AD", speed_mps=20, every_s=every_s, noise_m=3))
    assert cells([row], "kind", "name", "limit_kmh", "evidence") == [("speeding", "BC", "50", "gps")]
    assert float(row["speed_kmh"]) == pytest.approx(72, abs=2)
    assert 50 <= seconds(row, "start") <= 70 and 135 <= seconds(row, "end") <= 150


@pytest.mark.parametrize(
    ("tags", "rules", "limits"),
    [
        ({"maxspeed": "70"}, {}, []),
        ({"maxspeed": "70"}, {"tolerance_kmh": 0}, ["70"]),
        ({"maxspeed": "50"}, {"least_speeding_s": 200}, []),
        ({"maxspeed": "none"}, {}, []),
        ({"maxspeed:forward": "80", "maxspeed:backward": "30"}, {}, []),
        ({"maxspeed:forward": "30", "maxspeed:backward": "80"}, {}, ["30"]),
        ({"maxspeed": "80", "maxspeed:hgv": "60"}, {}, []),
        ({"maxspeed": "80", "maxspeed:hgv": "60"}, {"vehicle_class": "truck"}, ["60"]),
        ({"maxspeed": "80", "maxspeed:hgv": "60"}, {"vehicle_class": "bus"}, []),
    ],
)
def test_what_makes_72_kmh_speeding(tmp_path, found, tags, rules, limits):
    town = line(tmp_path, tags)
    assert [row["limit_kmh"] for row in found(town, town.drive("AD", speed_mps=20), **rules)] == limits


@pytest.mark.parametrize("every_s", [1, 5, 30])
@pytest.mark.parametrize("ahead_m", [-300, -60, 60, 300])
def test_one_bad_fix_is_no_speeding(tmp_path, found, every_s, ahead_m):
    town, tracks = line(tmp_path, {"maxspeed": "50"}), []
    for bad in (0, 90 // every_s, -2):
        good, off = (town.drive("AD", str(bad), every_s=every_s, shift_m=(m, 0)) for m in (0, ahead_m))
        good.lon[bad] = off.lon[bad]
        tracks.append(good)
    assert found(town, *tracks, kind="speeding", least_speeding_s=10) == []


@pytest.mark.parametrize("every_s", [1, 10])
def test_noise_makes_no_speeding_of_a_vehicle_within_the_tolerance(tmp_path, found, every_s):
    town = line(tmp_path, {"maxspeed": "50"})
    tracks = [
        town.drive("AD", str(k), speed_mps=53 / 3.6, every_s=every_s, noise_m=20, seed=k) for k in range(20)
    ]
    assert found(town, *tracks, kind="speeding") == []


def test_missing_fixes_and_a_receiver_that_denies_it_are_no_speeding(tmp_path, found):
    town = line(tmp_path, {"maxspeed": "80"}, {"maxspeed": "30"}, {"maxspeed": "80"})
    silent, late_clock = (town.drive("AD", name, speed_mps=15, every_s=2) for name in ("silent", "late"))
    late_clock.speed_mps[:] = 8
    heard = (silent.time_ms < START_MS + 60_000) | (silent.time_ms > START_MS + 140_000)
    rows = found(town, silent[heard], late_clock, town.drive("AD", "fast", speed_mps=15, every_s=2))
    assert cells(rows, "vehicle", "kind") == [("fast", "speeding"), ("silent", "gap")]


@pytest.mark.parametrize("every_s", [1, 20])
def test_times_that_were_made_up_are_no_speeding(tmp_path, every_s):
    town = line(tmp_path, {"maxspeed": "30"})
    track = town.drive("AD", speed_mps=50 / 3.6, every_s=every_s, noise_m=2, end=False)
    clocks = {"untimed": {}, "stopped": {"time": START_MS}, "timed": {"time": track.time_ms}}
    for name, clock in clocks.items():
        pl.DataFrame({"lat": track.lat, "lon": track.lon, **clock}).write_csv(tmp_path / f"{name}.csv")
    run("match", town.path, *(tmp_path / f"{name}.csv" for name in clocks), "--out", tmp_path / "out")
    assert cells(read_csv(tmp_path / "out/events.csv"), "vehicle", "kind") == [("timed", "speeding")]


def test_a_clock_that_is_cut_to_the_minute_gives_no_speeding(tmp_path):
    town = AsciiMap(tmp_path, "A---------B", {"AB": STREET | {"maxspeed": "80"}}, cell_m=(1500, 50))
    track = town.drive("AB", speed_mps=78 / 3.6, every_s=25, end=False)
    rows = {"time": track.time_ms // 60_000 * 60, "lat": track.lat, "lon": track.lon}
    pl.DataFrame(rows).write_csv(tmp_path / "van.csv")
    run("match", town.path, tmp_path / "van.csv", "--out", tmp_path / "out")
    result = whichroad.match(town.path, **rows)
    assert (read_csv(tmp_path / "out/events.csv"), result.events["kind"].tolist()) == ([], [])
    assert {row["speed_mps"] for row in read_csv(tmp_path / "out/fixes.csv")} == {""}
    assert np.isnan(result.fixes["speed_mps"]).all()


def test_a_stop_off_the_roads_is_where_the_vehicle_parked(tmp_path, found):
    town = AsciiMap(tmp_path, "A---------B---------C\n          Y", {"ABC": STREET}, cell_m=(100, 900))
    there, on = (
        town.drive("ABY", speed_mps=6, end=False),
        town.drive("YBC", speed_mps=6, start_ms=START_MS + 2_000_000),
    )
    [row] = found(town, there, waiting(town, "Y", 330, 2000), on, kind="stop")
    assert [seconds(row, "start"), seconds(row, "end")] == pytest.approx([317, 2000], abs=15)
    assert (float(row["lat"]), row["name"]) == (
        pytest.approx(town.degrees(town.places["Y"])[0], abs=5e-4),
        "",
    )


def test_a_way_is_forbidden_only_to_its_class(tmp_path, found):
    town = line(tmp_path, {"hgv": "destination"}, {"hgv": "no"}, {"access": "private"})
    rows = found(town, town.drive("AD", "lorry"), town.drive("AD", "car"), fleet={"lorry": "truck"})
    assert cells(rows, "vehicle", "kind", "name", "distance_m") == [("lorry", "forbidden", "BC", "1000")]


@pytest.mark.parametrize(
    ("wait_s", "every_s", "evidence"), [(120, 10, []), (900, 1, ["gps"]), (9000, 9000, ["inferred"])]
)
def test_a_stop_lasts_from_arrival_to_departure(tmp_path, found, wait_s, every_s, evidence):
    town = line(tmp_path, {})
    there = town.drive("AB", speed_mps=10, end=False)
    on = town.drive("BD", speed_mps=10, start_ms=START_MS + 1000 * (100 + wait_s))
    rows = found(town, there, waiting(town, "B", 101, 100 + wait_s, every_s), on)
    assert cells(rows, "kind", "evidence") == [("stop", word) for word in evidence]
    for row in rows:
        assert [seconds(row, "start"), seconds(row, "end")] == pytest.approx([100, 100 + wait_s], abs=15)


def test_a_silence_is_less_surely_a_stop_the_further_it_ends_from_its_start(tmp_path, found):
    town, tracks = line(tmp_path, {}), []
    for moved_m in (0, 400, 900):
        tracks.append(town.drive("AB", str(moved_m), end=False))
        tracks.append(town.drive("BC", str(moved_m), start_ms=START_MS + 9_000_000, shift_m=(moved_m, 0)))
    stops = {row["vehicle"]: float(row["confidence"]) for row in found(town, *tracks, kind="stop")}
    assert stops == pytest.approx({"0": 0.9, "400": 0.58}, abs=0.02)


def test_a_crawl_and_a_drive_with_no_gps_are_no_stops(tmp_path, found):
    town = line(tmp_path, {})
    blind = town.drive("AD", "blind", speed_mps=5, scene="road")
    blind.lat[10:-10] = blind.lon[10:-10] = np.nan
    assert found(town, town.drive("AB", speed_mps=1, noise_m=2), blind, kind="stop") == []


@pytest.mark.parametrize(
    ("scene", "kind", "speed_mps"), [("dense_traffic", "jam", 4), ("tunnel", "tunnel", 14)]
)
def test_the_camera_is_smoothed_over_time(tmp_path, found, scene, kind, speed_mps):
    town = line(tmp_path, {})
    track = town.drive("AD", speed_mps=speed_mps, every_s=2, scene="road")
    rows = np.r_[5, 20:40, 41:70, 90]  # two stray frames, and one that misses it
    [row] = found(town, seeing(track, scene, rows))
    assert (row["kind"], row["evidence"], seconds(row, "start"), seconds(row, "end")) == (
        kind,
        "camera",
        40,
        138,
    )
    assert 0.9 < float(row["confidence"]) < 0.99


def test_dense_traffic_that_flows_is_no_jam(tmp_path, found):
    town = line(tmp_path, {})
    assert found(town, town.drive("AD", speed_mps=20, scene="dense_traffic")) == []


def eventful(town, vehicle):
    there = seeing(
        town.drive("AC", vehicle, speed_mps=20, every_s=1, noise_m=2, end=False), "tunnel", slice(30, 60)
    )
    parked = waiting(town, "C", 101, 2000)
    parked.vehicle[:] = vehicle
    back = town.drive("CDA", vehicle, speed_mps=20, start_ms=START_MS + 2_000_000)
    return Observations.concat([there, parked, back[:15], back[35:]])


def test_events_do_not_depend_on_batches_chunks_or_revised_tails(tmp_path, found):
    town = line(tmp_path, {"maxspeed": "50", "toll": "yes"}, nodes={"B": GANTRY})
    tracks = [eventful(town, vehicle) for vehicle in "ab"]
    whole = found(town, *tracks)
    assert {row["kind"] for row in whole} == {"toll_point", "toll_road", "speeding", "stop", "gap", "tunnel"}
    assert len({row["id"] for row in whole}) == len(whole)
    tick = Observations.of(1, kind=Kind.TICK, received_ms=START_MS + 3_000_000)
    ticked = [
        part
        for track in tracks
        for first in range(0, len(track), 40)
        for part in (track[first : first + 40], tick)
    ]
    assert found(town, *ticked, batch_rows=41, run_rows=64) == whole


def test_python_gives_the_files_tables(tmp_path):
    town = line(tmp_path, {"maxspeed": "50", "toll:hgv": "yes"}, nodes={"B": GANTRY})
    track = eventful(town, "van")[:-1]
    result = whichroad.match(
        town.path, track.time_ms / 1000, track.lat, track.lon, rules=whichroad.Rules.read("truck")
    )
    result.write(tmp_path / "out", parquet=True)
    events, mileage = (pl.read_parquet(tmp_path / f"out/{name}.parquet") for name in ("events", "mileage"))
    assert events["id"].to_list() == result.events["id"].tolist() and "toll_road" in result.events["kind"]
    assert (events["start"].to_numpy() == result.events["start"]).all()
    assert mileage.equals(pl.DataFrame(result.mileage()))
    assert events.filter(kind="toll_road")["distance_m"].sum() == pytest.approx(
        1000 * mileage["distance_km"].sum(), abs=2
    )


def test_diff_lists_the_events_that_changed(tmp_path, found):
    town = line(
        tmp_path,
        {"maxspeed": "50", "maxspeed:hgv": "40"},
        {"toll:hgv": "yes"},
        {"motorcar": "no", "hgv": "yes"},
    )
    for name in ("car", "truck"):
        found(town, town.drive("AD", speed_mps=20), vehicle_class=name)
        (tmp_path / "out").rename(tmp_path / name)
    done = run("diff", tmp_path / "car", tmp_path / "truck", "--events")
    assert [row.split(",")[:3:2] for row in done.stdout.splitlines()[1:]] == [
        ["was", "speeding"],
        ["now", "speeding"],
        ["added", "toll_road"],
        ["removed", "forbidden"],
    ]
    assert "Events: 1 forbidden removed, 1 speeding changed, 1 toll_road added;" in done.stderr


def test_toll_points_of_real_taxis_are_those_that_their_routes_run_through(real_data):
    """The OSM file is read here on its own, and joined to the routes' lines by position."""
    path, taxis = real_data / "maps/porto.osm.pbf", pl.read_csv(real_data / "tracks/porto_taxi.csv")
    tolls = osmium.filter.TagFilter(("barrier", "toll_booth"), ("highway", "toll_gantry"))
    nodes = {it.id: (it.lat, it.lon) for it in osmium.FileProcessor(path, osmium.osm.NODE).with_filter(tolls)}
    result = whichroad.match(path, taxis["time"], taxis["lat"], taxis["lon"], vehicle=taxis["vehicle"])
    routes = result.routes
    counts = np.column_stack([routes.stretches.point_count, routes.stretches.rival_point_count]).ravel()
    points = pl.DataFrame(vars(routes.points)).with_columns(
        vehicle=routes.spans.vehicle[routes.span_of_stretches()].astype(str).repeat(2).repeat(counts),
        is_route=np.tile([True, False], len(routes.stretches)).repeat(counts),
    )
    points, joined = points.filter("is_route"), []
    line = points.select("lat", "lon").to_numpy() * (111_000, 83_700)
    for node, place in nodes.items():
        away_m = np.hypot(*(line - np.multiply(place, (111_000, 83_700))).T)
        clear = np.flatnonzero(away_m > 10)
        for after in np.unique(np.searchsorted(clear, np.flatnonzero(away_m < 0.02))):
            if (line[clear[after - 1]] != line[clear[after]]).any():  # or it turned round there
                joined.append((points["vehicle"][int(clear[after])], node))
    events = pl.DataFrame(result.events).filter(kind="toll_point")
    assert len(joined) > 100 and sorted(events.select("vehicle", "node_id").rows()) == sorted(joined)

import json

import numpy as np
import polars as pl
import pytest
import shapely

import whichroad
from tests.support.ascii_map import STREET, AsciiMap
from tests.support.fleet import run
from whichroad.errors import InputError
from whichroad.results.regions import read_regions
from whichroad.simulation.drives import simulate
from whichroad.simulation.world import write_map

SQUARE = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]]}


def saved(path, shapes):
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shape.__geo_interface__}
        for name, shape in shapes
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def matched(road_map, track, regions):
    track = track[np.isfinite(track.lat)]
    rules = whichroad.Rules.read(regions=regions)
    return whichroad.match(
        road_map, track.time_ms / 1000, track.lat, track.lon, vehicle=track.vehicle, rules=rules
    )


def km_by_region(result):
    return dict(pl.DataFrame(result.mileage()).group_by("region").agg(pl.sum("distance_km")).rows())


def box(town, west_m, east_m, south_m=-500, north_m=500):
    (south, north), (west, east) = town.degrees(np.array([[west_m, south_m], [east_m, north_m]], float))
    return shapely.box(west, south, east, north)


def test_overlaps_holes_and_the_outside(tmp_path):
    town = AsciiMap(tmp_path, "A-------------------B", {"AB": STREET}, cell_m=(100, 50))
    state = box(town, -50, 1200).difference(box(town, 100, 300, -20, 20))
    shapes = [("Zone", box(town, 1000, 1500)), ("=State", state), ("Zone", box(town, 1400, 1700))]
    result = matched(town.path, town.drive("AB", every_s=60), saved(tmp_path / "regions.json", shapes))
    assert km_by_region(result) == {"=State": 0.8, "=State + Zone": 0.2, "Zone": 0.5, "": 0.5}
    assert result.stretches["region"].tolist() == ["=State", "", "=State", "=State + Zone", "Zone", ""]
    assert (result.stretches["start"][1:] == result.stretches["end"][:-1]).all()
    result.write(tmp_path / "out")
    assert all(
        ",'=State\n" in (tmp_path / f"out/{name}.csv").read_text() for name in ("stretches", "mileage")
    )


def test_a_road_along_a_border_counts_once(tmp_path):
    town = AsciiMap(tmp_path, "A---------B", {"AB": STREET}, cell_m=(100, 50))
    shapes = [("North", box(town, -50, 1100, 0, 99)), ("South", box(town, -50, 1100, -99, 0))]
    assert km_by_region(matched(town.path, town.drive("AB"), saved(tmp_path / "r.json", shapes))) == {
        "North": 1
    }


def test_ragged_regions_get_what_shapely_clips_and_lose_no_metre(tmp_path):
    road_map, (track, _), rng = write_map(tmp_path / "map.osm"), simulate(6, 2), np.random.default_rng(3)
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    shapes = {
        f"r{k}": shapely.Polygon(
            (-30 + 0.02 * k, 45.005)
            + rng.uniform(0.005, 0.016, (300, 1)) * np.c_[np.cos(angles), np.sin(angles)]
        )
        for k in range(6)
    }
    plain, result = (
        matched(road_map, track, file) for file in (None, saved(tmp_path / "r.json", shapes.items()))
    )
    runs = pl.DataFrame(result.stretches)
    assert runs["length_m"].sum() == pytest.approx(plain.stretches["length_m"].sum(), abs=0.05)

    plain.write(tmp_path / "out", parquet=True)
    lines = shapely.from_wkb(pl.read_parquet(tmp_path / "out/stretches.parquet")["geometry"])
    for name, shape in shapes.items():
        in_metres = shapely.transform(shapely.intersection(lines, shape), lambda at: at * (78_840, 111_132))
        ours_m = runs.filter(pl.col("region").str.contains(name))["length_m"].sum()
        assert ours_m == pytest.approx(shapely.length(in_metres).sum(), rel=0.002) and ours_m > 500


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_a_gis_saves_it(tmp_path, encoding):
    high = {"type": "MultiPolygon", "coordinates": [[[[0, 0, 9], [1, 0, 9], [1, 1, 9], [0, 1, 9]]]]}
    feature = {"type": "Feature", "id": 3, "properties": {"NAME": " Île "}, "geometry": high}
    (tmp_path / "r.json").write_text(json.dumps(feature, ensure_ascii=False), encoding)
    assert read_regions(tmp_path / "r.json").at(np.array([[0.5, 0.5], [2, 2]])).to_list() == ["Île", ""]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,wkt", "not GeoJSON"),
        (SQUARE, "no feature with a polygon"),
        ({"type": "Feature", "properties": {"state": "x"}, "geometry": SQUARE}, "feature 1: it has no name"),
        ({"type": "Feature", "properties": {"name": "x"}, "geometry": None}, "empty, not a polygon"),
        ({"type": "Feature", "properties": {"name": "x"}, "geometry": SQUARE | {"type": "Point"}}, "'Point'"),
        (
            {
                "type": "Feature",
                "properties": {"name": "x"},
                "geometry": SQUARE | {"coordinates": [[[5e5, 5e6]] * 4]},
            },
            "no longitude and latitude",
        ),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, content, cause):
    (tmp_path / "r.json").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(InputError, match=rf"^\S+r.json: [^\n]*{cause}[^\n]*$"):
        read_regions(tmp_path / "r.json")


def test_parquet_is_written_on_request_and_is_never_left_stale(tmp_path):
    run("simulate", "--out", tmp_path / "in", "--vehicles", 2)
    command = ("match", tmp_path / "in/map.osm", tmp_path / "in/track.csv", "--out", tmp_path / "out")
    for _ in range(2):
        run(*command, "--parquet")
    fixes, path = pl.read_parquet(tmp_path / "out/fixes.parquet"), tmp_path / "out/stretches.parquet"
    assert json.loads(pl.read_parquet_metadata(path)["geo"])["columns"]["geometry"]["encoding"] == "WKB"
    assert fixes.drop("geometry", "time").equals(
        pl.read_csv(tmp_path / "out/fixes.csv", schema_overrides=fixes.drop("geometry", "time").schema).drop(
            "time"
        )
    )
    assert (shapely.from_wkb(fixes["geometry"][0]).x, fixes.schema["time"].time_zone) == (
        fixes["lon"][0],
        "UTC",
    )
    run(*command)
    assert not list((tmp_path / "out").glob("*.parquet"))

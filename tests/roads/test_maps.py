import gzip
import math
from concurrent.futures import ThreadPoolExecutor

import osmium
import pytest

from tests.support.ascii_map import MOTORWAY, STREET, AsciiMap
from tests.support.outcome import Outcome
from whichroad.errors import InputError
from whichroad.messages.routes import RoadClass
from whichroad.roads import builder, open_map, store
from whichroad.roads.builder import ways as way_text
from whichroad.simulation.demo import demo_map_file

DRAWING = "A------B------C------D"
WAYS = {
    "AB": MOTORWAY | {"toll": "yes", "maxspeed": "60 mph"},
    "BC": {"highway": "motorway_link", "tunnel": "yes", "maxspeed": "80"},
    "CD": {"highway": "residential", "maxspeed": "signals"},
}


def test_tags_reach_the_stretches(tmp_path):
    town = AsciiMap(tmp_path, DRAWING, WAYS)
    outcome = Outcome(town, town.drive("ABCD")).stretches
    assert list(
        zip(
            outcome.name,
            outcome.road_class,
            outcome.toll,
            outcome.tunnel,
            outcome.speed_limit_kmh,
            strict=True,
        )
    ) == [
        ("AB", RoadClass.MOTORWAY, True, False, 97),
        ("BC", RoadClass.MOTORWAY, False, True, 80),
        ("CD", RoadClass.RESIDENTIAL, False, False, 0),
    ]


@pytest.mark.parametrize(
    "closed", [{"highway": "footway"}, STREET | {"access": "no"}, STREET | {"access": "private"}]
)
def test_a_way_that_is_closed_to_cars_loses_to_an_open_one(tmp_path, closed):
    town = AsciiMap(
        tmp_path, "A---------B\n1---------2\nC---------D", {"AB": closed, "CD": STREET}, cell_m=(99, 8)
    )
    assert Outcome(town, town.drive("12", shift_m=(0, 1))).ways == ["CD"]


@pytest.mark.parametrize(
    ("tags", "is_driven"),
    [
        ({"highway": "construction", "construction": "residential", "motor_vehicle": "destination"}, True),
        ({"highway": "construction", "construction": "primary", "access": "yes"}, True),
        ({"highway": "pedestrian", "motor_vehicle": "delivery"}, True),
        ({"highway": "pedestrian", "vehicle:conditional": "delivery @ (06:00-11:00)"}, True),
        ({"highway": "pedestrian", "psv": "yes"}, True),
        ({"highway": "path", "motorcar": "private"}, True),
        ({"highway": "bus_guideway"}, True),
        ({"highway": "construction", "construction": "residential"}, False),
        ({"highway": "pedestrian", "vehicle": "yes", "motor_vehicle": "no"}, False),
        ({"highway": "cycleway", "access": "yes", "vehicle": "yes"}, False),
    ],
)
def test_a_way_that_its_tags_open_to_vehicles_is_driven(tmp_path, tags, is_driven):
    ways = {"AB": STREET, "BC": tags, "CD": STREET, "BEFC": {"highway": "residential"}}
    town = AsciiMap(tmp_path, "A--B-----C--D\n   E-----F", ways, cell_m=(100, 25))
    assert (town.way_ids["BC"] in town.open().arrays.ways["id"]) == is_driven
    if is_driven:
        assert Outcome(town, town.drive("ABCD", speed_mps=8, noise_m=2)).ways == ["AB", "BC", "CD"]


@pytest.mark.parametrize("form", ["gzip", "pbf", "ways first", "clipped"])
def test_every_form_of_an_extract_gives_the_same_route(tmp_path, form):
    town = AsciiMap(tmp_path, DRAWING, WAYS)
    expected, text = Outcome(town, town.drive("ABCD")).stretches, town.path.read_text()
    if form == "gzip":
        town.path = tmp_path / "Łódź 東京.osm.gz"
        town.path.write_bytes(gzip.compress(text.encode()))
    elif form == "pbf":
        with osmium.SimpleWriter(tmp_path / "map.osm.pbf") as writer:
            osmium.apply(town.path, writer)
        town.path = tmp_path / "map.osm.pbf"
    elif form == "ways first":
        lines = text.splitlines()
        town.path.write_text("\n".join([*lines[:2], *lines[-2:1:-1], lines[-1]]))
    else:
        town.path.write_text(text.replace('<nd ref="68"/>', '<nd ref="68"/><nd ref="999"/><nd ref="998"/>'))
    outcome = Outcome(town, town.drive("ABCD")).stretches
    assert (outcome.way_id.tolist(), outcome.length_m.tolist()) == (
        expected.way_id.tolist(),
        expected.length_m.tolist(),
    )


def test_distances_are_right_at_both_ends_of_a_long_country(tmp_path):
    """Against the length of a parallel on WGS 84."""
    town = AsciiMap(
        tmp_path, "A---B\nC---D", {"AB": STREET, "CD": STREET}, cell_m=(500, 1_400_000), origin=(70, 20)
    )
    for way in ("AB", "CD"):
        (lat, west), (_, east) = (map(math.radians, town.degrees(town.places[end])) for end in way)
        expected = 6_378_137 * math.cos(lat) / math.sqrt(1 - 0.00669438 * math.sin(lat) ** 2) * (east - west)
        assert Outcome(town, town.drive(way)).metres == pytest.approx(expected, rel=0.002)


def contents(road_map):
    return [road_map.id, *(array.tobytes() for array in (*road_map.graph, *road_map.arrays))]


def test_a_damaged_cache_is_built_again(tmp_path, cache, damage):
    town = AsciiMap(tmp_path, DRAWING, WAYS)
    expected, files = contents(town.open()), list(cache.glob("maps/*.roads"))
    damage(*files)
    assert contents(town.open()) == expected


def test_what_a_killed_build_left_is_cleared_by_the_next(tmp_path, cache):
    town = AsciiMap(tmp_path, DRAWING, WAYS)
    left = cache / "maps" / f"{store._identify(town.path)}.roads.building-abc"
    (left / "edges").mkdir(parents=True)
    town.open()
    assert not left.exists()


def test_of_many_that_open_a_map_at_once_one_builds_it(tmp_path, cache, monkeypatch):
    town, builds, real = AsciiMap(tmp_path, DRAWING, WAYS), [], builder.build_map
    monkeypatch.setattr(builder, "build_map", lambda *given: builds.append(1) or real(*given))
    with ThreadPoolExecutor(6) as pool:
        first, *others = map(contents, pool.map(open_map, [town.path] * 6))
    assert (len(builds), others) == (1, [first] * 5)


def test_a_large_extract_is_hashed_again_only_when_it_changes(tmp_path, cache, monkeypatch):
    town, hashed, real = AsciiMap(tmp_path, DRAWING, WAYS), [], store._hash
    expected = town.open().id
    monkeypatch.setattr(store, "_QUICK_TO_READ_BYTES", 0)
    monkeypatch.setattr(store, "_hash", lambda path: hashed.append(1) or real(path))
    assert (town.open().id, town.open().id, len(hashed)) == (expected, expected, 1)
    town.path.write_text(town.path.read_text().replace("60 mph", "100 mph"))
    assert town.open().id != expected


def test_a_cache_that_cannot_be_written_is_one_line_with_the_remedy(tmp_path, cache):
    cache.write_text("a file is in the way")
    for needs_it in (AsciiMap(tmp_path, DRAWING, WAYS).open, demo_map_file):
        with pytest.raises(InputError, match="set WHICHROAD_CACHE"):
            needs_it()


def test_a_fault_of_ours_is_not_blamed_on_the_map(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(way_text, "_read", lambda _: int("ours"))
    with pytest.raises(ValueError, match="ours") as raised:
        AsciiMap(tmp_path, DRAWING, WAYS).open()
    assert not isinstance(raised.value, InputError)


@pytest.mark.parametrize("content", [None, b"", b"\x00\x00\x00\x0djunk", b'<osm version="0.6"></osm>'])
def test_a_bad_map_is_one_line(tmp_path, content):
    if content is not None:
        (tmp_path / "map.osm").write_bytes(content)
    with pytest.raises(InputError, match=r"\A[^\n]*map\.osm: [^\n]*\Z"):
        open_map(tmp_path / "map.osm")

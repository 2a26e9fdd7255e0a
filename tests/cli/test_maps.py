import gzip

import pytest

from tests.support.ascii_map import STREET, AsciiMap
from tests.support.fleet import run
from tests.support.outcome import Outcome
from whichroad.errors import InputError
from whichroad.roads import map_file, open_map, store


@pytest.fixture
def town(tmp_path):
    return AsciiMap(tmp_path, "A---T---B", {"ATB": STREET}, nodes={"T": {"highway": "toll_gantry"}})


def built(town):
    return store.save_map(town.path, town.path.with_name("town.roads"), lambda *_: None)


def test_a_built_map_serves_without_its_extract_or_a_cache(town, tmp_path, cache):
    expected = Outcome(town, town.drive("AB")).routes
    run("map", "build", town.path, "--out", tmp_path / "new" / "town.roads")
    town.path.unlink()
    town.path = (tmp_path / "new" / "town.roads").rename(tmp_path / "any name")
    routes = Outcome(town, town.drive("AB")).routes
    assert routes.spans.map.tolist() == expected.spans.map.tolist()
    assert routes.stretches.toll_point.tolist() == [0, ord("T")]
    assert not list((tmp_path / "new").iterdir())


def test_info_gives_date_extent_and_size(town):
    town.path.write_text(town.path.read_text().replace("<way ", '<way timestamp="2024-05-06T07:08:09Z" '))
    facts = dict(
        map(str.strip, (line[:12], line[12:])) for line in run("map", "info", town.path).stdout.splitlines()
    )
    assert facts["date"] == "2024-05-06T07:08:09Z"
    assert facts["extent"] == "south 45.8000, west 16.0000, north 45.8000, east 16.0051"
    assert (facts["ways"], facts["roads"], facts["toll points"]) == ("1", "2", "1")


def test_a_damaged_map_is_one_line(town, damage):
    built(town)
    damage(town.path.with_name("town.roads"))
    with pytest.raises(InputError, match=r"\A[^\n]*town\.roads: [^\n]*map build[^\n]*\Z"):
        open_map(town.path.with_name("town.roads"))


def test_any_changed_byte_of_the_header_is_noticed(town):
    built(town)
    path, copy = town.path.with_name("town.roads"), town.path.with_name("copy.roads")
    whole = path.read_bytes()
    for at in range(14, 500, 7):
        copy.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(InputError, match="damaged"):
            open_map(copy)


@pytest.mark.parametrize(("step", "age"), [(1, "an older"), (-1, "a newer")])
def test_a_map_of_another_release_is_one_line(town, monkeypatch, step, age):
    built(town)
    monkeypatch.setattr(map_file, "LAYOUT", map_file.LAYOUT + step)
    with pytest.raises(InputError, match=f"built by {age} release"):
        open_map(town.path.with_name("town.roads"))


def test_a_large_map_is_read_through_once_and_again_when_it_changes(town, cache, monkeypatch):
    built(town)
    path, checks = town.path.with_name("town.roads"), []
    monkeypatch.setattr(store, "_QUICK_TO_READ_BYTES", 0)
    monkeypatch.setattr(
        store, "read_map", lambda it, check: checks.append(check) or map_file.read_map(it, check)
    )
    assert (open_map(path).id == open_map(path).id, checks) == (True, [True, False])
    changed = path.read_bytes()[:-1] + b"!"
    path.unlink()
    path.write_bytes(changed)
    with pytest.raises(InputError, match="damaged"):
        open_map(path)


@pytest.mark.parametrize("quick_to_read_bytes", [0, 1 << 30], ids=["large", "small"])
def test_info_reads_a_map_through_once_each_time(town, cache, monkeypatch, quick_to_read_bytes):
    built(town)
    checks = []
    monkeypatch.setattr(store, "_QUICK_TO_READ_BYTES", quick_to_read_bytes)
    monkeypatch.setattr(
        store, "read_map", lambda it, check: checks.append(check) or map_file.read_map(it, check)
    )
    for _ in range(2):
        run("map", "info", town.path.with_name("town.roads"))
    assert checks == [True, True]


def test_build_replaces_only_a_map(town):
    before = town.path.read_bytes()
    with pytest.raises(InputError, match="not a built map"):
        store.save_map(town.path, town.path, print)
    assert (town.path.read_bytes(), built(town).id) == (before, built(town).id)


def test_a_failed_build_leaves_the_old_map_and_nothing_else(town, tmp_path):
    map_id = built(town).id
    town.path.write_bytes(gzip.compress(town.path.read_bytes())[:-30])
    with pytest.raises(InputError, match="not a complete"):
        built(town)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["map.osm", "town.roads"]
    assert open_map(tmp_path / "town.roads").id == map_id

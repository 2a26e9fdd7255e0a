import csv
import io
from contextlib import closing
from itertools import groupby

import pytest

from tests.support.archive import HOSTILE_NAMES, Client, erase_row, heard, revised
from tests.support.routes import T0
from whichroad.archive import reading
from whichroad.archive.packing import unpack
from whichroad.archive.store import DAY_MS, Archive
from whichroad.errors import Unavailable
from whichroad.messages.routes import Routes, Status

TABLES = ("vehicles", "trips", "stretches", "fixes", "mileage", "events")


def fill(archive, *vehicles):
    for vehicle in vehicles:
        archive.write(heard(vehicle, 0))
        archive.write(revised(1, vehicle, (0, 6), [1, 2, 3], toll=True))


def paged(api, url):
    rows = []
    while url:
        page = api.get(url).json()
        rows, url = rows + page["items"], page["next"]
    return rows


def fill_with_trips(archive, vehicles, count, seconds=6, ways=(1, 2, 3)):
    starts = [(name, k * seconds) for name in vehicles for k in range(count)]
    trips = (revised(1, name, (at, at + seconds), list(ways), trip=T0 + 1000 * at) for name, at in starts)
    archive.write(Routes.concat(list(trips)))


@pytest.mark.parametrize("table", TABLES)
def test_pages_add_up_to_the_whole(archive, api, table):
    fill(archive, "c", "a", "b", "d", "e")
    rows = paged(api, f"/api/{table}?limit=2")
    assert rows == api.rows(table) and len(rows) >= 5


@pytest.mark.parametrize("table", ["stretches", "fixes"])
def test_a_page_unpacks_little_more_than_it_gives(archive, api, monkeypatch, table):
    fill_with_trips(archive, ["van"], 200, seconds=100, ways=range(1, 101))
    unpacked = []
    monkeypatch.setattr(reading, "unpack", lambda spans: unpacked.extend(spans) or unpack(spans))
    assert len(api.rows(table)) == 1000
    assert 1000 <= 100 * len(unpacked) <= 3000


def test_trips_and_their_lines_are_the_same_in_frames_of_any_size(archive, api, monkeypatch):
    fill_with_trips(archive, "abc", 5)
    monkeypatch.setattr(reading, "_TRIPS_PER_FRAME", 3)
    monkeypatch.setattr(reading, "_VEHICLES_PER_TRIP_QUERY", 2)
    keys = [(name, T0 + 6000 * k) for name in "abc" for k in range(5)]
    assert [(row["vehicle"], row["trip"]) for row in paged(api, "/api/trips?limit=4")] == keys
    for (vehicle, trip), whole in zip(
        keys, api.ok("trips", format="geojson").json()["features"], strict=True
    ):
        parts = api.ok("stretches", format="geojson", vehicle=vehicle, trip=trip).json()["features"]
        points = [point for part in parts for point in part["geometry"]["coordinates"]]
        assert whole["geometry"]["coordinates"] == [point for point, _ in groupby(points)]


@pytest.mark.parametrize("name", HOSTILE_NAMES)
def test_a_hostile_name_stays_text(archive, api, name):
    fill(archive, name, "other")
    for table in TABLES:
        assert {row["vehicle"] for row in api.rows(table, vehicle=name)} == {name}
        [first, *_] = csv.DictReader(io.StringIO(api.ok(table, vehicle=name, format="csv").text, newline=""))
        assert first["vehicle"] == ("'" + name if name.startswith("=") else name)
        assert (
            api.ok(table, vehicle=name, format="geojson").json()["features"][0]["properties"]["vehicle"]
            == name
        )


@pytest.mark.parametrize("query", [{"from": "soon"}, {"vehical": "a"}, {"cursor": "x"}, {"timezone": "Mars"}])
def test_a_bad_parameter_is_refused(api, query):
    assert api.get("/api/trips", params=query).status_code in (400, 422)


def test_an_erased_vehicle_stays_gone_on_replay_and_may_start_afresh(archive, api):
    fill(archive, "kept")
    before = api.everything()
    fill(archive, "gone")
    receipt = api.delete("/api/vehicles/gone").json()
    assert "Recordings" in receipt["message"] and api.sent[0].vehicle.tolist() == ["gone"]
    fill(archive, "gone")
    archive.write(erase_row("gone", erased_ms := int(api.sent[0].received_ms[0])))
    assert api.everything() == before
    archive.write(heard("gone", 9, received_ms=erased_ms + 1))
    assert len(api.rows("vehicles", vehicle="gone")) == 1


@pytest.mark.parametrize("typed", ["Ren\u00e9", "Rene\u0301"])
def test_a_name_that_release_1_stored_decomposed_is_found_classed_and_erased(archive, api, typed):
    archive.write(heard("Rene\u0301", 0))
    api.put(f"/api/classes/{typed}", json={"class": "bus"}).raise_for_status()
    assert [it["class"] for it in api.rows("vehicles", vehicle=typed)] == ["bus"]
    assert api.delete(f"/api/vehicles/{typed}").json()["deleted"]["vehicles"] == 1
    assert api.rows("vehicles", vehicle=typed) == []


def test_a_vehicle_is_followed_again_once_its_clock_no_longer_runs_ahead(archive, api):
    archive.write(heard("van", 3600, received_ms=T0))
    archive.write(heard("van", 8, {"status": Status.TOO_LATE, "way_id": 0}))
    archive.write(heard("van", 4, {"status": Status.TOO_LATE, "way_id": 0}, received_ms=T0 + 9000))
    assert [row["lon"] for row in api.rows("vehicles")] == [15.001]


def test_descriptors_expire_before_trips(archive, api):
    empty = api.everything()
    fill(archive, "van")
    archive.expire(T0 + 31 * DAY_MS)
    assert api.everything()["recording"] == empty["recording"] and api.rows("trips")
    archive.expire(T0 + 401 * DAY_MS)
    assert api.everything() == empty


def test_a_database_that_is_down_is_waited_for(postgres_server, postgres_url, tmp_path):
    with closing(Archive(postgres_url)) as archive, Client(archive, tmp_path) as api:
        postgres_server.stop()
        try:
            with pytest.raises(Unavailable):
                fill(archive, "van")
            assert api.get("/api/trips").status_code == 503
        finally:
            postgres_server.start()
        fill(archive, "van")
        assert len(api.rows("trips")) == 1

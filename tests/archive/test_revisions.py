import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.archive import heard, revised
from tests.support.routes import T0
from whichroad.archive import reading
from whichroad.archive.store import Archive
from whichroad.messages.routes import Routes
from whichroad.messages.zones import zone_named
from whichroad.results import ResultOptions, ResultWriter


def ways(api, **query):
    return [row["way_id"] for row in api.rows("stretches", **query)]


def test_a_final_span_replaces_the_provisional_tail(archive, api):
    archive.write(revised(1, "van", (0, 60), [1]))
    archive.write(revised(2, "van", (60, 90), [2, 3, 4], final=False))
    assert [row["final"] for row in api.rows("stretches")] == [True, False, False, False]
    archive.write(revised(3, "van", (60, 120), [5]))
    assert ways(api) == [1, 5]
    (trip,) = api.rows("trips")
    assert (trip["distance_km"], trip["fixes"], trip["revision"]) == (1.2, 120, 3)
    assert [row["distance_km"] for row in api.rows("mileage")] == [1.2]


def test_a_late_block_replaces_only_its_gap(archive, api):
    archive.write(revised(1, "van", (0, 90), [1, 2, 3]))
    archive.write(revised(2, "van", (30, 60), [8, 9], length_m=200))
    assert ways(api) == [1, 8, 9, 3]
    assert [row["way_id"] for row in api.rows("fixes")] == [1] * 30 + [8] * 15 + [9] * 15 + [3] * 30
    assert api.rows("trips")[0]["distance_km"] == 1.0


def test_a_tail_given_to_another_trip_leaves_no_empty_trip_and_stays_gone(archive, api):
    tail = revised(1, "van", (0, 30), [1], final=False)
    for routes in (tail, revised(2, "van", (0, 30), [2], trip=T0 + 1), tail):
        archive.write(routes)
    assert [row["trip"] for row in api.rows("trips")] == [T0 + 1]
    assert ways(api) == [2]


def test_a_reconciler_that_lost_its_state_is_still_heard(archive, api):
    archive.write(revised(900, "van", (0, 60), [1]))
    archive.write(revised(1, "van", (60, 120), [2], trip=T0 + 60_000))
    assert ways(api) == [1, 2]
    assert ways(api, vehicle="van", trip=T0) == [1]


def tangled_history(seed):
    """Spans that replace each other at random, across a midnight and several quarter hours."""
    rng = np.random.default_rng(seed)
    history = []
    for revision in range(40):
        vehicle = str(rng.choice(["a", "b", "é"]))
        first, count = int(rng.integers(30)), int(rng.integers(1, 5))
        start = 6000 + 50 * first
        details = {
            "length_m": rng.uniform(0, 900, count),
            "road_class": rng.integers(10),
            "toll": rng.random(count) < 0.3,
            "p_motorway": rng.random(),
            "continues": rng.random(count) < 0.7,
            "name": rng.choice(["A1", "", "Rua São João"], count).tolist(),
            "rival": bool(rng.random() < 0.3),
        }
        routes = revised(revision, vehicle, (start, start + 50 * count), rng.integers(1, 3, count), **details)
        history += [heard(vehicle, revision), routes]
    return history


def write_in_batches(archive, history, size):
    for first in range(0, len(history), size):
        archive.write(Routes.concat(history[first : first + size]))


@pytest.mark.parametrize(
    ("batch", "zone", "units"), [(1, "UTC", "km"), (7, "-00:15", "mi"), (80, "Europe/Lisbon", "km")]
)
def test_the_api_gives_the_files_that_match_writes(archive, api, tmp_path, monkeypatch, batch, zone, units):
    for size in ("_SPANS_PER_QUERY", "_FIRST_FRAME_ROWS", "_MOST_FRAME_ROWS", "_TRIPS_PER_FRAME"):
        monkeypatch.setattr(reading, size, 5)
    history = tangled_history(batch)
    write_in_batches(archive, history, batch)
    with ResultWriter(tmp_path / "out", ResultOptions(units, zone_named(zone))) as results:
        results.add(Routes.concat(history))
    for table, query in {"stretches": {}, "fixes": {}, "mileage": {"units": units, "timezone": zone}}.items():
        assert api.ok(table, format="csv", **query).content == (tmp_path / f"out/{table}.csv").read_bytes()
    assert api.ok("stretches", format="geojson").json() == json.loads(
        (tmp_path / "out/routes.geojson").read_bytes()
    )
    assert len({row["day"] for row in api.rows("mileage", timezone=zone)}) == 2
    total_km = sum(row["length_m"] for row in api.rows("stretches")) / 1000
    assert sum(row["distance_km"] for row in api.rows("trips")) == pytest.approx(total_km, abs=0.005)


def test_writing_any_part_again_changes_nothing(archive, api):
    history = tangled_history(0)
    write_in_batches(archive, history, 9)
    before = api.everything()
    write_in_batches(archive, history[11:50], 4)
    archive.write(Routes.concat(history + history))
    assert api.everything() == before


def test_two_writers_of_the_same_stream_count_no_metre_twice(archive, api, location):
    history = [revised(k, "van", (10 * k, 10 * k + 10), [k + 1]) for k in range(30)]
    twin = Archive(location)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write_in_batches, (archive, twin), (history, history), (2, 3)))
    twin.close()
    assert [row["distance_km"] for row in api.rows("mileage")] == [3.0]

"""Stored mileage and events are those of the files, however spans and rules come and change."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sqlalchemy import func, select

from tests.support.answers import HAULIER, Consumer, with_gps_lost, write_spans
from tests.support.archive import erase_row, heard, revised
from tests.support.processes import wait_until
from tests.support.routes import T0
from tests.support.weeks import assert_same_tables, tables_in, tables_of
from whichroad.archive import answers, context, events, outbox, schema
from whichroad.archive.packing import pack, unpack
from whichroad.archive.selection import Selection
from whichroad.archive.store import Archive
from whichroad.errors import Unavailable
from whichroad.messages.routes import Routes, VehicleClass
from whichroad.messages.times import DAY_MS, HOUR_MS
from whichroad.results import ResultOptions, ResultWriter
from whichroad.results.fleet import Fleet
from whichroad.results.rules import Rules
from whichroad.runtime import clock
from whichroad.runtime.process import in_background
from whichroad.simulation.drives import START_MS

TRUCKS = Rules(Fleet(VehicleClass.TRUCK))


@pytest.fixture
def archive(location):
    with closing(Archive(location, announces=True)) as archive:
        yield archive


def files_of(routes, rules, folder):
    with ResultWriter(folder, ResultOptions(rules=rules)) as results:
        results.add(routes)
    return tables_in(folder)


def flush(archive, consumer):
    archive.answers.catch_up(Selection())
    while outbox.send(archive.database, consumer):
        pass
    return consumer


def mistaken(spans):
    """As a first match may have had them: other tolls, and no stop."""
    routes = unpack(spans)
    stretches = routes.stretches.with_columns(truck_toll=1 - routes.stretches.truck_toll)
    return pack(with_gps_lost(replace(routes, stretches=stretches), 0, 2**60))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_spans_in_any_order_and_revised_end_as_the_files(archive, api, routes, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(answers, "_live_size", lambda _: answers._Size(2, 3 if seed else 30))
    monkeypatch.setattr(answers, "_BACKLOG", answers._Size(2, 40 if seed else 400))
    rng, spans, consumer = np.random.default_rng(seed), pack(routes), Consumer()
    archive.rulebook.adopt(HAULIER)
    blocks = np.split(np.arange(len(spans)), np.unique(rng.integers(1, len(spans), 12 if seed else 5)))
    batches = [[spans[row] for row in blocks[k]] for k in rng.permutation(len(blocks))]
    for first in rng.integers(len(spans), size=5 if seed else 2):
        batches += [mistaken(spans[first : first + 2]), spans[first : first + 2]]
    for number, batch in enumerate(batches):
        write_spans(archive, batch, 10_000 * number)
        flush(archive, consumer)

    assert_same_tables(tables_of(api), files_of(routes, HAULIER, tmp_path / "files"))
    assert consumer.agrees_with(api)
    assert {it["change"] for it in consumer.records} == {"new", "revised", "retracted"}
    assert {it["kind"] for it in consumer.events.values()} >= {"toll_point", "toll_road", "speeding", "stop"}


def test_each_change_of_rules_revises_all_and_the_total_stays(archive, api, routes, tmp_path):
    write_spans(archive, pack(routes), 0)
    consumer, totals_mm, seen = Consumer(), set(), []
    for rules in (Rules(), HAULIER, replace(HAULIER, tolerance_kmh=30, least_speeding_s=60)):
        archive.rulebook.adopt(rules)
        seen.append(tables_of(api))
        assert_same_tables(seen[-1], files_of(routes, rules, tmp_path / "files"))
        assert flush(archive, consumer).agrees_with(api)
        with archive.database.reading() as connection:
            totals_mm |= {
                connection.scalar(select(func.sum(it.c.distance_mm))) for it in (schema.mileage, schema.trips)
            }
    assert len(totals_mm) == 1
    assert len({str(it["events"]) for it in seen}) == 3
    assert {row["region"] for row in api.rows("mileage")} >= {"West", "East + Zona ō", ""}
    assert api.get("/api/about").json()["rules"]["regions"] == ["East", "West", "Zona ō"]
    for query in ({"timezone": "Asia/Kathmandu"}, {"per": "period"}):
        rows = api.rows("mileage", **query)
        assert sum(row["distance_km"] for row in rows) * 1e6 == pytest.approx(
            int(*totals_mm), abs=500 * len(rows)
        )


def tolled(revision, vehicle="van", second=0, **details):
    return revised(revision, vehicle, (second, second + 60), [1], truck_toll=1, **details)


def test_a_live_class_wins_over_the_fleet_file_until_it_is_cleared(archive, api, location):
    def state():
        [vehicle], [mileage], [stretch] = (api.rows(table) for table in ("vehicles", "mileage", "stretches"))
        assert mileage["toll"] == stretch["toll"] == bool(api.rows("events", kind="toll_road"))
        return vehicle["class"], mileage["toll"]

    archive.write(tolled(1, "a/b"))
    assert state() == ("car", False)
    listed = Rules(Fleet(classes={"a/b": VehicleClass.TRUCK}))
    with closing(Archive(location)) as replica:
        replica.rulebook.adopt(listed)
    assert state() == ("truck", True)
    assert api.put("/api/classes/a/b", json={"class": "bus"}).json() == {"vehicle": "a/b", "class": "bus"}
    archive.rulebook.adopt(listed)
    assert state() == ("bus", False)
    assert api.delete("/api/classes/a/b").json()["class"] == "truck"
    assert state() == ("truck", True)
    archive.rulebook.adopt(Rules())
    assert state() == ("car", False)
    assert api.put("/api/classes/a/b", json={"class": "lorry"}).status_code in (400, 422)


def test_a_restart_with_the_same_rules_revises_nothing(archive, location):
    archive.rulebook.adopt(HAULIER)
    archive.write(tolled(1))
    archive.answers.catch_up(Selection())
    with closing(Archive(location)) as restarted, restarted.database.reading() as connection:
        restarted.rulebook.adopt(HAULIER)
        assert not connection.execute(select(schema.outdated)).all()


def test_a_new_span_of_a_long_stop_reads_neither_its_spans_nor_its_quarters(
    archive, api, routes, monkeypatch
):
    until_ms = START_MS + 6 * DAY_MS + 20 * HOUR_MS  # Sunday evening
    spans = [span for span in pack(routes) if span.vehicle == b"van" and span.end_ms < until_ms]
    for number, batch in enumerate((spans[:-2], spans[-2:-1])):
        write_spans(archive, batch, 10_000 * number)
        before = api.rows("events", kind="stop")[-1]
    read_ms, read = [], events.episodes._QUARTERS.read
    monkeypatch.setattr(context, "unpack", lambda rows: read_ms.extend(it[1] for it in rows) or unpack(rows))
    monkeypatch.setattr(
        events.episodes._QUARTERS,
        "read",
        lambda *given: read_ms.extend((rows := read(*given))["quarter_ms"]) or rows,
    )
    write_spans(archive, spans[-1:], 20_000)
    after = api.rows("events", kind="stop")[-1]
    assert (
        after["id"] == before["id"]
        and after["end"] > before["end"] > "2026-03-08" > "2026-03-07" > after["start"]
    )
    assert START_MS // DAY_MS + 5 not in {time_ms // DAY_MS for time_ms in read_ms} and read_ms


def test_a_stop_is_named_by_the_piece_that_ends_at_its_first_fix_in_the_span_before(archive, api, tmp_path):
    def lone_fix(second):
        routes = revised(0, "van", (second, second + 1), [1])
        return pack(Routes(spans=routes.spans.with_columns(stretch_count=np.array([0])), fixes=routes.fixes))

    batches = [pack(revised(0, "van", (0, 60), [1], name="Quay")) + lone_fix(60), lone_fix(400_000)]
    for number, batch in enumerate(batches):
        write_spans(archive, batch, 10 * number)
        stops = api.rows("events", kind="stop")
    assert [row["name"] for row in stops] == ["Quay"]
    assert_same_tables(tables_of(api), files_of(unpack(batches[0] + batches[1]), Rules(), tmp_path / "files"))


def test_a_stop_in_a_silence_goes_when_late_fixes_show_a_drive(archive, api, monkeypatch):
    """The stop is filed under the quarter hour of its end, which a later step derives than its start."""
    monkeypatch.setattr(answers, "_live_size", lambda _: answers._Size(1, 1))
    monkeypatch.setattr(answers, "_BACKLOG", answers._Size(1, 1))
    for second in (0, 2000):
        archive.write(revised(second, "van", (second, second + 1), [1], length_m=0))
    assert [row["kind"] for row in api.rows("events")] == ["stop"]
    archive.write(revised(3001, "van", (1, 10), [1]))
    archive.write(revised(3010, "van", (10, 30), [1], length_m=0))
    for second in range(30, 2000, 197):
        archive.write(revised(3000 + second, "van", (second, second + 197), [1]))
    assert api.rows("events") == []


def test_a_step_that_dies_is_taken_again(archive, api, monkeypatch):
    archive.rulebook.adopt(TRUCKS)
    archive.write(tolled(1))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(outbox, "add", lambda *_: 1 / 0)
        archive.answers.catch_up(Selection())
    assert [it["change"] for it in flush(archive, Consumer()).records] == ["new"]
    assert [row["distance_km"] for row in api.rows("mileage")] == [0.6]


def test_a_vehicle_that_cannot_be_derived_stops_no_other(archive, caplog):
    archive.write(Routes.concat([tolled(1, name) for name in "abc"]))
    with archive.database.writing() as connection:
        connection.execute(schema.spans.update().filter_by(vehicle=b"a").values(names=b"damaged"))

    def derived():
        with archive.database.reading() as connection:
            return set(connection.scalars(select(schema.mileage.c.vehicle))) == {b"b", b"c"}

    with in_background(archive.answers.keep_up):
        wait_until(derived, "the others' mileage")
    assert "cannot be derived" in caplog.text


def test_a_read_that_cannot_catch_up_gives_no_old_answer(archive, api, monkeypatch):
    archive.write(tolled(1))
    monkeypatch.setattr(answers, "_READ_PATIENCE_S", -1)
    assert [api.get(f"/api/{table}").status_code for table in ("mileage", "events", "trips")] == [
        503,
        503,
        200,
    ]
    assert api.rows("mileage", to="2020-01-01") == []


def test_replicas_that_write_derive_and_send_at_once_keep_each_vehicle_in_order(archive, api, location):
    consumer, done = Consumer(), threading.Event()

    def work(replica):
        while not done.is_set():
            flush(replica, consumer)

    with closing(Archive(location, announces=True)) as twin, ThreadPoolExecutor(2) as threads:
        working = [threads.submit(work, replica) for replica in (archive, twin)]
        try:
            for k in range(12):
                (archive, twin)[k % 2].write(Routes.concat([tolled(k, name, 60 * k) for name in "ab"]))
                (twin, archive)[k % 2].rulebook.adopt(TRUCKS if k % 4 else Rules())
        finally:
            done.set()
        assert [it.result() for it in working] == [None, None]
    assert flush(archive, consumer).agrees_with(api)
    assert [row["distance_m"] for row in api.rows("events")] == [7200] * 2
    records = pl.DataFrame([{name: it[name] for name in ("vehicle", "serial")} for it in consumer.records])
    assert records.select((pl.col("serial").diff().over("vehicle") > 0).all()).item()


def test_changes_wait_for_kafka_and_come_again_after_a_crash(archive, api):
    archive.rulebook.adopt(TRUCKS)
    consumer = Consumer()

    def publish_and_die(records):
        consumer(records)
        raise Unavailable("cut off")

    for revision in (1, 2):
        archive.write(tolled(revision, length_m=100 * revision))
        archive.answers.catch_up(Selection())
        with pytest.raises(Unavailable):
            outbox.send(archive.database, publish_and_die)
    assert flush(archive, consumer).agrees_with(api)
    assert [it["serial"] for it in consumer.records] == [1, 1, 2, 1, 2]


def stored_rows(archive):
    with archive.database.reading() as connection:
        tables = (table for table in schema.metadata.tables.values() if "vehicle" in table.c)
        return {table.name for table in tables if connection.execute(select(table)).first()}


@pytest.mark.parametrize("by", ["request", "stream", "expiry"])
def test_erasure_retracts_and_expiry_does_not_and_neither_leaves_a_row(archive, api, routes, by, monkeypatch):
    monkeypatch.setattr(clock, "now_ms", lambda: T0)
    api.put("/api/classes/van", json={"class": "truck"})
    spans = [span for span in pack(routes) if span.vehicle == b"van"]
    for number, batch in enumerate((spans[:-2], spans[-2:-1])):
        write_spans(archive, batch, 10_000 * number)
        archive.answers.catch_up(Selection())
    consumer = flush(archive, Consumer())
    told = dict(consumer.events)
    write_spans(archive, spans[-1:], 20_000)
    archive.write(heard("van", 0))
    assert {"merged_days", "outdated", "classes", "trip_lines", "stored_events"} <= stored_rows(archive)
    if by == "expiry":
        archive.expire(T0 + 401 * DAY_MS)
    elif by == "stream":
        archive.write(erase_row("van", T0 + 1))
    else:
        assert api.delete("/api/vehicles/van").json()["deleted"]["events"] == len(told)
    assert flush(archive, consumer).events == (told if by == "expiry" else {})
    assert told and not stored_rows(archive)


def test_events_are_filtered_and_paged(archive, api, routes):
    archive.rulebook.adopt(HAULIER)
    write_spans(archive, pack(routes), 0)
    every = api.rows("events")
    one = every[len(every) // 2]
    cases = [
        ({"kind": "stop, toll_point"}, lambda it: it["kind"] in ("stop", "toll_point")),
        ({"min_confidence": 0.99}, lambda it: it["confidence"] >= 0.99),
        ({"id": one["id"]}, lambda it: it == one),
        ({"vehicle": "van", "trip": one["trip"]}, lambda it: it["trip"] == one["trip"]),
        ({"from": "2026-03-03", "to": one["start"]}, lambda it: "2026-03-03" <= it["start"] < one["start"]),
    ]
    for query, is_wanted in cases:
        assert every != api.rows("events", **query) == list(filter(is_wanted, every)) != []
        as_csv = pl.read_csv(api.ok("events", format="csv", **query).content, infer_schema=False)
        assert as_csv["id"].to_list() == [it["id"] for it in filter(is_wanted, every)]
    rows, url = [], "/api/events?limit=7"
    while url:
        page = api.get(url).json()
        rows, url = rows + page["items"], page["next"]
    assert rows == every
    [feature] = api.ok("events", id=one["id"], format="geojson").json()["features"]
    assert feature["geometry"]["coordinates"] == [one["lon"], one["lat"]]
    assert "speeding" in api.get("/api/events?kind=speed").json()["detail"]

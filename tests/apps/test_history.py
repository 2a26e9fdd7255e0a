"""Late data, history and the procedures of docs/operations.md, on real processes and servers."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from functools import partial
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from aiokafka.admin import AIOKafkaAdminClient

from tests.support.ascii_map import MOTORWAY, START_MS, STREET, AsciiMap, ended
from tests.support.fleet import PHOTOS, read_csv, run, write_csv
from tests.support.postgres import postgres_programs
from tests.support.processes import ROOT, free_port, output_of, wait_until
from tests.support.services import WHICHROAD
from tests.support.site import TOKEN, Operator, Site, epoch_s
from tests.support.weeks import (
    as_body,
    assert_same_tables,
    driving,
    in_any_order,
    matched,
    tables_in,
    tables_of,
)
from whichroad.errors import InputError
from whichroad.messages import topics
from whichroad.messages.observations import Kind, Observations, View
from whichroad.messages.times import DAY_MS, ROLLOVER_MS
from whichroad.runtime.clock import now_ms
from whichroad.runtime.kafka.loop import run_once


def post(client, rows):
    """As a sender must: again, until it is acknowledged."""

    def is_stored():
        with suppress(httpx.TransportError):
            return client.post("/v1/observations", content=as_body(rows)).is_success

    wait_until(is_stored, "an acknowledgement")


def assert_settles_as(client, expected):
    """Repairs can be absent for a moment while late rows are on their way, so only the result tells."""
    with suppress(TimeoutError):
        wait_until(
            lambda: not client.get("/api/repairs").json()["vehicles"] and tables_of(client) == expected
        )
    assert_same_tables(tables_of(client), expected)


def command(site, *arguments, token=TOKEN):
    option = {"send": "--gateway", "rematch": "--server"}[arguments[0]]
    return run(*arguments, option, site.api.base_url, env={"WHICHROAD_TOKEN": token})


@pytest.fixture(scope="module")
def weeks(world, tmp_path_factory):
    tracks = [driving(vehicle, 16, seed) for seed, vehicle in enumerate(("bus", "van"))]
    return tracks, matched(world / "map.osm", tracks, tmp_path_factory.mktemp("weeks"))


def test_weeks_in_any_order_with_kill_9_end_as_match_in_serve(world, weeks, tmp_path):
    requests = in_any_order(weeks[0], np.random.default_rng(1))
    with Site(tmp_path, world / "map.osm") as site:
        for part in np.array_split(np.arange(len(requests)), 2):
            for number in part:
                post(site.api, requests[number])
            site.wait_for(lambda: site.metric("whichroad_replayed_observations_total"), "a repair")
            site.kill()
            site.start().wait_ready()
        assert_settles_as(site.api, weeks[1])

        (tmp_path / "all.mcap").write_bytes(site.api.get("/api/recording").content)
    run("replay", tmp_path / "all.mcap", "--map", world / "map.osm", "--out", tmp_path / "replayed")
    assert_same_tables(tables_in(tmp_path / "replayed"), weeks[1])


@pytest.fixture
def on_kafka(services, world, postgres_url, tmp_path):
    services.environment |= {"WHICHROAD_TOKEN": TOKEN, "WHICHROAD_DATABASE": postgres_url}
    services.environment |= {"WHICHROAD_DATA": str(tmp_path / "data"), "WHICHROAD_KAFKA_SESSION_S": "3"}
    ports = {"gateway": free_port(), "archive": free_port()}
    running = {name: services.start(name, "--port", port) for name, port in ports.items()}
    running |= {name: services.start(name) for name in ("classifier", "extractor", "encoder")}
    running["reconciler"] = services.start("reconciler", "--map", world / "map.osm")
    for service in running.values():
        service.wait_ready()
    with Operator(ports["gateway"]) as gateway, Operator(ports["archive"]) as archive:
        yield SimpleNamespace(running=running, gateway=gateway, archive=archive)


@pytest.mark.slow
def test_weeks_in_any_order_on_kafka_with_kill_9_and_a_restore(
    on_kafka, services, weeks, postgres_url, tmp_path
):
    requests, running = in_any_order(weeks[0], np.random.default_rng(2)), on_kafka.running
    half = len(requests) // 2
    for rows in requests[:half]:
        post(on_kafka.gateway, rows)
    wait_until(lambda: running["archive"].metric("whichroad_replayed_observations_total"), "a repair")
    for name in ("reconciler", "archive"):
        running[name].kill()
    database, _, schema = postgres_url.partition("?options=-csearch_path%3D")
    output_of(
        postgres_programs() / "pg_dump",
        "--format=custom",
        "--schema",
        schema,
        "-f",
        tmp_path / "dump",
        database,
    )
    for name in ("reconciler", "archive"):
        running[name].start()
    for rows in requests[half:]:
        post(on_kafka.gateway, rows)
    services.run("export", "--out", tmp_path / "exported")
    assert_same_tables(tables_in(tmp_path / "exported"), weeks[1])
    assert_settles_as(on_kafka.archive, weeks[1])

    running["archive"].stop()
    output_of(postgres_programs() / "pg_restore", "--clean", "--dbname", database, tmp_path / "dump")
    run_once(delete_topic(services.cluster, topics.ARCHIVE.checkpoints))
    running["archive"].start().wait_ready()
    assert_settles_as(on_kafka.archive, weeks[1])


async def delete_topic(cluster, topic):
    admin = AIOKafkaAdminClient(**cluster.client_settings())
    await admin.start()
    await admin.delete_topics([cluster.name_of(topic)])
    while cluster.name_of(topic) in await admin.list_topics():
        pass
    await admin.close()


def test_on_kafka_an_erasure_takes_all_that_is_older_and_nothing_newer(on_kafka, services, world, tmp_path):
    gateway, archive, extractor = on_kafka.gateway, on_kafka.archive, on_kafka.running["extractor"]
    track = driving("van", 1, 7)
    post(gateway, track)
    extractor.stop()
    for second in range(20):
        place = {"vehicle": "van", "time": track.time_ms[-1] + 1000 * (second + 1), "lat": 45, "lon": -30}
        gateway.post("/v1/frames", params=place, content=PHOTOS[0].read_bytes()).raise_for_status()
    archive.delete("/api/vehicles/van").raise_for_status()
    post(gateway, track)  # the very same request
    expected = matched(world / "map.osm", [track], tmp_path / "matched")
    assert_settles_as(archive, expected)

    extractor.start()
    services.run("export", "--out", tmp_path / "exported")  # which waits for the frames to pass
    assert_same_tables(tables_in(tmp_path / "exported"), expected)
    assert_same_tables(tables_of(archive), expected)


@pytest.fixture
def town(tmp_path):
    return AsciiMap(tmp_path, "A" + "-" * 40 + "B" + "-" * 40 + "C", {"AB": MOTORWAY, "BC": STREET})


def commuting(town, days):
    """There on even days and back on odd ones, rounded as a vehicle's batch is."""
    rows = Observations.concat(
        [
            town.drive(
                "CBA" if day % 2 else "ABC",
                start_ms=START_MS + day * DAY_MS,
                noise_m=4,
                seed=abs(day + 9),
                end=False,
            )
            for day in days
        ]
    )
    return rows.with_columns(lat=rows.lat.round(6), lon=rows.lon.round(6))


def as_csv(rows, path):
    cells = zip(rows.vehicle, rows.time_ms // 1000, rows.lat, rows.lon, strict=True)
    return write_csv(path, [dict(zip(("vehicle", "time", "lat", "lon"), row, strict=True)) for row in cells])


def test_a_folder_of_release_1_upgrades_in_mid_trip_and_takes_history(town, tmp_path):
    """Release 0.1.0 was sent days 0 and 2 and the first 40 fixes of day 3, and was then killed."""
    shutil.copytree(ROOT / "tests/frozen/v1-mid-trip", tmp_path / "data")
    expected = matched(town.path, [ended(commuting(town, range(-14, 4)))], tmp_path / "matched")
    rest = Observations.concat([commuting(town, [*range(-14, 0), 1]), ended(commuting(town, [3])[40:])])
    with Site(tmp_path, town.path, "--trip-days", 36_500) as site:
        for rows in in_any_order([rest], np.random.default_rng(3)):
            post(site.api, rows)
        assert_settles_as(site.api, expected)


def test_history_is_loaded_backed_up_restored_and_matched_on_a_new_map(town, tmp_path):
    june, july, today = (commuting(town, days) for days in (range(3), range(30, 33), [60]))
    whole = as_csv(Observations.concat([june, july, today]), tmp_path / "whole.csv")
    run("match", town.path, whole, "--out", tmp_path / "before")
    with Site(tmp_path, town.path) as site:
        post(site.api, today[:30])
        for name, rows in (("july", july), ("june", june)):
            said = command(
                site, "send", as_csv(rows, tmp_path / f"{name}.csv"), token=site.api.token_of("van")
            )
            assert said.stdout == f"The gateway kept {len(rows)} observations\n"
        assert (
            f"kept 0 observations\nIt already had {len(june)}"
            in command(site, "send", tmp_path / "june.csv").stdout
        )
        post(site.api, ended(today[30:]))
        assert_settles_as(site.api, tables_in(tmp_path / "before"))
        with closing(sqlite3.connect(site.data / "archive.sqlite")) as archive:
            archive.execute("VACUUM INTO ?", [str(tmp_path / "backup.sqlite")])

    shutil.rmtree(site.data)
    site.data.mkdir()
    shutil.copy(tmp_path / "backup.sqlite", site.data / "archive.sqlite")
    newer = tmp_path / "newer.osm"
    newer.write_text(town.path.read_text().replace('v="motorway"', 'v="trunk"'))
    run("match", newer, whole, "--out", tmp_path / "after")
    with Site(tmp_path, newer) as site:
        assert_same_tables(tables_of(site.api), tables_in(tmp_path / "before"))
        trips = site.api.rows("trips", **{"from": "2023-11-15", "to": "2023-11-15"})
        assert [(it["start"][:19], it["end"][:19]) for it in trips] == [
            ("2023-11-15T22:13:20", "2023-11-15T22:18:15")
        ]
        day = site.api.rows("mileage")[2]["day"]
        said = command(site, "rematch", "--vehicle", "van", "--from", day, "--until", day)
        (tmp_path / "changes.csv").write_text(said.stdout)
        [change] = read_csv(tmp_path / "changes.csv")
        assert float(change["motorway_km_before"]) == pytest.approx(town.length_m("AB") / 1000, rel=0.02)
        assert (float(change["motorway_km_after"]), "1 of 1 vehicles changed" in said.stderr) == (0, True)
        assert {row["day"] for row in site.api.rows("mileage") if row["road_class"] == "trunk"} == {day}
        command(site, "rematch")
        assert_same_tables(tables_of(site.api), tables_in(tmp_path / "after"))
        assert "No route changed" in command(site, "rematch").stderr
        with pytest.raises(InputError, match="no trip is stored"):
            command(site, "rematch", "--vehicle", "typo")
        both = [*WHICHROAD, "rematch", "--server", str(site.api.base_url), "--vehicle=van", "--vehicle=typo"]
        said = subprocess.run(
            both, env=os.environ | {"WHICHROAD_TOKEN": TOKEN}, capture_output=True, text=True
        )
        assert said.returncode
        assert re.search(r"No route changed.*typo: .*no trip is stored", said.stderr, re.DOTALL)
        with pytest.raises(InputError, match=r"401.*it kept 0 observations"):
            command(site, "send", whole, token="wrong")


def test_send_says_what_no_route_can_use_and_its_files_make_one_trip(town, tmp_path):
    rows = commuting(town, [0])
    first, flawed = rows[np.array([0, 1, 1, *range(2, 30)])], np.arange(31) == 9
    first = first.with_columns(lat=np.where(flawed, 95, first.lat))
    files = [as_csv(first, tmp_path / "first.csv"), as_csv(rows[30:], tmp_path / "second.csv")]
    run("match", town.path, *files, "--out", tmp_path / "matched")
    expected = tables_in(tmp_path / "matched")
    expected["fixes"] = [row for row in expected["fixes"] if "invalid_position" not in row]
    with Site(tmp_path, town.path) as site:
        assert command(site, "send", files[0]).stdout.splitlines() == [
            "The gateway kept 31 observations",
            "No route can use 1 of the fixes: duplicate",
            "No route can use 1 of the fixes: invalid_position",
        ]
        command(site, "send", files[1])
        assert_settles_as(site.api, expected)


def test_a_file_of_1024_weeks_ago_keeps_its_dates_and_a_phone_that_is_that_slow_is_mended(site, tmp_path):
    now_s = now_ms() // 1000
    then_s = now_s - ROLLOVER_MS // 1000
    (track := tmp_path / "old.csv").write_text(f"time,lat,lon\n{then_s},45,7\n")
    command(site, "send", track, "--vehicle", "sent")
    site.api.post("/api/history", params={"name": "posted.csv"}, content=track.read_bytes())
    site.api.get("/osmand", params={"id": "phone", "timestamp": then_s, "lat": 45, "lon": 7})
    for vehicle, time_s in {"sent": then_s, "posted": then_s, "phone": now_s}.items():
        [fix] = wait_until(partial(site.api.rows, "fixes", vehicle=vehicle), "its fix")
        assert epoch_s(fix) == time_s
        site.api.delete(f"/api/vehicles/{vehicle}").raise_for_status()


def test_send_stores_no_file_in_a_guessed_zone(site, tmp_path):
    (track := tmp_path / "local.csv").write_text("time,lat,lon\n2024-07-01 12:00:00,45,7\n")
    with pytest.raises(InputError, match="name no zone; pass --timezone"):
        command(site, "send", track)
    command(site, "send", track, "--timezone", "Europe/Rome")
    [fix] = wait_until(partial(site.api.rows, "fixes", vehicle="local"), "its fix")
    assert fix["time"] == "2024-07-01T10:00:00.000Z"
    site.api.delete("/api/vehicles/local").raise_for_status()


def test_footage_sent_through_a_gateway_gives_the_routes_of_match(site, fleet):
    command(site, "send", fleet.track)
    assert_settles_as(site.api, tables_in(fleet.matched))


@pytest.mark.parametrize(
    "columns",
    [
        {"kind": Kind.ERASE},
        {"kind": Kind.REPAIR},
        {"view": View.SCENE, "payload": [b"x"] * 2},
        {"vehicle": ["a", "b"]},
    ],
)
def test_a_sender_may_fill_only_its_own_columns(site, columns):
    body = as_body(Observations.of(2, **{"vehicle": "van"} | columns))
    assert site.api.post("/v1/observations", content=body).status_code == 400


def assert_a_file_loads_as_it_matches(archive, world, tmp_path):
    run("match", world / "map.osm", track := world / "track.csv", "--out", tmp_path / "matched")
    answer = archive.post("/api/history", params={"name": track.name}, content=track.read_bytes())
    last = json.loads(answer.raise_for_status().text.splitlines()[-1])
    assert (last["phase"], last["kept"]) == ("done", len(read_csv(track)))
    assert_settles_as(archive, tables_in(tmp_path / "matched"))


def test_a_file_posted_to_serve_gives_the_routes_of_match(world, tmp_path):
    with Site(tmp_path, world / "map.osm") as site:
        assert_a_file_loads_as_it_matches(site.api, world, tmp_path)


def test_a_file_posted_to_the_archive_on_kafka_gives_the_routes_of_match(on_kafka, world, tmp_path):
    assert_a_file_loads_as_it_matches(on_kafka.archive, world, tmp_path)

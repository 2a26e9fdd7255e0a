"""What `serve` has acknowledged, it keeps."""

import resource
from contextlib import suppress
from threading import Timer

import httpx
import pytest

from tests.support.fleet import read_csv, run
from tests.support.site import Site, batches_of

TABLES = ("stretches", "fixes", "mileage")


@pytest.fixture(scope="module")
def batches(world):
    return sorted(batches_of(world / "track.csv", 2), key=lambda batch: batch.sequence)


@pytest.fixture(scope="module")
def fix_count(world):
    return len(read_csv(world / "track.csv"))


@pytest.fixture(scope="module")
def undisturbed(site, batches, fix_count):
    for batch in batches:
        site.api.upload(batch).raise_for_status()
    site.wait_for_fixes(fix_count)
    return {table: site.api.csv(table) for table in TABLES}


def test_kill_9_under_load_loses_nothing_and_trips_go_on(world, tmp_path, batches, fix_count, undisturbed):
    waiting = list(batches)
    with Site(tmp_path, world / "map.osm") as site:
        for share in (0.7, 0.3):
            kill = Timer(0.003, site.popen.kill)
            with suppress(httpx.TransportError):
                while waiting:
                    if len(waiting) == int(share * len(batches)):
                        kill.start()
                    site.api.upload(waiting[0]).raise_for_status()
                    del waiting[0]
            assert waiting and site.popen.wait() == -9
            site.start().wait_ready()
        for batch in waiting:
            site.api.upload(batch).raise_for_status()
        site.wait_for_fixes(fix_count)
        assert {table: site.api.csv(table) for table in TABLES} == undisturbed


def test_a_full_disk_is_an_error_to_the_sender_and_passes(world, tmp_path, batches, fix_count, undisturbed):
    with Site(tmp_path, world / "map.osm") as site:
        waiting, unlimited = list(batches), resource.RLIM_INFINITY
        resource.prlimit(site.popen.pid, resource.RLIMIT_FSIZE, (150_000, unlimited))
        while (answer := site.api.upload(waiting[0])).is_success:
            del waiting[0]
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
        assert "disk" in answer.json()["detail"]
        resource.prlimit(site.popen.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        for batch in waiting:
            site.api.upload(batch).raise_for_status()
        site.wait_for_fixes(fix_count)
        assert {table: site.api.csv(table) for table in TABLES} == undisturbed


def test_the_kept_descriptors_replay_to_the_same_routes(site, world, tmp_path, undisturbed):
    (tmp_path / "fleet.mcap").write_bytes(site.api.get("/api/recording").content)
    run("replay", tmp_path / "fleet.mcap", "--map", world / "map.osm", "--out", tmp_path / "out")
    assert (tmp_path / "out/stretches.csv").read_text().splitlines() == undisturbed["stretches"]

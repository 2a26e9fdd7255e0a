"""What cannot be used, or is lost, is never silent."""

import re
import resource
import subprocess
from functools import partial

import numpy as np
import psycopg
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from libdescriptor import framing
from tests.support.fleet import run
from tests.support.models import variant
from tests.support.processes import wait_until
from tests.support.site import TOKEN, Site, bearer, start_http
from whichroad.messages import wire
from whichroad.messages.observations import Observations
from whichroad.messages.routes import Answers, Routes
from whichroad.messages.topics import ROUTES
from whichroad.runtime.clock import now_ms
from whichroad.runtime.kafka import clients
from whichroad.runtime.kafka.loop import run_once
from whichroad.runtime.kafka.publisher import Publisher

T0 = 1_700_000_000_000


def misbehave(gateway):
    headers = bearer(gateway.api.token_of("sloppy"))
    for fields in [{"lat": "north", "lon": 3}] * 2 + [
        {"lat": 4, "lon": 3, "id": "another"},
        {"id": "sloppy"},
    ]:
        gateway.api.get("/osmand", params=fields, headers=headers)
    off_the_earth = framing.pack(framing.Batch("", 1, [T0, T0 + 1000], [0.0, 0.0], [0.0, 0.0]))
    for body in (off_the_earth, b"junk", bytes(2**20 + 1)):
        gateway.api.post("/v1/batches", content=body, headers=headers)
    gateway.api.post("/v1/frames", params={"time": 1, "lat": 200}, headers=headers)
    gateway.api.delete("/api/tokens", params={"name": "sloppy"}).raise_for_status()
    gateway.api.get("/osmand", headers=headers)


def assert_counted_until_erased(archive):
    wanted = {
        ("observation", "bad_position"): 2,
        ("observation", "invalid_position"): 2,
        ("observation", "no_fix"): 1,
        ("request", "bad_token"): 1,
        ("request", "malformed"): 2,
        ("request", "not_allowed"): 1,
        ("request", "too_large"): 1,
    }

    def counts(**query):
        rows = archive.api.rows("refusals", vehicle="sloppy", **query)
        return {(row["what"], row["reason"]): row["count"] for row in rows}

    archive.wait_for(lambda: sum(counts().values()) >= sum(wanted.values()), "the counts")
    assert (counts(), counts(to="2020-01-01")) == (wanted, {})
    archive.api.delete("/api/vehicles/sloppy").raise_for_status()
    assert not counts()


def test_serve_counts_each_vehicles_refusals(site):
    misbehave(site)
    assert_counted_until_erased(site)


def test_the_archive_counts_the_refusals_of_a_gateway_that_is_gone(services, postgres_url, fleet):
    for name, *arguments in (
        ("extractor",),
        ("encoder",),
        ("classifier",),
        ("reconciler", "--map", fleet.map),
    ):
        services.start(name, *arguments)
    gateway = start_http(services, "gateway")
    misbehave(gateway)
    assert gateway.stop() == 0
    assert_counted_until_erased(start_http(services, "archive", "--database", postgres_url))


def test_the_dead_letters_of_serve_are_listed_and_sent_again(world, tmp_path, monkeypatch):
    model, path = variant(tmp_path, new_codebook=True)
    monkeypatch.setenv("WHICHROAD_TOKEN", TOKEN)
    codes = {"codebook": model.codebook.id, "codes": [bytes(48)] * 2500}
    with Site(tmp_path, world / "map.osm") as site:
        site.api.upload(framing.Batch("van", 1, T0 + np.arange(2500), **codes)).raise_for_status()
        site.wait_for(
            lambda: sum(it["records"] for it in site.api.rows("dead-letters")) == 2500, "the letters"
        )
        listed = run("dead-letters", "--server", site.api.base_url).stdout
        assert re.search(r"classifier +\| unknown_codebook .*no model here.*\n+2,500 dead", listed)
    with Site(tmp_path, world / "map.osm", "--model", path) as site:
        resend = "dead-letters", "--server", site.api.base_url, "--resend", "--reason"
        assert "Sent 0 again" in run(*resend, "malformed").stdout
        assert "Sent 2,500 again" in run(*resend, "unknown_codebook").stdout
        site.wait_for(lambda: site.metric("whichroad_scenes_total") == 2500, "the scenes")
        assert not site.api.rows("dead-letters", reason="unknown_codebook")


def test_records_that_expire_while_a_running_archive_cannot_write(services, postgres_url):
    archive = start_http(services, "archive", "--database", postgres_url)
    partition = TopicPartition(services.cluster.name_of(ROUTES), 0)

    async def expire(offset):
        async with clients.admin(services.cluster) as admin:
            await admin.delete_records({partition: RecordsToDelete(offset)})

    with Publisher(services.cluster, tick_s=None) as publisher, psycopg.connect(postgres_url) as blocker:

        def publish(vehicle, padding=0):
            seen = Observations.of(1, vehicle=vehicle, received_ms=now_ms(), payload=[bytes(padding)])
            [record] = wire.ROUTES.encode(Routes(seen, Answers.of(1)))[1]
            publisher.submit_to(ROUTES, 0, [(b"", record)]).result()

        blocker.execute("LOCK TABLE vehicles")
        publish("held")
        wait_until(
            lambda: blocker.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone(), "its write"
        )
        for k in range(10):
            publish(f"van-{k}", 800_000)  # more than the consumer fetches ahead
        run_once(expire(10))
    archive.wait_for(lambda: archive.api.rows("vehicles", vehicle="van-9"), "the rest")
    lost = 11 - len(archive.api.rows("vehicles"))
    assert archive.metric("whichroad_expired_offsets_total") == lost > 0
    assert f"Offsets {10 - lost} to 9 of {partition.topic}, partition 0, expired" in archive.output()


def test_serve_on_a_full_disk_does_not_advise_giving_data_up(world, tmp_path):
    site = Site(tmp_path, world / "map.osm")
    full = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000))
    done = subprocess.run(site.command, env=site.environment, capture_output=True, text=True, preexec_fn=full)
    assert "log.sqlite" in done.stderr and "so keep it" in done.stderr
    assert not re.search(r"away|afresh|delete|remove", done.stderr)

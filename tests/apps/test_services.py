"""The four services as users run them."""

from pathlib import Path

import msgspec
import numpy as np
import pytest
import redis

from tests.support.fleet import read_csv
from tests.support.models import variant
from tests.support.processes import wait_until
from whichroad.messages import topics
from whichroad.messages.observations import Kind, Observations, View
from whichroad.models.files import open_model
from whichroad.runtime import clock
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.kafka.reader import read
from whichroad.simulation.drives import simulate


def on_topic(cluster, topic):
    return topic.codec.decode(record.value for records in read(cluster, [topic]) for record in records)[0]


def described(model, vehicle="van", count=1):
    payload = [bytes([0x6D]) * 48] * count
    rows = Observations.of(
        count, vehicle=vehicle, time_ms=np.arange(count), view=View.DESCRIPTOR, payload=payload
    )
    return rows.with_columns(codebook=np.full(count, model.codebook.id, object))


def model_that_answers(cluster, rows):
    before = len(on_topic(cluster, topics.SCENES))
    with Publisher(cluster, tick_s=None) as publisher:
        publisher.publish(rows, topics.DESCRIPTORS)
    return wait_until(lambda: on_topic(cluster, topics.SCENES).model[before:].tolist(), "a scene")[0]


def test_kafka_recordings_and_replays_all_give_the_routes_of_match(stages, services, fleet, tmp_path):
    services.run("send", fleet.track)
    fleet.assert_same_results(stages.export())
    samples = len(read_csv(fleet.track))
    assert stages["reconciler"].metric("whichroad_answers_total") == samples
    assert stages["extractor"].metric("whichroad_records_in_total") == samples + 30
    maps = {name: Path(f"/proc/{it.popen.pid}/maps").read_text() for name, it in stages.items()}
    assert [name for name in maps if "cv2" in maps[name]] == ["extractor"]
    assert not any("sklearn" in loaded for loaded in maps.values())

    recording = tmp_path / "day.mcap"
    services.run("record", recording, "--topic", "frames", "--topic", "scenes")
    for topic in ("frames", "scenes"):
        services.run("replay", recording, "--topic", topic, "--speed", 20, "--out", tmp_path / topic)
        fleet.assert_same_results(tmp_path / topic)
    assert "No route changed" in services.run("diff", fleet.matched, tmp_path / "scenes").stderr

    live_routes = len(on_topic(services.cluster, topics.ROUTES))
    services.run("replay", recording)
    apart = services.cluster.prefix + "replay."
    services.start("reconciler", "--topic-prefix", apart)
    fleet.assert_same_results(stages.export("--topic-prefix", apart))
    assert len(on_topic(services.cluster, topics.ROUTES)) == live_routes
    assert [service.stop() for service in stages.values()] == [0] * 4


def test_a_quiet_vehicle_has_its_tail_published_and_goes_on_over_a_newer_map(services, fleet, tmp_path):
    track = simulate(1)[0].without_views(slice(None))
    track = track[np.isfinite(track.lat) | (track.kind == Kind.END)]
    half, newer = len(track) // 2, tmp_path / "newer.osm"
    newer.write_text(fleet.map.read_text().replace("Valley Road", "New Road"))
    first = services.start("reconciler", "--map", fleet.map, "--quiet", 1)
    with Publisher(services.cluster, tick_s=None) as publisher:
        publisher.publish(clock.received_now(track[:half]), topics.SCENES)

        def tail_is_out():
            publisher.publish(clock.tick(), topics.SCENES)
            return not on_topic(services.cluster, topics.ROUTES).spans.final.all()

        wait_until(tail_is_out, "the tail")
        assert first.stop() == 0
        services.start("reconciler", "--map", newer)
        publisher.publish(clock.received_now(track[half:]), topics.SCENES)
    services.run("export", "--out", tmp_path / "out")

    assert len(set(on_topic(services.cluster, topics.ROUTES).spans.map)) == 2
    assert [row["status"] for row in read_csv(tmp_path / "out/fixes.csv")] == ["matched"] * (len(track) - 1)
    assert len({row["trip"] for row in read_csv(tmp_path / "out/stretches.csv")}) == 1


def test_bad_records_are_dead_letters_that_can_be_sent_again(services, tmp_path):
    model, path = variant(tmp_path, new_codebook=True)
    services.start("classifier")
    unknown = described(model).with_columns(lat=np.array([45.0]), lon=np.array([-30.0]))
    with Publisher(services.cluster, tick_s=None) as publisher:
        junk = [(b"van", b"\xc1junk"), (b"van", msgspec.msgpack.encode([99, "van"]))]
        publisher.submit_records(topics.DESCRIPTORS, junk).result()
        publisher.publish(unknown, topics.DESCRIPTORS)
    passed = wait_until(lambda: on_topic(services.cluster, topics.SCENES), "the fix")
    assert (passed.lat.tolist(), passed.view.tolist()) == ([45.0], [View.NONE])
    listed = services.run("dead-letters").stdout
    assert all(word in listed for word in ("malformed", "unknown_version", "unknown_codebook", "3 dead"))

    services.run("model", "publish", path)  # Redis is the worker's only source of it
    assert "Sent 1 again" in services.run("dead-letters", "--resend", "--reason", "unknown_codebook").stdout
    wait_until(lambda: model.id in on_topic(services.cluster, topics.SCENES).model, "the view")
    assert "2 dead" in services.run("dead-letters").stdout


def test_a_service_stops_consuming_while_nearly_every_vehicle_fails(services, tmp_path):
    model, path = variant(tmp_path, new_codebook=True)
    with Publisher(services.cluster, tick_s=None) as publisher:
        fleet = described(model, [f"van-{k % 90}" for k in range(900)], 900)
        publisher.publish(fleet, topics.DESCRIPTORS)
    classifier = services.start("classifier")
    classifier.wait_for(
        lambda: classifier.metric("whichroad_held_partitions", cause="breaker"), "the breaker"
    )
    assert "0 dead" in services.run("dead-letters").stdout

    services.run("model", "publish", path)
    wait_until(lambda: len(on_topic(services.cluster, topics.SCENES)) == 900, "the scenes")
    assert on_topic(services.cluster, topics.SCENES).model.tolist() == [model.id] * 900


def test_one_vehicle_that_always_fails_stops_no_other(services, tmp_path):
    unknown = described(variant(tmp_path, new_codebook=True)[0], "bad", 7500)
    rows = Observations.concat([unknown, Observations.of(300, vehicle="good", time_ms=np.arange(300))])
    with Publisher(services.cluster, tick_s=None) as publisher:
        records = [(b"", record) for record in topics.DESCRIPTORS.codec.encode(rows)[1]]
        publisher.submit_to(topics.DESCRIPTORS, 0, records).result()
    services.start("classifier")
    wait_until(lambda: sum(on_topic(services.cluster, topics.SCENES).vehicle == "good") == 300, "its fixes")
    assert "7,500 dead" in services.run("dead-letters").stdout


def test_models_roll_forward_and_back_and_outlive_a_flush_and_a_crash(services, redis_url, tmp_path):
    default, mobilenet = open_model("default"), open_model("default-mobilenet")
    newer, path = variant(tmp_path, new_codebook=False)
    cluster, cache = services.cluster, redis.Redis.from_url(redis_url)
    classifier = services.start("classifier", "-m", "default", WHICHROAD_KAFKA_SESSION_S="3").wait_ready()

    def is_in_force(model):
        return classifier.metric("whichroad_model_info", codebook=model.codebook.id, model=model.id)

    def activate(name, model):
        assert not is_in_force(model)
        services.run("model", "activate", name)
        classifier.wait_for(lambda: is_in_force(model), "the model")

    def flush():
        cache.delete(*cache.keys(cluster.prefix + "*"))

    services.run("model", "publish", path)
    assert model_that_answers(cluster, described(default)) == default.id
    activate(newer.id, newer)
    assert model_that_answers(cluster, described(default)) == newer.id
    assert model_that_answers(cluster, described(mobilenet)) == mobilenet.id

    key = f"{cluster.prefix}model:{newer.id}"
    for lose in (flush, lambda: cache.delete(key)):  # the second as Redis does when it is short of memory
        lose()
        wait_until(lambda: cache.exists(key), "the cache to be filled again")
    classifier.kill()
    flush()
    services.run("model", "publish", path)  # the model is back, but only the checkpoint has its activation
    classifier.start()
    assert model_that_answers(cluster, described(default)) == newer.id
    activate("default", default)
    assert model_that_answers(cluster, described(default)) == default.id
    assert "descriptors, frames" in services.run("model", "list").stdout


def test_a_model_that_does_not_match_its_hash_is_refused(services, redis_url):
    model_id = services.run("model", "publish", "default").stdout.strip()
    key = f"{services.cluster.prefix}model:{model_id}"
    redis.Redis.from_url(redis_url).set(key, open_model("default-mobilenet").to_bytes())
    assert "does not match its hash" in services.run("model", "activate", model_id, check=False).stderr


@pytest.mark.parametrize("command", [("export", "--out", "out"), ("record", "day.mcap")])
def test_a_mistyped_prefix_is_one_line_and_leaves_nothing(services, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = services.run(*command, check=False)
    assert done.returncode == 1
    assert "check --topic-prefix" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / command[-1]).exists()

"""The compose file's own commands and settings, as processes and in the image, against the tests' servers."""

import json
import re
import shutil
from dataclasses import replace

import httpx
import pytest
import yaml

from tests.support.compose import compose_services, ours
from tests.support.containers import Container
from tests.support.fleet import PHOTOS, read_csv
from tests.support.processes import ROOT, Process, free_port, wait_until
from tests.support.services import WHICHROAD
from tests.support.site import TOKEN, Operator, batches_of
from tests.support.their_topic import TheirTopic
from whichroad.simulation.drives import Conditions
from whichroad.simulation.files import write_files


def start_prometheus(folder, targets):
    config = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    [found] = config["scrape_configs"][0].pop("dns_sd_configs")
    addresses = [f"127.0.0.1:{targets[name].metrics_port}" for name in found["names"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": addresses}]
    config["global"] = dict.fromkeys(config["global"], "1s")
    shutil.copy(ROOT / "deploy/prometheus/rules.yml", folder)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
    process = Process(["prometheus", *flags, f"--web.listen-address={address}"], folder / "prometheus.log")
    process.start().wait_for_output("Server is ready")
    return process, httpx.Client(base_url=f"http://{address}/api/v1/", trust_env=False)


@pytest.fixture(params=["processes", pytest.param("containers", marks=pytest.mark.slow)])
def start(request, services, tmp_path):
    """Starts a service of the compose file."""
    if request.param == "containers":
        podman = request.getfixturevalue("podman")
        return lambda name, service: podman.start(name, service, tmp_path)

    def as_process(name, service):
        in_image = {"WHICHROAD_MAP": str(tmp_path / "map.osm"), "WHICHROAD_DATA": str(tmp_path / "data")}
        *command, last = service["command"]
        return services.start(last, command=[*WHICHROAD, *command], **service["environment"] | in_image)

    return as_process


@pytest.mark.skipif(not shutil.which("prometheus"), reason="needs prometheus")
def test_the_installation_works_and_prometheus_answers_the_dashboard(
    start, cluster, redis_url, postgres_url, tmp_path, request
):
    write_files(tmp_path, 3, 1, Conditions())
    shell = {
        "WHICHROAD_COMPOSE_KAFKA": cluster.bootstrap,
        "WHICHROAD_COMPOSE_REDIS": redis_url,
        "WHICHROAD_COMPOSE_DATABASE": postgres_url,
        "WHICHROAD_TOPIC_PREFIX": cluster.prefix,
        "WHICHROAD_KAFKA_PARTITIONS": str(cluster.partitions),
        "WHICHROAD_TOKEN": TOKEN,
        "WHICHROAD_SOURCE_TOPIC": TheirTopic(cluster).create().name,
    }
    running, ports = {}, {}
    for name, service in ours(compose_services(**shell)).items():
        # They all share the host's network here, so each has ports of its own, on loopback.
        ports[name] = free_port()
        service["environment"] |= {"WHICHROAD_HOST": "127.0.0.1", "WHICHROAD_METRICS_HOST": "127.0.0.1"}
        service["environment"] |= {"WHICHROAD_PORT": str(ports[name])}
        running[name] = start(name, service)
    simulator = running.pop("vehicles")
    for service in running.values():
        service.wait_ready()
        if isinstance(service, Container):
            assert service.is_healthy() and service.run("whichroad", "token") == TOKEN + "\n"
            assert not service.run("find", "/cache", "-name", "*.bin"), "it had to compile"
    prometheus, queries = start_prometheus(tmp_path, running)
    request.addfinalizer(prometheus.kill)

    with Operator(ports["gateway"]) as gateway, Operator(ports["archive"]) as archive:
        simulator.wait_for(lambda: len(archive.rows("vehicles")) > 100, "the simulated vehicles")
        for batch in batches_of(tmp_path / "track.csv", 60):
            gateway.upload(replace(batch, vehicle=f"own {batch.vehicle}")).raise_for_status()
        query = {"vehicle": "camera", "time": 1_700_000_000, "lat": 45, "lon": 16}
        gateway.post("/v1/frames", params=query, content=PHOTOS[0].read_bytes()).raise_for_status()
        expected = sum(row["vehicle"] == "van-01" for row in read_csv(tmp_path / "track.csv"))
        wait_until(lambda: len(archive.rows("fixes", vehicle="own van-01")) == expected, "the trip")
        assert wait_until(lambda: archive.rows("vehicles", vehicle="camera"), "the frame")[0]["scene"]

        assert archive.delete("/api/vehicles/own van-01").json()["kafka_copies_expire"]
        assert not archive.rows("trips", vehicle="own van-01")

    def answer(query):
        return queries.get("query", params={"query": query}).raise_for_status().json()["data"]["result"]

    wait_until(lambda: len(answer("up == 1")) == len(running), "every scrape")
    dashboard = json.loads((ROOT / "deploy/grafana/provisioning/dashboards/whichroad.json").read_text())
    for panel in dashboard["panels"]:
        query, may_be_empty = (
            panel["targets"][0]["expr"],
            re.match("Rejected|Views of ignored", panel["title"]),
        )
        wait_until(lambda: answer(query) or may_be_empty, panel["title"], 30)  # noqa: B023
    [group] = queries.get("rules").json()["data"]["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    assert [service.stop() for service in running.values()] == [0] * len(running)

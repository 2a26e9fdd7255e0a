"""The deployment files, by their own tools and against the code."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from tests.support.installs import ROOT
from whichroad.cli.options import DEFAULT_TOPIC_PREFIX
from whichroad.messages.topics import SERVICES
from whichroad.runtime.metrics import CATALOGUE


def tool(name, *arguments):
    if not shutil.which(name):
        pytest.skip(f"needs {name}")
    done = subprocess.run([name, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_compose_is_valid_scalable_and_bound_to_loopback():
    services = yaml.safe_load(tool("docker-compose", "--profile", "demo", "config"))["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert len(ports) == 6 and all("127.0.0.1" in json.dumps(port) for port in ports)
    assert not {"ports", "container_name"} & services["reconciler"].keys()


def test_every_alert_fires_when_it_should():
    tool("promtool", "check", "config", "deploy/prometheus/prometheus.yml")
    tool("promtool", "test", "rules", "deploy/prometheus/rules_test.yml")
    rules, tests = (
        (ROOT / "deploy/prometheus" / name).read_text() for name in ("rules.yml", "rules_test.yml")
    )
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r"alertname: (\w+)", tests))


@pytest.mark.parametrize("file", ["prometheus/rules.yml", "grafana/provisioning/dashboards/whichroad.json"])
def test_every_query_names_a_metric_that_exists(file):
    named = set(re.findall(r"(?<!:)\bwhichroad_\w+", (ROOT / "deploy" / file).read_text()))
    assert named and named <= {it.name + "_bucket" * (it.kind == "histogram") for it in CATALOGUE}


def test_keda_watches_each_services_own_group_and_topic():
    scalers = yaml.safe_load_all((ROOT / "deploy/kubernetes/scaling.yaml").read_text())
    watched = {it["spec"]["scaleTargetRef"]["name"]: it["spec"]["triggers"][0]["metadata"] for it in scalers}
    assert {name: (it["consumerGroup"], it["topic"]) for name, it in watched.items()} == {
        it.name: (DEFAULT_TOPIC_PREFIX + it.name, DEFAULT_TOPIC_PREFIX + it.reads.name) for it in SERVICES
    }

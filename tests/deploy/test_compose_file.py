"""What docker-compose.yml gives each container."""

import msgspec
import typer.main

from tests.support.compose import compose_services, ours
from whichroad.cli.app import app
from whichroad.runtime.kafka.cluster import Cluster

WITHOUT_FLAGS = {"WHICHROAD_TOKEN", "WHICHROAD_SIGNING_KEY", "WHICHROAD_WEIGHTS", "WHICHROAD_PRECOMPILED"}
WITHOUT_FLAGS |= {field.encode_name for field in msgspec.structs.fields(Cluster)}
# The file's ports, probes and volumes rest on these.
FIXED = {f"WHICHROAD_{name}" for name in ("HOST", "PORT", "METRICS_HOST", "METRICS_PORT", "DATA")}
ADDRESSES = {f"WHICHROAD_{name}": f"WHICHROAD_COMPOSE_{name}" for name in ("KAFKA", "REDIS", "DATABASE")}


def settings_of(words):
    command = typer.main.get_command(app)
    for word in words:
        command = getattr(command, "commands", {}).get(word, command)
    return {option.envvar for option in command.params if option.envvar} | WITHOUT_FLAGS


def test_every_setting_reaches_the_services_that_take_it():
    taken = {name: settings_of(it["command"]) - FIXED for name, it in ours(compose_services()).items()}
    taken["source"] |= {
        it.replace("_KAFKA_", "_SOURCE_KAFKA_")
        for it in WITHOUT_FLAGS - {"WHICHROAD_KAFKA_PARTITIONS", "WHICHROAD_KAFKA_REPLICATION"}
    }
    assert "WHICHROAD_TRIP_DAYS" in taken["archive"]
    shell = {ADDRESSES.get(it, it): f"my {it}" for settings in taken.values() for it in settings}
    for name, service in ours(compose_services(**shell)).items():
        assert {it: service["environment"].get(it) for it in taken[name]} == {
            it: f"my {it}" for it in taken[name]
        }


def test_the_addresses_that_commands_use_on_the_host_stay_out_of_the_containers():
    assert compose_services(**dict.fromkeys(ADDRESSES, "localhost")) == compose_services()


def test_the_image_is_built_once_and_never_pulled():
    services = ours(compose_services()).values()
    assert sorted(("build" in it, it["pull_policy"]) for it in services) == [
        *[(False, "never")] * 7,
        (True, "build"),
    ]


def test_it_can_scale_and_is_bound_to_loopback():
    services = compose_services()
    hosts = [port["host_ip"] for service in services.values() for port in service.get("ports", [])]
    assert hosts == ["127.0.0.1"] * 6
    assert not {"ports", "container_name"} & services["reconciler"].keys()

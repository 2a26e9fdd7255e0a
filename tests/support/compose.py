"""docker-compose.yml as a current Docker Compose reads it, which takes no engine."""

import json
import os

from tests.support.installs import conda_environment
from tests.support.processes import output_of


def compose_services(**shell):
    """Every service, as it is when started from a shell with these variables and no .env file."""
    compose = conda_environment("docker-compose") / "bin/docker-compose"
    command = [compose, "--env-file", os.devnull, "--profile", "*", "config", "--format", "json"]
    services = json.loads(output_of(*command, env={"PATH": os.defpath} | shell))["services"]
    for service in services.values():
        given = service.get("environment", {})
        service["environment"] = {name: value for name, value in given.items() if value is not None}
    return services


def ours(services):
    return {name: service for name, service in services.items() if service["image"] == "whichroad"}

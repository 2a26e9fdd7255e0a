"""The image, built from deploy/Dockerfile and run by Podman, in a store of its own.

WHICHROAD_TEST_PULL=1 builds on the real base image. Otherwise a stand-in takes its name, so that no registry
is needed: the same release of Debian at its smallest, with conda-forge's build of the same Python.
"""

import os
import re
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.compose import compose_services
from tests.support.installs import conda_environment
from tests.support.processes import ROOT, output_of
from tests.support.services import Service

# Podman's own limits are higher than some hosts allow, and crun refuses a host with both kinds of cgroup.
_CONFIGURATION = """
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
events_logger = "file"
lock_type = "file"
tmp_dir = "{folder}/tmp"
[network]
network_config_dir = "{folder}/networks"
"""
# What `Podman.flags_of` has no flag for. Containers share the host's network, where the tests start the rest.
_NOT_APPLIED = {"build", "depends_on", "networks", "ports", "profiles", "pull_policy", "restart"}
_APPLIED = {"cap_drop", "command", "entrypoint", "environment", "healthcheck", "image", "read_only"}
_APPLIED |= {"stop_grace_period", "tmpfs", "volumes"}


class Podman:
    def __init__(self, folder):
        self.folder = folder
        (folder / "containers.conf").write_text(_CONFIGURATION.format(folder=folder))
        self.command = ["podman", "--root", folder / "store", "--runroot", folder / "run"]
        self.environment = os.environ | {"CONTAINERS_CONF": str(folder / "containers.conf")}

    def __call__(self, *arguments):
        return output_of(*self.command, *arguments, env=self.environment)

    def import_stand_in(self, name):
        python, debian = re.fullmatch(r"python:([\d.]+)-slim-(\w+)", name).groups()
        prefix, archive = conda_environment(f"python={python}", "pip"), self.folder / "base.tar"
        trusted = "/etc/ssl/certs/ca-certificates.crt"  # the host's, which may reach packages through a proxy
        hooks = [
            f'cp -a {prefix} "$1/opt/python"',
            """sed -i '1c#!/opt/python/bin/python' "$1/opt/python/bin/pip\"""",
            f"upload {ssl.get_default_verify_paths().cafile or trusted} {trusted}",
        ]
        options = ["--variant=minbase", "--include=ca-certificates,netbase,tzdata"]
        output_of("mmdebstrap", *options, *(f"--customize-hook={it}" for it in hooks), debian, archive)
        settings = ["ENV PATH=/opt/python/bin:/usr/sbin:/usr/bin", f"ENV PIP_CERT={trusted}"]
        self("import", *(f"--change={it}" for it in settings), archive, f"docker.io/library/{name}")

    def build(self, service):
        build = service["build"]
        file = Path(build["context"], build["dockerfile"])
        self("build", "--network=host", "--file", file, "--tag", service["image"], build["context"])

    def flags_of(self, service):
        """`podman run` and its flags for a service of the compose file, up to the image's name."""
        assert service.keys() <= _APPLIED | _NOT_APPLIED and not service.get("entrypoint")
        flags = ["run", "--rm", "--pull=never", "--network=host", "--read-only-tmpfs=false"]
        flags += [f"--read-only={service['read_only']}"]
        flags += [f"--stop-timeout={service['stop_grace_period'].removesuffix('s')}"]
        flags += [f"--cap-drop={it}" for it in service["cap_drop"]]
        flags += [f"--tmpfs={it}" for it in service["tmpfs"]]
        flags += [f"--env={name}={value}" for name, value in service["environment"].items()]
        for volume in service["volumes"]:
            flags += [
                f"--volume={volume['source']}:{volume['target']}" + ":ro" * volume.get("read_only", False)
            ]
        return flags

    def start(self, name, service, folder):
        """Returns once it runs: Podman can deadlock while it starts two containers on the same volumes."""
        container = Container(self, name, service, folder).start()
        container.wait_for((folder / f"{name}.pid").exists, "its process")
        return container

    def clear(self):
        self("rm", "--all", "--force", "--time=0")
        self("volume", "rm", "--all")


class Container(Service):
    """Signals reach its process through Podman's."""

    def __init__(self, podman, name, service, folder):
        super().__init__([], folder / f"{name}.log", podman.environment)
        self.podman, self.name, self.service = podman, name, service
        flags = [
            *podman.flags_of(service),
            f"--name={name}",
            f"--pidfile={folder / name}.pid",
            f"--env=WHICHROAD_METRICS_PORT={self.metrics_port}",
        ]
        self.command = list(map(str, [*podman.command, *flags, service["image"], *service["command"]]))

    def run(self, *command):
        return self.podman("exec", self.name, *command)

    def is_healthy(self):
        """By the compose file's own check, on this container's port."""
        own, usual = str(self.metrics_port), self.service["environment"]["WHICHROAD_METRICS_PORT"]
        _, *check = self.service["healthcheck"]["test"]
        return self.run(*(word.replace(usual, own) for word in check)) == ""


@pytest.fixture(scope="session")
def image_store():
    """A Podman whose store holds the image."""
    needed = ("podman", "runc", "mmdebstrap")
    if os.geteuid() or not all(map(shutil.which, needed)):
        pytest.skip(f"needs root, and {', '.join(needed)}")
    # Not under pytest's folder, whose paths are too long for Podman's sockets.
    with tempfile.TemporaryDirectory(prefix="podman-") as folder:
        podman = Podman(Path(folder))
        try:
            if not os.environ.get("WHICHROAD_TEST_PULL"):
                podman.import_stand_in((ROOT / "deploy/Dockerfile").read_text().split()[1])
            [builder] = [it for it in compose_services().values() if "build" in it]
            podman.build(builder)
            yield podman
        finally:
            subprocess.run(["umount", "--quiet", f"{folder}/store/overlay"])  # Podman leaves it mounted


@pytest.fixture
def podman(image_store):
    yield image_store
    image_store.clear()

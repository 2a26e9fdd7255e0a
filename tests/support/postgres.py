"""A real PostgreSQL, started once per run. WHICHROAD_TEST_POSTGRES names a server to use instead."""

import os
import shutil
import socket
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import make_url

from tests.support.processes import output_of


class Postgres:
    """A server on loopback. PostgreSQL refuses to run as root, so root runs it as `nobody`."""

    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://whichroad@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "--username=whichroad", "--auth=trust", "--no-sync", "--no-locale", "-E", "UTF8")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off -c shared_buffers=32MB"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def _run(self, program, *arguments):
        output_of(self.programs / program, "--pgdata=data", *arguments, user=self.user, cwd=self.folder)


def postgres_programs():
    """Debian keeps the server's programs off the PATH."""
    found = [shutil.which("pg_ctl"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), reverse=True)]
    return next((Path(path).resolve().parent for path in found if path), None)


@pytest.fixture(scope="session")
def postgres_server():
    """The server that this run started, for tests that stop it."""
    if not (programs := postgres_programs()):
        pytest.skip("PostgreSQL is not installed")
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="whichroad-postgres-") as folder:
        server = Postgres(programs, Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.fixture
def postgres_url(request):
    """The URL of an empty schema of its own, which is much quicker to make than a database."""
    server = os.environ.get("WHICHROAD_TEST_POSTGRES") or request.getfixturevalue("postgres_server").url
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    url = make_url(server).update_query_dict({"options": f"-csearch_path={name}"})
    yield url.render_as_string(hide_password=False)
    with psycopg.connect(server) as connection:
        connection.execute(f"DROP SCHEMA {name} CASCADE")

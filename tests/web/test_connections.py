"""What a client with no token can hold, on a real server whose time limits are cut short."""

import resource
import socket
import sys
import time
from contextlib import ExitStack, suppress

import pytest

from tests.support.site import TOKEN, Site
from whichroad.web.connections import MAX_BODY_BYTES, MAX_HEAD_BYTES

OPEN_FILES = 256
LAUNCH = """
import resource, sys
from whichroad.web import connections
from whichroad.cli.app import main
resource.setrlimit(resource.RLIMIT_NOFILE, ({files}, {files}))
connections.FIRST_REQUEST_S = connections.IDLE_S = connections.TRANSFER_S = {seconds}
main()
"""
VERSION_AND_HOST = b" HTTP/1.1\r\nHost: x\r\n"
HEALTH = b"GET /healthz" + VERSION_AND_HOST


def launched(folder, world, seconds):
    command = [sys.executable, "-c", LAUNCH.format(files=OPEN_FILES, seconds=seconds)]
    return Site(folder, world / "map.osm", command=command)


@pytest.fixture(scope="module")
def impatient(world, tmp_path_factory):
    with launched(tmp_path_factory.mktemp("impatient"), world, 1) as site:
        yield site


def connect(site):
    return socket.create_connection(("127.0.0.1", site.port), timeout=60)


def until_closed(client):
    answer = b""
    with suppress(ConnectionError):
        while piece := client.recv(65536):
            answer += piece
    return answer


def taken_of(client, piece, most, pause_s=0):
    """How much is sent before the server hangs up."""
    sent = 0
    with suppress(ConnectionError):
        while sent < most:
            client.sendall(piece)
            sent += len(piece)
            time.sleep(pause_s)
    return sent


@pytest.mark.parametrize(
    ("start", "piece"),
    [
        (b"GET /", b"a" * 4096),
        (HEALTH + b"X: ", b"a" * 4096),
        (HEALTH, b"X: a\r\n" * 600),
        (HEALTH + b"Transfer-Encoding: chunked\r\n\r\n0\r\n", b"X: a\r\n" * 600),
        (b"POST /osmand%sContent-Length: 999999999\r\n\r\n" % VERSION_AND_HOST, bytes(65536)),
    ],
    ids=["url", "header", "headers", "trailers", "body"],
)
def test_what_never_ends_is_cut_off(site, start, piece):
    with connect(site) as client:
        client.sendall(start)
        assert taken_of(client, piece, 3 * MAX_BODY_BYTES) < 2 * MAX_BODY_BYTES  # with the kernel's buffers


@pytest.mark.parametrize(("room", "status"), [(100, b"200"), (-100, b"431")])
def test_a_url_may_be_as_long_as_the_limit(site, room, status):
    query = b"/osmand?token=%s&id=long&lat=45&lon=16&pad=" % TOKEN.encode()
    with connect(site) as client:
        client.sendall(
            b"GET %s%sConnection: close\r\n\r\n"
            % (query.ljust(MAX_HEAD_BYTES - room, b"a"), VERSION_AND_HOST)
        )
        answer = until_closed(client)
    assert answer.split()[1] == status
    assert (b'"stored":1' in answer) == (status == b"200")


@pytest.mark.parametrize(
    ("sent", "statuses"),
    [
        (b"", []),
        (HEALTH, [b"408"]),
        (HEALTH + b"\r\n", [b"200"]),
        (
            b"POST /osmand?token=%s%sContent-Length: 9\r\n\r\nid" % (TOKEN.encode(), VERSION_AND_HOST),
            [b"408"],
        ),
    ],
    ids=["nothing", "half a head", "a whole request", "half a body"],
)
def test_a_client_that_falls_silent_is_closed(impatient, sent, statuses):
    with connect(impatient) as client:
        client.sendall(sent)
        assert [part[:3] for part in until_closed(client).split(b"HTTP/1.1 ")[1:]] == statuses


@pytest.mark.parametrize(
    "start",
    [
        HEALTH + b"X: ",
        HEALTH + b"\r\nGET /",
        b"POST /osmand%sContent-Length: 999999\r\n\r\n" % VERSION_AND_HOST,
    ],
    ids=["a head", "a second head", "a refused body"],
)
def test_a_trickle_does_not_keep_a_connection(impatient, start):
    with connect(impatient) as client:
        client.sendall(start)
        assert taken_of(client, b"a", 600, pause_s=0.1) < 600


def test_a_client_that_never_reads_is_closed(impatient):
    before = impatient.metric("whichroad_dropped_connections_total", reason="slow")
    with connect(impatient) as client:
        client.sendall(b"GET /static-offline-docs/swagger-ui-bundle.js%s\r\n" % VERSION_AND_HOST * 50)
        time.sleep(0.5)
        client.sendall(HEALTH + b"\r\n")  # a whole request, which must not stop the clock
        impatient.wait_for(
            lambda: impatient.metric("whichroad_dropped_connections_total", reason="slow") > before,
            "it to go",
        )


def test_more_silent_connections_than_open_files_lock_no_vehicle_out(world, tmp_path):
    assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 3 * OPEN_FILES
    with launched(tmp_path, world, 600) as site, ExitStack() as silent:
        for k in range(2 * OPEN_FILES):
            silent.enter_context(connect(site)).sendall(HEALTH * (k % 2))
        site.api.get("/osmand", params={"id": "van", "lat": 45, "lon": 16}).raise_for_status()
        site.wait_for(lambda: site.api.rows("vehicles", vehicle="van"), "its fix")
        assert site.metric("whichroad_dropped_connections_total", reason="crowded") >= OPEN_FILES

"""Adding a vehicle as the page does, with each app's requests as its source code makes them."""

import re
import shlex
import time
from operator import itemgetter
from urllib.parse import parse_qsl, urlsplit

import cv2
import httpx
import numpy as np
import pytest

from libdescriptor import framing
from tests.support.fleet import read_csv
from tests.support.site import bearer, start_http


def scanned(svg):
    """The text of a QR code whose dark runs are horizontal lines, read by OpenCV."""
    size = int(re.search(r'viewBox="0 0 (\d+)', svg)[1])
    image, x, y = np.full((size, size), 255, np.uint8), 0, 0.0
    path = re.search(r'stroke="#000" d="([^"]+)', svg)[1]
    for right, down, length in re.findall(r"[Mm](-?\d+) (-?[\d.]+)h(\d+)", path):
        x, y = x + int(right), y + float(down)
        image[int(y), x : x + int(length)] = 0
        x += int(length)
    return cv2.QRCodeDetectorAruco().detectAndDecode(np.kron(image, np.ones((6, 6), np.uint8)))[0]


def added(server, vehicle, headers=None, **more):
    answer = server.api.post("/api/tokens", json={"vehicle": vehicle, **more}, headers=headers)
    issued = answer.raise_for_status().json()
    return issued, {it["app"]: it for it in issued["apps"]}


def as_traccar_client(code):
    """It keeps the address without its query, and takes `id` from the query."""
    url = urlsplit(code)
    fix = {"lat": 41.1, "lon": -8.6, "timestamp": int(time.time()), "speed": 10, "batt": 80}
    fields = {"id": dict(parse_qsl(url.query))["id"], **fix}
    return httpx.post(f"{url.scheme}://{url.netloc}{url.path}", data=fields, trust_env=False)


def latest(site, vehicle):
    site.wait_for(lambda: site.api.rows("vehicles", vehicle=vehicle), "the vehicle")
    return site.api.rows("vehicles", vehicle=vehicle)[0]


def test_traccar_client_sends_after_scanning_its_code(site):
    name = "João's van & {trailer} +1"
    as_traccar_client(scanned(added(site, name)[1]["Traccar Client"]["qr_svg"])).raise_for_status()
    assert latest(site, name)["speed_mps"] == 5.14


def test_osmand_sends_with_its_template_filled_in(site):
    setup = added(site, "d'Artagnan")[1]["OsmAnd"]
    assert scanned(setup["qr_svg"]) == setup["address"]
    assert "'" not in setup["address"]  # Java's MessageFormat would swallow it
    url = setup["address"].format("41.1", "-8.6", time.time_ns() // 10**6, "3.9", "80.0", "10.0", "270.0")
    httpx.get(url, trust_env=False).raise_for_status()
    row = latest(site, "d'Artagnan")
    assert [row[it] for it in ("lat", "lon", "speed_mps", "heading")] == [41.1, -8.6, 10, 270]


def test_the_agents_command_names_the_token_and_the_gateway(site):
    issued, apps = added(site, "van", gateway="https://[2001:db8::1]/fleet/")
    assert shlex.split(apps["whichroad agent"]["address"])[:5] == [
        f"WHICHROAD_TOKEN={issued['token']}",
        *("whichroad", "agent", "--gateway", "https://[2001:db8::1]/fleet"),
    ]


@pytest.mark.parametrize(
    ("origin", "warning"),
    [
        ("http://localhost:8080", "cannot reach"),
        ("http://192.0.2.1", "Without https"),
        ("https://a.example", ""),
    ],
)
def test_the_address_is_the_one_in_the_browser_and_its_faults_are_named(site, origin, warning):
    issued, _ = added(site, "van", {"Origin": origin})
    assert issued["gateway"] == origin
    assert [warning in it for it in issued["warnings"]] == [True] * bool(warning)


def test_only_the_operator_adds_a_vehicle_and_only_with_a_name_and_an_address(site):
    for body in ({"vehicle": " "}, {"vehicle": "van", "gateway": "https://a.example/?x='"}):
        assert site.api.post("/api/tokens", json=body).status_code == 400
    fleet = bearer(site.api.token_of("loader", "fleet"))
    assert site.api.post("/api/tokens", json={"vehicle": "van"}, headers=fleet).status_code == 403


def assert_first_requests_that_fail_show(archive, gateway):
    issued, apps = added(archive, "new-van", gateway=str(gateway.api.base_url))
    address, fix = apps["Traccar Client"]["address"], {"lat": 41.1, "lon": -8.6}
    with httpx.Client(base_url=gateway.api.base_url, trust_env=False) as phone:
        answers = [
            phone.post(address, data=fix | {"id": "12345678"}),
            phone.post(address[:-1], data=fix | {"id": "new-van"}),
            phone.post("/osmand", data=fix | {"id": "new-van"}),
            phone.post("/", data=fix),
            phone.get("/", params=fix),
        ]
    assert [it.status_code for it in answers] == [403, 401, 401, 404, 404]

    def reasons():
        rows = archive.api.rows("refusals", **{"from": issued["issued"]})
        return {(row["vehicle"], row["reason"]) for row in rows}

    wanted = {("new-van", "not_allowed"), ("", "bad_token"), ("", "no_token"), ("", "wrong_address")}
    archive.wait_for(lambda: reasons() >= wanted, "the refusals")
    assert ("new-van", "bad_token") not in reasons()


def test_first_requests_that_fail_show_in_serve(site):
    assert_first_requests_that_fail_show(site, site)
    assert "<html" in site.api.get("/").text


def test_on_kafka_the_archive_adds_vehicles_to_the_gateway(services):
    gateway = start_http(services, "gateway")
    archive = start_http(services, "archive", "--gateway-url", gateway.api.base_url)
    as_traccar_client(scanned(added(archive, "van")[1]["Traccar Client"]["qr_svg"])).raise_for_status()
    assert_first_requests_that_fail_show(archive, gateway)


@pytest.mark.parametrize(
    ("fixes", "views", "flags"),
    [
        (30, 30, (False, False)),
        (30, 4, (False, True)),
        (4, 30, (True, False)),
        (0, 30, (True, False)),
        (30, 0, (False, False)),
    ],
)
def test_the_fleet_list_flags_a_receiver_or_a_camera_that_stopped(site, world, fixes, views, flags):
    sample = next(row for row in read_csv(world / "track.csv") if row["descriptor"])
    name, steps = f"van-{fixes}-{views}", np.arange(30)
    degrees = np.where(steps < fixes, 45.0, np.nan)
    codes = [bytes.fromhex(sample["descriptor"]) if k < views else None for k in steps]
    times = 1_700_000_000_000 + 10_000 * steps
    batch = framing.Batch(name, 1, times, degrees, degrees, codebook=sample["codebook"], codes=codes)
    site.api.upload(batch).raise_for_status()
    assert itemgetter("no_gps", "camera_stopped")(latest(site, name)) == flags

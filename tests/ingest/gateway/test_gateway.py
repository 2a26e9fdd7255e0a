import re
import time

import httpx
import polyline
import pytest

from libdescriptor import framing
from tests.support.fleet import PHOTOS, read_csv, run
from tests.support.site import TOKEN, batches_of, epoch_s

PUBLIC = {"/healthz", "/readyz"}
PLACE = {"lat": 45.5, "lon": 16.25}


def latest(site, name):
    return site.wait_for(lambda: site.api.rows("vehicles", vehicle=name), name)[0]


def stranger(site, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=site.api.base_url, headers=headers, trust_env=False)


def test_every_route_refuses_a_missing_or_wrong_token(site):
    paths = site.api.get("/openapi.json").json()["paths"] | {
        "/api/tiles": ["get"],
        "/osrm/{t}/match/v1/a/b": ["get"],
    }
    routes = [
        (method, re.sub(r"\{.*?\}", "1", path)) for path in paths.keys() - PUBLIC for method in paths[path]
    ]
    assert len(routes) >= 18
    for token in (None, "wrong", TOKEN[:-1]):
        with stranger(site, token) as client:
            assert {route: client.request(*route).status_code for route in routes} == dict.fromkeys(
                routes, 401
            )
    with stranger(site, site.api.token_of("van")) as vehicle:
        reading = [route for route in routes if route[1].startswith(("/api", "/match"))]
        assert {route: vehicle.request(*route).status_code for route in reading} == dict.fromkeys(
            reading, 403
        )
    assert TOKEN not in site.output()


def test_a_vehicles_token_writes_that_vehicle_alone_until_it_is_revoked(site, monkeypatch):
    token = site.api.token_of("mine")
    with stranger(site) as phone:
        assert phone.get("/osmand", params={"token": token, "id": "theirs"} | PLACE).status_code == 403
        assert phone.get("/osmand", params={"token": token} | PLACE).status_code == 200
        assert latest(site, "mine")["lat"] == 45.5 and not site.api.rows("vehicles", vehicle="theirs")
        monkeypatch.setenv("WHICHROAD_TOKEN", TOKEN)
        run("token", "mine", "--revoke", "--data", site.data)
        site.wait_for(lambda: phone.get("/osmand", params={"token": token}).status_code == 401, "a refusal")
    assert token not in site.output()


COORDS = {"latitude": 45.5, "longitude": 16.25, "speed": 10.29}
FORWARDED = {"fixTime": "2024-01-31T09:15:00.000+01:00", "latitude": 45.5, "longitude": 16.25, "speed": 20}


@pytest.mark.parametrize(
    ("name", "path", "request_"),
    [
        ("query", "/osmand", {"params": {"id": "query", "timestamp": 1706688900, "speed": 20} | PLACE}),
        ("form", "/osmand", {"data": {"id": "form", "timestamp": 1706688900000, "speed": 20} | PLACE}),
        (
            "iso",
            "/osmand",
            {"params": {"id": "iso", "timestamp": "2024-01-31 08:15:00", "speed": 20} | PLACE},
        ),
        (
            "json",
            "/osmand",
            {
                "json": {
                    "device_id": "json",
                    "location": {"timestamp": "2024-01-31T08:15:00Z", "coords": COORDS},
                }
            },
        ),
        (
            "forwarded",
            "/traccar",
            {"json": {"device": {"id": 7, "uniqueId": "forwarded"}, "position": FORWARDED}},
        ),
    ],
)
def test_each_protocol_gives_the_same_fix(site, name, path, request_):
    assert site.api.post(path, **request_).json()["stored"] == 1
    seen = latest(site, name)
    assert (seen["time"], seen["lat"], seen["lon"]) == ("2024-01-31T08:15:00.000Z", 45.5, 16.25)
    assert seen["speed_mps"] == pytest.approx(10.29, abs=0.01)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"lat": 0, "lon": 0}, "no_fix"),
        ({"lat": "north", "lon": 3}, "bad_position"),
        (PLACE | {"timestamp": "yesterday"}, "bad_time"),
        (PLACE | {"timestamp": 9_000_000_000}, "future_time"),
    ],
)
def test_an_unusable_fix_from_a_phone_is_acknowledged_and_counted(site, fields, reason):
    before = site.metric("whichroad_gateway_observations_total", outcome=reason)
    answer = site.api.post("/osmand", data={"id": "phone"} | fields)
    assert (answer.status_code, answer.json()["stored"], answer.json()["unusable"]) == (200, 0, {reason: 1})
    assert site.metric("whichroad_gateway_observations_total", outcome=reason) == before + 1


def test_a_batch_of_sixty_takes_under_64_bytes_a_row_and_counts_once(site, world):
    batch = next(batch for batch in batches_of(world / "track.csv", 60) if len(batch.time_ms) == 60)
    assert len(framing.pack(batch)) <= 64 * 60
    assert [site.api.upload(batch).json()["repeated"] for _ in range(2)] == [False, True]


def test_a_frame_becomes_a_scene_and_a_bad_one_leaves_its_fix(site):
    query = {"time": time.time()} | PLACE
    site.api.post(
        "/v1/frames", params=query | {"vehicle": "sees"}, content=PHOTOS[0].read_bytes()
    ).raise_for_status()
    assert latest(site, "sees")["scene"]
    refused = site.api.post("/v1/frames", params=query | {"vehicle": "blind"}, content=b"no image")
    assert (refused.status_code, latest(site, "blind")["lat"]) == (400, 45.5)


@pytest.mark.parametrize(
    ("body", "status"), [(b"\x93junk", 400), (bytes(2**20 + 1), 413)], ids=["junk", "large"]
)
def test_a_bad_body_is_refused(site, body, status):
    assert site.api.post("/v1/batches", content=body).status_code == status


def test_an_osrm_client_gets_its_answer(site, world):
    rows = [row for row in read_csv(world / "track.csv")[:20] if row["lat"]]
    path = "/match/v1/driving/" + ";".join(f"{row['lon']},{row['lat']}" for row in rows)
    times = ";".join(f"{epoch_s(row):.0f}" for row in rows)
    with stranger(site) as client:
        base = f"/osrm/{site.api.token_of('app', 'match')}"
        answer = client.get(base + path, params={"timestamps": times, "overview": "full"}).json()
    [matching] = answer["matchings"]
    assert (answer["code"], len(answer["tracepoints"]), len(matching["legs"])) == (
        "Ok",
        len(rows),
        len(rows) - 1,
    )
    assert sum(leg["distance"] for leg in matching["legs"]) == pytest.approx(matching["distance"], abs=2)
    assert polyline.decode(matching["geometry"])[0][::-1] == pytest.approx(
        answer["tracepoints"][0]["location"], abs=2e-5
    )


@pytest.mark.parametrize(
    ("query", "code", "named"),
    [
        ("exclude=toll", "InvalidOptions", "exclude"),
        ("waypoints=0;2", "InvalidValue", "waypoints"),
        ("", "NoMatch", ""),
    ],
)
def test_osrm_refuses_by_name(site, query, code, named):
    answer = site.api.get(f"/match/v1/driving/1,1;1.001,1?{query}")
    assert (answer.status_code, answer.json()["code"]) == (400, code)
    assert named in answer.json()["message"]

"""/docs against what `serve` really answers, on every route."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from libdescriptor import framing
from tests.support.fleet import read_csv
from tests.support.site import bearer
from tests.support.weeks import as_body
from whichroad.messages.observations import Observations

TABLES = ("vehicles", "trips", "stretches", "fixes", "refusals", "events", "mileage")
T0 = 1_700_000_000


class Checked:
    """Makes requests, holds each answer to its schema, and notes which operations have succeeded."""

    def __init__(self, api):
        self.api, self.docs, self.succeeded = api, api.get("/openapi.json").json(), set()
        paths = self.docs["paths"]
        self.operations = {(method, path): paths[path][method] for path in paths for method in paths[path]}

    def __call__(self, method, path, *arguments, status=200, **request):
        answer = self.api.request(method, re.sub(r"\{\w+\}", "{}", path).format(*arguments), **request)
        assert answer.status_code == status, answer.text
        media_type = answer.headers["content-type"].partition(";")[0]
        schema = self.operations[method, path]["responses"][str(status)]["content"][media_type]["schema"]
        schema |= {"components": self.docs["components"]}
        validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
        if media_type.endswith("json"):
            for document in answer.text.splitlines() if "ndjson" in media_type else [answer.text]:
                validator.validate(json.loads(document))
                assert not validator.is_valid({"code": 1, "type": 1, "detail": 1}), "anything would fit"
        if status == 200:
            self.succeeded.add((method, path))
        return answer


@pytest.fixture(scope="module")
def call(site):
    return Checked(site.api)


def test_every_route_has_a_summary_in_words(call):
    for route, operation in call.operations.items():
        assert 3 <= len(operation["summary"].split()) <= 20, route


def send_by_every_route(call, world):
    call("post", "/api/history", params={"name": "a.csv"}, content=(world / "track.csv").read_bytes())
    token = call("post", "/api/tokens", json={"vehicle": "van"}).json()["token"]
    fix = {"id": "van", "lat": 45, "lon": 7, "timestamp": T0}
    for method in ("get", "post"):
        call(method, "/osmand", params=fix | {"lat": "north"})
        call(method, "/osmand/{token}", token, params=fix)
    position = {"fixTime": T0, "latitude": 45, "longitude": 7}
    call("post", "/traccar", json={"device": {"uniqueId": "van"}, "position": position})
    call("post", "/v1/frames", params={"vehicle": "van", "time": T0, "lat": 45, "lon": 7})
    unknown = framing.Batch("van", 1, [1000 * T0 + 1], codebook="0" * 16, codes=[bytes(48)])
    call("post", "/v1/batches", content=framing.pack(unknown))
    call(
        "post", "/v1/observations", content=as_body(Observations.of(1, vehicle="van", time_ms=1000 * T0 + 2))
    )
    call("post", "/v1/batches", content=b"junk", status=400)
    call("get", "/osmand", params=fix | {"id": "other"}, headers=bearer(token), status=403)


def test_every_routes_answers_fit_its_schema(call, site, world):
    send_by_every_route(call, world)
    for table in (*TABLES, "dead-letters"):
        site.wait_for(lambda: site.api.rows(table), table)  # noqa: B023
    for table in TABLES:
        path = f"/api/{table}"
        for form in ("json", "geojson"):
            call("get", path, params={"format": form, "limit": 200})
        header = call("get", path, params={"format": "csv"}).text.splitlines()[0]
        assert header in json.dumps(call.operations["get", path])
    call("get", "/api/trips", params={"units": "mi"})
    call("get", "/api/mileage", params={"units": "mi", "per": "period"})
    call("get", "/api/fixes", params={"limit": 0}, status=422)
    call("get", "/api/fixes", headers=bearer("wrong"), status=401)

    for path in ("/healthz", "/readyz", "/api/about", "/api/repairs", "/api/recording", "/api/dead-letters"):
        call("get", path)
    call("get", "/api/roads/{level}/{x}/{y}", 0, 0, 0)
    call("post", "/api/dead-letters/resend")
    call("post", "/api/rematch", params={"vehicle": "van-01"})
    call("post", "/api/rematch", params={"vehicle": "nobody"}, status=404)

    drive = [row for row in read_csv(world / "track.csv") if row["lat"]][:20]
    places = [[float(row["lon"]), float(row["lat"])] for row in drive]
    options = {"annotations": "true", "steps": "true", "geometries": "geojson", "overview": "by_legs"}
    trace = ";".join(f"{lon},{lat}" for lon, lat in places)
    call("get", "/match/v1/{profile}/{coordinates}", "driving", trace, params=options)
    call("get", "/match/v1/{profile}/{coordinates}", "foot", trace, status=400)
    call("post", "/match/v1/{profile}", "driving", json={"coordinates": places})

    for method, body in (("put", {"class": "bus"}), ("delete", None)):
        call(method, "/api/classes", params={"vehicle": "van"}, json=body)
        call(method, "/api/classes/{vehicle}", "van", json=body)
    call("delete", "/api/tokens", params={"name": "van"})
    call("delete", "/api/vehicles", params={"vehicle": "van"})
    call("delete", "/api/vehicles/{vehicle}", "van")
    assert call.succeeded == call.operations.keys()

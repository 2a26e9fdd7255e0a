"""What live senders really send."""

import json

import pytest

from whichroad.messages.steps import METRES_PER_DEGREE

T = 1_706_688_900
DALVIK = {"User-Agent": "Dalvik/2.1.0 (Linux; U; Android 14; Pixel 7 Build/UQ1A.240205.002)"}
FIX = {"timestamp": "2024-01-31T08:15:00Z", "coords": {"latitude": 45.5, "longitude": 16.25}}


def speed_at(site, name, lat):
    def latest():
        return [row for row in site.api.rows("vehicles", vehicle=name) if row["lat"] == pytest.approx(lat)]

    return site.wait_for(latest, name)[0]["speed_mps"]


@pytest.mark.parametrize(
    ("name", "method", "query", "mps"),
    [
        # As LiveSender.java and ProtocolFormatter.kt build them. Neither sets a User-Agent.
        ("osmand-android", "GET", f"timestamp={T}123&hdop=4.0&altitude=9.0&speed=30.0", 30),
        ("osmand-battery", "GET", f"timestamp={T}123&speed=30.0&batt=80", 30),
        ("traccar-android", "POST", f"timestamp={T}&speed=30.0&bearing=0.0&accuracy=4.0&batt=80.0", 15.43),
    ],
)
def test_androids_apps_are_told_apart_by_their_requests(site, name, method, query, mps):
    site.api.request(method, f"/osmand?id={name}&lat=45.5&lon=16.25&{query}", headers=DALVIK)
    assert speed_at(site, name, 45.5) == pytest.approx(mps, abs=0.01)


@pytest.mark.parametrize(
    ("name", "speed", "stated", "mps"),
    [
        ("kmh", 108, "", 30),
        ("mph", 67.11, "", 30),
        ("mps", 30, "", 30),
        ("knots", 58.32, "", 30),
        ("stated", 108, "&speed_unit=mph", 48.28),
    ],
)
def test_a_unit_that_is_not_stated_is_learned_from_the_distances(site, name, speed, stated, mps):
    for k in range(12):
        lat = round(45 + 300 * k / METRES_PER_DEGREE, 6)
        site.api.get(f"/osmand?id={name}&lat={lat}&lon=16&timestamp={T + 10 * k}&speed={speed}{stated}")
    assert speed_at(site, name, lat) == pytest.approx(mps, abs=0.02)


def test_a_batch_of_locations_is_stored(site):
    batch = {"device_id": "batch", "locations": [FIX, FIX | {"timestamp": T + 10}]}
    assert site.api.post("/osmand", json=batch).json()["stored"] == 2


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/osmand?id=van", {"_type": "location", "lat": 47.2, "lon": 9.1, "tst": T}),
        ("/osmand?id=van", [FIX]),
        ("/osmand?id=van", {"location": "47.2,9.1"}),
        ("/osmand?id=van", {"points": [FIX]}),
        ("/osmand?id=van", {"location": {"lat": 47.2, "lon": 9.1}}),
        ("/osmand?id=van", {"location": [FIX, {"timestamp": T, "coords": [9.10397, 47.20001]}]}),
        ("/osmand?id=van", {"locations": [{"time": T + k, "coords": FIX["coords"]} for k in range(2)]}),
        ("/osmand?id=van", json.dumps({"location": FIX})[:-5]),
        ("/osmand?id=van", f"time,lat,lon\n{T},47.2,9.1\n"),
        ("/osmand?id=van", '<gpx><wpt lat="47.2" lon="9.1"/></gpx>'),
        ("/osmand?id=van", b"\x1f\x8b\x08\xff"),
        ("/osmand", "id=van&latitude=47.2&longitude=9.1"),
        ("/osmand?id=van&y=47.20001&x=9.10397", ""),
        ("/osmand?id=van&gprmc=$GPRMC,081500,A,4712.0,N,00906.0,E", ""),
        ("/osmand?lat=47.2&lon=9.1", ""),
        ("/osmand?id=van&lat=47.2&lon=9.1&time=31/12/2026+07:00:00", ""),
        ("/traccar", {"device_id": "van", "location": FIX}),
        ("/traccar", {"deviceId": 7, "fixTime": T, "latitude": 47.2, "longitude": 9.1}),
        ("/traccar", {"position": {"deviceId": 7, "fixTime": T, "latitude": 47.2, "longitude": 9.1}}),
    ],
)
def test_positions_that_are_not_read_are_refused(site, path, body):
    before = site.metric("whichroad_gateway_observations_total", outcome="malformed")
    answer = site.api.post(path, **{"content" if isinstance(body, str | bytes) else "json": body})
    assert answer.status_code == 400
    assert any(wanted in answer.json()["detail"] for wanted in ("lat", "needs a name", "URL-encoded"))
    assert site.metric("whichroad_gateway_observations_total", outcome="malformed") == before + 1


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (f"/osmand?id=london-lat&timestamp={T}.1234&batt=83.333333&charge=true", ""),
        ("/osmand", "id=van&notificationToken=abc:1.2345"),
        ("/osmand", {"device_id": "van"}),
        ("/osmand", {"device_id": "van", "location": {"timestamp": FIX["timestamp"], "event": "heartbeat"}}),
        ("/traccar", {"event": {"type": "deviceOnline"}, "device": {"uniqueId": "van"}}),
    ],
)
def test_a_heartbeat_blocks_no_queue(site, path, body):
    answer = site.api.post(path, **{"content" if isinstance(body, str) else "json": body})
    assert (answer.status_code, answer.json()["unusable"]) == (200, {"no_fix": 1})

"""OSRM's match service, as its clients call it."""

import json
from contextlib import closing
from http.client import HTTPConnection
from itertools import pairwise
from urllib.parse import urlencode

import numpy as np
import polyline
import pytest

from tests.support.ascii_map import MOTORWAY, STREET, AsciiMap
from tests.support.site import TOKEN, Site

DRAWING = """
A--1--------B-------C
            |
            D-------E
G---------------------------------------------------H
"""
WAYS = {"ABC": STREET, "BDE": STREET, "GH": MOTORWAY, "KL": STREET, "MN": STREET}
URL = "/match/v1/driving"


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    twins = "\n" * 100 + "K--------L\nM--------N"
    drawing = DRAWING.replace("\n", "\n" * 50) + twins
    return AsciiMap(tmp_path_factory.mktemp("town"), drawing, WAYS, cell_m=(100, 6))


@pytest.fixture(scope="module")
def site(town):
    with Site(town.path.parent, town.path) as running:
        yield running


def points_of(track):
    return np.column_stack([track.lon, track.lat]).tolist()


def spelt(values):
    return ";".join(",".join(map(str, it)) if isinstance(it, list) else str(it) for it in values)


def ask(site, points, seconds=None, **options):
    options |= {} if seconds is None else {"timestamps": spelt(seconds)}
    return site.api.get(f"{URL}/{spelt(points)}", params=options).raise_for_status().json()


def drive(town, places, **options):
    track = town.drive(places, end=False, **options)
    return points_of(track), (track.time_ms // 1000).tolist()


@pytest.mark.parametrize("clock", ["none", "true", "all equal", "cut to the minute"])
def test_every_point_of_a_fast_trace_is_matched(site, town, clock):
    points, seconds = drive(town, "GH", speed_mps=30, every_s=10, noise_m=3)
    given = {
        "true": seconds,
        "all equal": seconds[:1] * len(points),
        "cut to the minute": [s // 60 * 60 for s in seconds],
    }
    found = ask(site, points, given.get(clock))
    assert [point["waypoint_index"] for point in found["tracepoints"]] == list(range(len(points)))
    assert found["matchings"][0]["distance"] == pytest.approx(town.length_m("GH"), abs=15)


@pytest.mark.parametrize("stand_s", [45, 900])
@pytest.mark.parametrize("at", [0, 4, -1], ids=["start", "middle", "end"])
def test_points_at_a_standstill_are_matched(site, town, at, stand_s):
    points, _ = drive(town, "1BC", every_s=15)
    at, jitter = at % len(points), np.random.default_rng(1).normal(0, 3e-5, (stand_s // 15, 2))
    points[at:at] = (points[at] + jitter).tolist()
    found = ask(site, points, range(0, 15 * len(points), 15))
    [matching] = found["matchings"]
    assert all(found["tracepoints"]) and len(matching["legs"]) == len(points) - 1
    assert matching["distance"] == pytest.approx(town.length_m("1BC"), abs=25)


def test_a_point_that_is_repeated_or_never_moves_is_matched(site, town):
    points, seconds = drive(town, "1B")
    twice = ask(
        site, [p for p in points for _ in "12"], [s for s in seconds for _ in "12"], annotations="true"
    )
    assert [leg["distance"] for leg in twice["matchings"][0]["legs"][::2]] == [0] * len(points)
    still = ask(site, points[:1] * 3, seconds[:3], steps="true", annotations="true")
    assert all(still["tracepoints"]) and still["matchings"][0]["distance"] == 0


@pytest.mark.parametrize("places", ["1BDE", "EDB1"])
def test_annotations_name_the_nodes_of_each_segment(site, town, places):
    points, seconds = drive(town, places, every_s=20)
    options = {"annotations": "true", "overview": "full", "geometries": "geojson"}
    [matching] = ask(site, points, seconds, **options)["matchings"]
    annotations, passed = [leg["annotation"] for leg in matching["legs"]], []
    for it in annotations:
        assert {len(it[name]) for name in ("distance", "duration", "speed", "weight")} == {
            len(it["nodes"]) - 1
        }
        passed += ["".join(map(chr, pair)) for pair in pairwise(it["nodes"])]
    assert list(dict.fromkeys(passed)) == list(map("".join, pairwise(places.replace("1", "A"))))
    assert len(matching["geometry"]["coordinates"]) == len(passed) + 1
    assert sum(sum(it["distance"]) for it in annotations) == pytest.approx(matching["distance"], abs=0.5)


def test_steps_give_the_turns_between_the_waypoints(site, town):
    points, seconds = drive(town, "1BDE")
    found = ask(site, points, seconds, steps="true", waypoints=f"0;{len(points) - 1}")
    [leg] = found["matchings"][0]["legs"]
    assert [(step["name"], *map(step["maneuver"].get, ("type", "modifier"))) for step in leg["steps"]] == [
        ("ABC", "depart", None),
        ("BDE", "turn", "right"),
        ("BDE", "arrive", None),
    ]
    assert leg["steps"][0]["distance"] == pytest.approx(town.length_m("1B"), abs=2)
    assert polyline.decode(leg["steps"][1]["geometry"])[0] == pytest.approx(town.degrees(town.places["B"]))
    assert (leg["summary"], leg["duration"]) == ("ABC, BDE", seconds[-1] - seconds[0])
    assert [point["waypoint_index"] for point in found["tracepoints"]] == [0, *[None] * (len(points) - 2), 1]


@pytest.mark.parametrize(("gaps", "matchings"), [("split", 2), ("ignore", 1)])
def test_a_long_silence_splits_the_trace_unless_it_is_ignored(site, town, gaps, matchings):
    points, seconds = drive(town, "1BC")
    points, seconds = points[:10] + points[9:], seconds[:10] + [second + 7200 for second in seconds[9:]]
    found = ask(site, points, seconds, gaps=gaps)
    assert [point["matchings_index"] for point in found["tracepoints"]] == [0] * 10 + [matchings - 1] * (
        len(points) - 10
    )


@pytest.mark.parametrize(("places", "count"), [("GH", 0), ("KL", 1)])
def test_only_a_point_with_no_other_way_near_is_unambiguous(site, town, places, count):
    assert {point["alternatives_count"] for point in ask(site, *drive(town, places))["tracepoints"]} == {
        count
    }


def test_the_largest_trace_gives_one_answer_as_a_url_and_as_json(site, town):
    points, _ = drive(town, "GH", speed_mps=2.5, every_s=1, noise_m=1)
    points, seconds = points[:2000], list(range(1_772_438_400, 1_772_440_400))
    body = {
        "coordinates": points,
        "timestamps": seconds,
        "radiuses": [None, 5] * 1000,
        "annotations": ["nodes"],
    }
    posted = site.api.post(URL, json=body | {"bearings": [[90, 20]] * 2000, "tidy": True}).json()
    assert len(posted["tracepoints"]) == 2000 and all(posted["tracepoints"])
    lists = {"timestamps": seconds, "radiuses": ["", 5] * 1000, "bearings": [[90, 20]] * 2000}
    query = urlencode({name: spelt(values) for name, values in lists.items()} | {"token": TOKEN})
    with closing(HTTPConnection("127.0.0.1", site.port)) as client:  # httpx refuses a URL of over 64 KiB
        client.request("GET", f"{URL}/{spelt(points)}?{query}&annotations=nodes&tidy=True&hints=")
        assert json.load(client.getresponse()) == posted


@pytest.mark.parametrize("body", [b"{", b"[]", b"{}", b'{"coordinates": [[1, [2]], {}]}', b"\xff"])
def test_a_bad_body_is_refused_in_osrms_form(site, body):
    answer = site.api.post(URL, content=body)
    assert (answer.status_code, answer.json()["code"]) == (400, "InvalidQuery")


def test_a_browser_may_post(site):
    answer = site.api.options(URL, headers={"Authorization": ""})
    assert answer.status_code == 204 and "Content-Type" in answer.headers["Access-Control-Allow-Headers"]

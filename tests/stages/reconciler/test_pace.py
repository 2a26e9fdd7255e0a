"""Standing, crawling and driving, at any speed and any rate of fixes."""

import numpy as np
import pytest

from tests.support.ascii_map import START_MS, STREET, AsciiMap, ended
from tests.support.outcome import Outcome
from tests.support.trouble import moved
from whichroad.messages.observations import Observations
from whichroad.messages.routes import Status
from whichroad.roads.geodesy import metres_between

BLOCKS = """
A---B---C---D
|   |   |   |
E---F-1-G---H
|   |   |   |
I---J---K---L
"""
WAYS = dict.fromkeys(["ABCD", "EF1GH", "IJKL", "AEI", "BFJ", "CGK", "DHL"], STREET)
HOUR_S = 3600


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return AsciiMap(tmp_path_factory.mktemp("town"), BLOCKS, WAYS, cell_m=(40, 70))


def at(town, metres, every_s=1, start_ms=START_MS):
    """A fix at each of these positions."""
    lat, lon = town.degrees(metres)
    time_ms = start_ms + 1000 * every_s * np.arange(len(metres))
    return Observations.of(len(metres), vehicle="van", time_ms=time_ms, lat=lat, lon=lon)


def parked(town, place, seconds, every_s, rng, start_ms=START_MS):
    return at(town, town.places[place] + rng.normal(0, 5, (seconds // every_s, 2)), every_s, start_ms)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("every_s", [5, 60, 600])
@pytest.mark.parametrize("speed_mps", [np.nan, 0])
def test_a_night_parked_among_outliers_adds_no_distance(town, seed, every_s, speed_mps):
    rng = np.random.default_rng(seed)
    night = parked(town, "1", 10 * HOUR_S, every_s, rng)
    night.speed_mps[:] = speed_mps
    rows = rng.random(len(night)) < 0.03
    rows[[0, 1, -1]] = False
    assert Outcome(town, ended(moved(night, rows, 150, rng))).metres < 30


def test_a_crawl_after_a_stop_is_followed_closely(town):
    east_m = np.append(np.zeros(180), np.arange(0, 480, 0.7))
    fixes = (
        outcome := Outcome(town, ended(at(town, np.column_stack([east_m, 0 * east_m]) + town.places["E"])))
    ).fixes
    assert outcome.metres == pytest.approx(480, abs=10)
    assert metres_between(fixes.lat, fixes.lon, fixes.road_lat, fixes.road_lon).max() < 40


@pytest.mark.parametrize("every_s", [1, 10, 30])
def test_a_refuse_round_loses_nothing(town, every_s):
    route = town.drive("EFJKGH", speed_mps=2, every_s=1, end=False)
    calls = route[np.repeat(np.arange(len(route)), 1 + 90 * (np.arange(len(route)) % 10 == 0))][::every_s]
    calls.time_ms[:] = START_MS + 1000 * every_s * np.arange(len(calls))
    rng = np.random.default_rng(1)
    outcome = Outcome(town, ended(moved(calls, slice(None), rng.rayleigh(3, len(calls)), rng)))
    assert outcome.ways[:5] == ["EF1GH", "BFJ", "IJKL", "CGK", "EF1GH"]
    assert outcome.metres == pytest.approx(town.length_m("EFJKGH"), abs=30)
    assert len(set(outcome.routes.spans.trip)) == 1


@pytest.mark.parametrize("every_s", [10, 60, HOUR_S])
def test_a_phone_that_is_always_on_has_a_trip_for_each_drive(town, every_s):
    rng, parts, start_ms, drives_ms = np.random.default_rng(1), [], START_MS, []
    for places in ("1GKJF1", "1GCBF1", "1GHLKG1"):
        parts.append(parked(town, "1", 8 * HOUR_S, every_s, rng, start_ms))
        drives_ms.append(parts[-1].time_ms[-1] + 10_000)
        parts.append(town.drive(places, speed_mps=8, noise_m=3, start_ms=drives_ms[-1], end=False))
        start_ms = parts[-1].time_ms[-1] + 10_000
    outcome = Outcome(
        town, ended(Observations.concat([*parts, parked(town, "1", 8 * HOUR_S, every_s, rng, start_ms)]))
    )
    trips = outcome.routes.spans.trip[outcome.routes.span_of_stretches()]
    metres = [outcome.routes.stretches.length_m[trips == trip].sum() for trip in np.unique(trips)]
    assert [m for m in metres if m > 30] == pytest.approx([600, 600, 760], abs=40)
    assert np.unique(outcome.routes.spans.trip)[-2:] == pytest.approx(drives_ms[1:], abs=30_000)


@pytest.mark.parametrize(("minutes", "trips"), [(4, 1), (6, 2)])
def test_a_stop_of_five_minutes_ends_a_trip(town, minutes, trips):
    there = town.drive("EF1", end=False)
    waiting = parked(town, "1", 60 * minutes, 5, np.random.default_rng(1), there.time_ms[-1] + 5000)
    onwards = town.drive("1GH", start_ms=waiting.time_ms[-1] + 5000, end=False)
    for parts in ([there, waiting, onwards], [there, onwards]):
        outcome = Outcome(town, ended(Observations.concat(parts)))
        assert (len(set(outcome.routes.spans.trip)), outcome.metres) == (trips, pytest.approx(480, abs=5))


@pytest.mark.parametrize("every_s", [1, 5, 60])
@pytest.mark.parametrize(
    ("tags", "kmh"),
    [
        ({"highway": "track"}, 60),
        ({"highway": "residential"}, 88),
        ({"highway": "tertiary"}, 130),
        ({"highway": "primary"}, 190),
        ({"route": "shuttle_train"}, 100),
    ],
)
def test_the_maps_speed_pushes_no_fix_off_the_only_road(tmp_path, tags, kmh, every_s):
    town = AsciiMap(
        tmp_path, "A--B--C--D\n         E", {"AB": tags, "BC": tags, "CDE": tags}, cell_m=(900, 900)
    )
    outcome = Outcome(town, town.drive("ADE", speed_mps=kmh / 3.6, every_s=every_s, noise_m=3))
    assert set(outcome.fixes.status) == {Status.MATCHED}
    assert outcome.metres == pytest.approx(town.length_m("ADE"), abs=20)


@pytest.mark.parametrize("hertz", [10, 25, 50])
def test_a_fast_receiver_gives_the_same_route(town, hertz):
    track = town.drive("AEFJKGHD", speed_mps=4, every_s=1 / hertz, noise_m=2)
    outcome = Outcome(town, track)
    assert outcome.ways[:7] == ["AEI", "EF1GH", "BFJ", "IJKL", "CGK", "EF1GH", "DHL"]
    assert outcome.metres == pytest.approx(town.length_m("AEFJKGHD"), rel=0.01)
    assert (outcome.fixes.status == Status.MATCHED).sum() == len(track) - 1

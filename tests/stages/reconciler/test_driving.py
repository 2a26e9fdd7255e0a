"""What real vehicles do that tidy tracks do not."""

import numpy as np
import pytest

from tests.support.ascii_map import MOTORWAY, RAMP, STREET, AsciiMap, ended
from tests.support.outcome import Outcome
from whichroad.messages.observations import Observations
from whichroad.messages.routes import Evidence, RoadClass, Status

BLOCK = """
A-------B-------C-------D
        |       |
        |       |
        E-------F
"""
BLOCK_WAYS = {"AB": STREET, "BC": STREET, "CD": STREET, "BEFC": STREET}
SEEDS = pytest.mark.parametrize("seed", range(5))


def standing(town, place, minutes, start_ms, every_s, noise_m, seed):
    count = round(minutes * 60 / every_s)
    errors, rng, kept = np.zeros((count, 2)), np.random.default_rng(seed), np.exp(-every_s / 30)
    for k in range(1, count):
        errors[k] = kept * errors[k - 1] + rng.normal(0, noise_m * np.sqrt(1 - kept**2), 2)
    lat, lon = town.degrees(town.places[place] + errors)
    time_ms = start_ms + 1000 * every_s * np.arange(1, count + 1)
    return Observations.of(count, vehicle="van", time_ms=time_ms, lat=lat, lon=lon)


@SEEDS
@pytest.mark.parametrize("every_s", [1, 10])
def test_half_an_hour_parked_adds_no_distance(tmp_path, every_s, seed):
    town = AsciiMap(tmp_path, BLOCK.replace("B-------C", "B---1---C"), BLOCK_WAYS)
    there = town.drive("AB1", every_s=every_s, end=False)
    parked = standing(town, "1", 30, there.time_ms[-1], every_s, 10, seed)
    onwards = town.drive("1CD", every_s=every_s, start_ms=parked.time_ms[-1] + 1000 * every_s)
    outcome = Outcome(town, Observations.concat([there, parked, onwards]))
    assert outcome.ways == ["AB", "BC", "CD"]
    assert outcome.metres == pytest.approx(town.length_m("AD"), abs=20)


@SEEDS
def test_a_u_turn_in_the_street_is_not_a_lap_of_the_block(tmp_path, seed):
    town = AsciiMap(tmp_path, BLOCK.replace("B-------C", "B-----1-C"), BLOCK_WAYS)
    outcome = Outcome(town, town.drive("AB1BA", noise_m=4, seed=seed, speed_mps=10))
    assert outcome.ways == ["AB", "BC", "AB"]
    assert outcome.metres == pytest.approx(town.length_m("A1A"), abs=60)


def test_reversing_on_a_one_way_street_invents_no_lap(tmp_path):
    ways = BLOCK_WAYS | {"BC": STREET | {"oneway": "yes"}}
    town = AsciiMap(tmp_path, BLOCK.replace("B-------C", "B---21--C"), ways, cell_m=(30, 30))
    outcome = Outcome(town, town.drive("AB12CD", speed_mps=4, noise_m=2))
    assert outcome.ways == ["AB", "BC", "CD"]
    assert town.length_m("AD") - 15 < outcome.metres < town.length_m("A12D") + 15


@pytest.mark.parametrize("every_s", [1, 10, 30])
def test_a_round_trip_keeps_its_length(tmp_path, every_s):
    town = AsciiMap(tmp_path, BLOCK, BLOCK_WAYS)
    outcome = Outcome(town, town.drive("ABCFEBA", every_s=every_s, noise_m=4, speed_mps=10))
    assert outcome.ways == ["AB", "BC", "BEFC", "AB"]
    assert outcome.metres == pytest.approx(town.length_m("ABCFEBA"), abs=25)


@SEEDS
def test_a_long_tunnel_stays_in_the_route(tmp_path, seed):
    drawing = """
    A----B------------------------------C----D
          E----------------------------F
    """
    ways = {"AB": MOTORWAY, "BC": MOTORWAY | {"tunnel": "yes"}, "CD": MOTORWAY, "BEFC": STREET}
    town = AsciiMap(tmp_path, drawing, ways, cell_m=(150, 60))
    track = town.drive("ABCD", speed_mps=28, noise_m=5, seed=seed, end=False)
    west, east = (town.degrees(town.places[portal])[1] for portal in "BC")
    outcome = Outcome(town, ended(track[(track.lon < west) | (track.lon > east)]))
    assert outcome.ways == ["AB", "BC", "CD"]
    assert outcome.metres_on("BC") == pytest.approx(town.length_m("BC"), rel=0.01)
    assert set(outcome.stretches.evidence[outcome.stretches.tunnel]) == {Evidence.INFERRED}


def test_a_ferry_is_followed_though_it_strays_from_its_line(tmp_path):
    drawing = """
    A------B--------------------C------D
                    1
    """
    town = AsciiMap(
        tmp_path, drawing, {"AB": STREET, "BC": {"route": "ferry", "motorcar": "yes"}, "CD": STREET}
    )
    outcome = Outcome(town, town.drive("AB1CD", speed_mps=5, every_s=10, noise_m=4))
    assert outcome.ways == ["AB", "BC", "CD"]
    assert set(outcome.stretches.road_class) == {RoadClass.SECONDARY, RoadClass.FERRY}


@SEEDS
@pytest.mark.parametrize("every_s", [1, 10, 30])
def test_a_road_missing_from_the_map_is_unmatched_and_no_detour(tmp_path, every_s, seed):
    drawing = """
    A---------B                   C---------D
              |                   |
              |                   |
              |                   |
              |                   |
              |                   |
              E-------------------F
    """
    town = AsciiMap(tmp_path, drawing, {"AB": STREET, "BEFC": STREET, "CD": STREET})
    outcome = Outcome(town, town.drive("ABCD", every_s=every_s, noise_m=5, seed=seed))
    assert [way for way in outcome.ways if way != "BEFC"] == ["AB", "-", "CD"]
    assert outcome.metres_on("BEFC") < 30
    assert outcome.metres == pytest.approx(town.length_m("AD"), rel=0.1)


@pytest.mark.parametrize("every_s", [1, 5, 15])
def test_driving_against_a_one_way_is_told_as_driven(tmp_path, every_s):
    town = AsciiMap(tmp_path, BLOCK, BLOCK_WAYS | {"BC": STREET | {"oneway": "yes"}})
    assert Outcome(town, town.drive("DCBA", every_s=every_s, noise_m=4, speed_mps=9)).ways == [
        "CD",
        "BC",
        "AB",
    ]


def test_with_no_fix_to_say_otherwise_a_one_way_is_obeyed(tmp_path):
    town = AsciiMap(tmp_path, BLOCK, BLOCK_WAYS | {"BC": STREET | {"oneway": "yes"}})
    track = town.drive("DCFEBA", speed_mps=10, end=False)
    west, east = (town.degrees(town.places[corner])[1] for corner in "BC")
    outcome = Outcome(town, ended(track[(track.lon < west - 1e-4) | (track.lon > east + 1e-4)]))
    assert outcome.ways == ["CD", "BEFC", "AB"]


def test_with_no_fix_to_say_otherwise_a_banned_turn_is_not_taken(tmp_path):
    drawing = """
              E-F
    A---------B-C
              |
              |
              |
              |
              |
              D
    """
    ways = {"AB": STREET, "BD": STREET, "BCFEB": STREET | {"oneway": "yes"}}
    banned = [("no_right_turn", "AB", "B", "BD")]
    routes = []
    for name, restrictions in (("free", []), ("banned", banned)):
        (tmp_path / name).mkdir()
        town = AsciiMap(tmp_path / name, drawing, ways, cell_m=(30, 40), restrictions=restrictions)
        routes.append(Outcome(town, town.drive("ABCFEBD", speed_mps=8)[np.r_[:6, -5:0]]).ways)
    assert routes == [["AB", "BD"], ["AB", "BCFEB", "BD"]]


def test_leaving_the_extract_and_coming_back(tmp_path):
    drawing = """
    A----B                              1
    |
    C----D                              2
    """
    town = AsciiMap(tmp_path, drawing, {"AB": STREET, "AC": STREET, "CD": STREET}, cell_m=(200, 200))
    outcome = Outcome(town, town.drive("AB12DC", every_s=10, noise_m=4))
    assert outcome.ways == ["AB", "-", "CD"]
    assert (outcome.fixes.status == Status.OFF_MAP).mean() > 0.6


@SEEDS
def test_a_steady_offset_towards_the_next_road_does_not_move_the_vehicle(tmp_path, seed):
    drawing = """
    A---------B---------------------------C---------D
                E-----------------------F
    """
    ways = {"ABCD": MOTORWAY, "BE": RAMP, "EF": STREET, "FC": RAMP}
    town = AsciiMap(tmp_path, drawing, ways, cell_m=(80, 30))
    track = town.drive("ABCD", speed_mps=30, shift_m=(0, -17), noise_m=3, seed=seed)
    assert Outcome(town, track).ways == ["ABCD"]


def test_a_heading_tells_the_carriageways_apart_at_the_first_fix(tmp_path):
    town = AsciiMap(
        tmp_path, "A-------B\n1-------2\nD-------C", {"AB": MOTORWAY, "CD": MOTORWAY}, cell_m=(99, 8)
    )
    track = town.drive("12", end=False)[3:4]
    for heading, way in ((90, "AB"), (270, "CD")):
        outcome = track.with_columns(heading_deg=np.float32([heading]), speed_mps=np.float32([25]))
        assert town.ways_of(Outcome(town, ended(outcome)).fixes.way_id) == [way]

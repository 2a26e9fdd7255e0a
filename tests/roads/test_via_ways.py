"""A dual carriageway with two gaps, at the first of which U-turns are banned."""

import pytest

from tests.support.ascii_map import STREET, AsciiMap
from tests.support.outcome import Outcome
from whichroad.roads import graph

DRAWING = """
          N

A---------B---C
          M
F---------E---D

          S
"""
ONE_WAY = STREET | {"oneway": "yes"}
WAYS = dict.fromkeys(["AB", "BCDE", "EF"], ONE_WAY) | dict.fromkeys(["NB", "MB", "ME", "ES"], STREET)
NO_U_TURN = ("no_u_turn", "AB", ["MB", "ME"], "EF")


def town_with(tmp_path, *restrictions):
    return AsciiMap(tmp_path, DRAWING, WAYS, cell_m=(25, 20), restrictions=restrictions)


def is_allowed(town, *ways):
    """Walks the graph from every edge of the first way that is no copy."""
    road_map = town.open()
    edges, turns, _ = road_map.graph[:3]
    way_id = road_map.arrays.ways["id"][edges["way"]]
    reached = [edge for edge in range(2 * road_map.graph.road_count) if way_id[edge] == town.way_ids[ways[0]]]
    for way in ways[1:]:
        onward = (
            turns[edges["first_turn"][edge] : edges["first_turn"][edge + 1]].tolist() for edge in reached
        )
        allowed = [edge for its in onward for edge, kind in its if not kind & graph.FORBIDDEN]
        reached = [edge for edge in allowed if way_id[edge] == town.way_ids[way]]
    return bool(reached)


@pytest.mark.parametrize(
    ("restrictions", "banned"),
    [
        ([], []),
        ([NO_U_TURN], ["AB MB ME EF"]),
        ([("no_u_turn", "AB", ["ME", "MB"], "EF")], ["AB MB ME EF"]),
        ([("only_straight_on", "AB", ["MB", "ME"], "EF")], ["AB MB ME ES"]),
        ([NO_U_TURN, ("no_straight_on", "MB", ["ME"], "ES")], ["AB MB ME EF", "AB MB ME ES", "NB MB ME ES"]),
        ([NO_U_TURN, ("no_straight_on", "ME", "E", "ES")], ["AB MB ME EF", "AB MB ME ES", "NB MB ME ES"]),
        ([("no_u_turn", "AB", ["ME"], "EF")], []),
    ],
)
def test_a_ban_holds_only_for_who_came_that_way(tmp_path, restrictions, banned):
    town = town_with(tmp_path, *restrictions)
    routes = ["AB MB ME EF", "AB MB ME ES", "NB MB ME EF", "NB MB ME ES", "ES ME MB NB"]
    assert [route for route in routes if not is_allowed(town, *route.split())] == banned


@pytest.mark.parametrize(("restrictions", "ways"), [([], ["MB", "ME"]), ([NO_U_TURN], ["BCDE"])])
def test_between_sparse_fixes_the_route_obeys_it(tmp_path, restrictions, ways):
    town = town_with(tmp_path, *restrictions)
    track = town.drive("ABEF", speed_mps=9, every_s=20)
    assert Outcome(town, track).ways == ["AB", *ways, "EF"]


@pytest.mark.parametrize("route", ["ABEF", "NS", "MS"])
def test_dense_fixes_are_believed_and_the_copies_cast_no_doubt(tmp_path, route):
    outcomes = []
    for restrictions in ([], [NO_U_TURN]):
        town = town_with(tmp_path, *restrictions)
        outcomes.append(Outcome(town, town.drive(route, speed_mps=5, every_s=1)))
    plain, restricted = outcomes
    assert restricted.ways == plain.ways
    if route != "ABEF":
        assert restricted.stretches.confidence == pytest.approx(plain.stretches.confidence, abs=0.02)

"""Each scene decides a case that GPS alone gets wrong, and a bad camera decides nothing."""

import numpy as np
import pytest

from tests.support.ascii_map import MOTORWAY, RAMP, STREET, AsciiMap, ended, seeing
from tests.support.outcome import Outcome
from whichroad.messages.observations import NO_SCORE, Observations
from whichroad.messages.routes import Camera, Evidence, Status

# The fixes run along 1-2, halfway between the roads.
PARALLEL = """
A----------------------------------------B
     1------------------------------2
C----------------------------------------D
"""
# Shifts at which GPS alone takes that road. Trips seldom start on a motorway, so the balance lies north.
NORTH, SOUTH = (0, 4), (0, 2)
FAST_STREET = STREET | {"maxspeed": "90"}


def parallel(tmp_path, north=MOTORWAY, south=FAST_STREET, **options):
    return AsciiMap(tmp_path, PARALLEL, {"AB": north, "CD": south}, cell_m=(100, 12), **options)


def without_fixes(track, rows):
    return track.with_columns(lat=np.where(rows, np.nan, track.lat), lon=np.where(rows, np.nan, track.lon))


def between(town, track, west, east):
    low, high = (town.degrees(town.places[place])[1] for place in (west, east))
    return (track.lon > low) & (track.lon < high)


@pytest.mark.parametrize(
    ("scene", "nearer", "wrong", "right"),
    [("highway", SOUTH, "CD", "AB"), ("road", NORTH, "AB", "CD"), ("settlement", NORTH, "AB", "CD")],
)
def test_the_view_picks_between_parallel_roads(tmp_path, scene, nearer, wrong, right):
    town = parallel(tmp_path)
    drive = {"speed_mps": 24, "every_s": 10, "shift_m": nearer, "noise_m": 5}
    assert Outcome(town, town.drive("12", **drive)).ways == [wrong]
    outcome = Outcome(town, town.drive("12", scene=scene, **drive))
    assert outcome.ways == [right]
    assert Evidence.CAMERA in outcome.stretches.evidence
    assert outcome.stretches.rival_point_count.sum() > 0


def test_a_fast_trunk_road_that_looks_like_a_highway_is_left_alone(tmp_path):
    town = parallel(tmp_path, south={"highway": "trunk", "oneway": "yes", "maxspeed": "110", "lanes": "2"})
    drive = {"speed_mps": 28, "every_s": 10, "shift_m": SOUTH, "noise_m": 5}
    assert Outcome(town, town.drive("12", **drive)).ways == ["CD"]
    assert Outcome(town, town.drive("12", scene="highway", **drive)).ways == ["CD"]


def test_dense_traffic_explains_a_slow_motorway(tmp_path):
    town = parallel(tmp_path)
    drive = {"speed_mps": 4, "every_s": 30, "shift_m": (0, 1), "noise_m": 2}
    assert Outcome(town, town.drive("12", **drive)).ways == ["CD"]
    assert Outcome(town, town.drive("12", scene="dense_traffic", **drive)).ways == ["AB"]


FORK = """
A---------B-------1-----2-------C---------D
           E-------------------F
"""


def fork(tmp_path, upper, lower, **options):
    ways = {"AB": STREET, "BC": STREET | upper, "CD": STREET, "BEFC": STREET | lower}
    return AsciiMap(tmp_path, FORK, ways, cell_m=(60, 20), **options)


def test_views_with_no_fix_put_the_vehicle_in_the_tunnel(tmp_path):
    town = fork(tmp_path, {}, {"tunnel": "yes"})
    track = town.drive("ABEFCD", end=False)
    inside = between(town, track, "B", "C")
    assert Outcome(town, ended(track[~inside])).ways == ["AB", "BC", "CD"]
    outcome = Outcome(town, ended(without_fixes(seeing(track, "tunnel", inside), inside)))
    assert outcome.ways == ["AB", "BEFC", "CD"]
    assert set(outcome.fixes.status[inside]) == {Status.NO_FIX}
    assert town.way_ids["BEFC"] in outcome.fixes.way_id[inside]


def test_a_tunnel_exit_says_where_the_vehicle_has_been(tmp_path):
    town = fork(tmp_path, {}, {"tunnel": "yes"})
    track = town.drive("ABEFCD", end=False)
    inside = between(town, track, "B", "C")
    leaving = np.flatnonzero(inside)[-1]
    seen = without_fixes(seeing(track, "tunnel_exit", [leaving], nats=6), inside)
    assert Outcome(town, ended(track[~inside])).ways == ["AB", "BC", "CD"]
    assert Outcome(town, ended(seen[~inside | (np.arange(len(track)) == leaving)])).ways == [
        "AB",
        "BEFC",
        "CD",
    ]


def test_a_toll_booth_puts_the_vehicle_on_the_toll_road(tmp_path):
    town = fork(tmp_path, {}, {"toll": "yes"}, nodes={"F": {"barrier": "toll_booth"}})
    track = town.drive("ABEFCD", every_s=10, shift_m=(0, 16), end=False)
    at_booth = np.flatnonzero(~between(town, track, "A", "F"))[1]
    assert Outcome(town, ended(track)).ways == ["AB", "BC", "CD"]
    assert Outcome(town, ended(seeing(track, "toll_booth", [at_booth], nats=6))).ways == ["AB", "BEFC", "CD"]


def test_an_overpass_warns_that_the_fixes_will_stray(tmp_path):
    drawing = """
    A-------------------B-----C-------------------D
                         E---F
    """
    town = AsciiMap(tmp_path, drawing, {"ABCD": STREET, "BEFC": STREET}, cell_m=(50, 35))
    track = town.drive("ABEFCD", noise_m=2, end=False)
    strayed = between(town, track, "B", "C")
    assert "BEFC" in Outcome(town, ended(track)).ways
    assert Outcome(town, ended(seeing(track, "overpass", strayed))).ways == ["ABCD"]


# A long way alone on a motorway and on a street, where GPS is sure, and then between the two.
SCHOOL = """
A--------------------------------------B
                                        C----------------------------------------D-------------------E
                                                                                    1-------------2
                                                                                 F-------------------G
"""


def schooled(tmp_path, on_motorway, on_street, contested):
    """The vehicle ends on the street, with its fixes nearer to it than to the motorway."""
    ways = {"AB": MOTORWAY, "BC": RAMP, "CD": FAST_STREET, "DE": FAST_STREET, "FG": MOTORWAY, "DF": RAMP}
    town = AsciiMap(tmp_path, SCHOOL, ways, cell_m=(300, 12))
    track = town.drive("ABCD12", speed_mps=24, every_s=10, noise_m=5, shift_m=(0, 3), end=False)
    for scene, rows in (
        (on_motorway, slice(None)),
        (on_street, between(town, track, "B", "D")),
        (contested, between(town, track, "D", "E")),
    ):
        track = seeing(track, scene, rows, nats=6)
    return town, track


def test_a_camera_that_was_right_is_believed(tmp_path):
    town, track = schooled(tmp_path, "highway", "road", "highway")
    outcome = Outcome(town, ended(track))
    assert (outcome.ways[-1], outcome.routes.spans.camera[-1]) == ("FG", Camera.TRUSTED)


@pytest.mark.parametrize("seen", [("road", "highway"), ("highway", "highway")], ids=["reversed", "one view"])
def test_a_camera_that_was_wrong_is_ignored_and_flagged(tmp_path, seen):
    town, track = schooled(tmp_path, *seen, "highway")
    outcome = Outcome(town, ended(track))
    assert (outcome.ways[-1], outcome.routes.spans.camera[-1]) == ("DE", Camera.WRONG)


def test_a_frozen_camera_is_ignored_and_flagged(tmp_path):
    town, track = schooled(tmp_path, "highway", "highway", "highway")
    track.payload[:] = b"the same frame"
    outcome = Outcome(town, ended(track))
    assert (outcome.ways[-1], outcome.routes.spans.camera[-1]) == ("DE", Camera.FROZEN)


def test_a_covered_camera_is_flagged(tmp_path):
    town, track = schooled(tmp_path, "highway", "road", "road")
    track.scores[:] = NO_SCORE
    outcome = Outcome(town, ended(track))
    assert (outcome.ways[-1], outcome.routes.spans.camera[-1]) == ("DE", Camera.COVERED)


def test_ten_times_the_frames_are_not_ten_times_the_evidence(tmp_path):
    town = parallel(tmp_path)
    views = town.drive("12", speed_mps=24, every_s=1, scene="highway", end=False)
    rows = np.arange(len(views))
    views = without_fixes(views, rows % 10 > 0)[:41]
    sparse, dense = (Outcome(town, ended(track)).fixes.p_motorway[-1] for track in (views[::10], views))
    assert np.log(dense / (1 - dense)) == pytest.approx(np.log(sparse / (1 - sparse)), rel=0.25)


def test_views_from_another_device_join_the_fixes_by_time(tmp_path):
    town = parallel(tmp_path)
    drive = {"speed_mps": 24, "every_s": 10, "shift_m": SOUTH, "noise_m": 5, "end": False}
    fixes = town.drive("12", **drive)
    views = without_fixes(town.drive("12", scene="highway", **drive), True)
    stream = Observations.concat([fixes, views.with_columns(time_ms=views.time_ms + 1300)])
    assert Outcome(town, ended(stream[np.argsort(stream.time_ms)])).ways == ["AB"]

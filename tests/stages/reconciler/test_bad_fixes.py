"""Which fix is wrong, this one or its neighbours, is decided by the evidence on both sides."""

import numpy as np
import pytest

from tests.support.ascii_map import MOTORWAY, STREET, AsciiMap, ended
from tests.support.outcome import Outcome
from tests.support.trouble import moved, repeating
from whichroad.messages.observations import Observations
from whichroad.messages.routes import Evidence, Status
from whichroad.roads.geodesy import metres_between

TOWN = """
A----B----C
     |    |
D----E----F----G
"""
WAYS = dict.fromkeys(["AB", "BC", "BE", "CF", "DE", "EF", "FG"], STREET)
ROUTE = ["AB", "BE", "EF", "FG"]
RATES = pytest.mark.parametrize("every_s", [1, 10, 30])


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return AsciiMap(tmp_path_factory.mktemp("town"), TOWN, WAYS, cell_m=(300, 400))


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def drive(town, every_s):
    return town.drive("ABEFG", every_s=every_s, noise_m=3, end=False)


def assert_whole_route(town, outcome, within_m=20):
    assert outcome.ways == ROUTE
    assert outcome.metres == pytest.approx(town.length_m("ABEFG"), abs=within_m)


@RATES
@pytest.mark.parametrize("metres", [2500, 30_000])
@pytest.mark.parametrize("repeats", [1, 2])
def test_a_stale_first_position_is_the_jump(town, rng, every_s, metres, repeats):
    track = drive(town, every_s)
    stale = moved(track[[0] * repeats], [0], metres, rng)
    stale = repeating(stale, slice(None), 0).with_columns(
        time_ms=stale.time_ms - 5000 * np.arange(repeats, 0, -1)
    )
    outcome = Outcome(town, ended(Observations.concat([stale, track])))
    assert_whole_route(town, outcome)
    assert outcome.fixes.status.tolist() == [Status.JUMP] * repeats + [Status.MATCHED] * len(track)


@RATES
@pytest.mark.parametrize("every", [2, 3, 5])
def test_echoes_of_the_first_position_are_jumps(town, every_s, every):
    outcome = Outcome(town, ended(repeating(drive(town, every_s), slice(every, -1, every), 0)))
    assert_whole_route(town, outcome)
    assert set(outcome.fixes.status[10 * every : -1 : every]) <= {Status.JUMP}


@RATES
def test_fixes_that_say_they_are_coarse_add_nothing(town, rng, every_s):
    track = drive(town, every_s)
    rows = np.isin(np.arange(len(track)), [3, 4, 5, 6, 7, 10])
    outcome = Outcome(
        town, ended(moved(track, rows, 1100, rng).with_columns(accuracy_m=np.float32(5 + 1200 * rows)))
    )
    assert outcome.metres == pytest.approx(town.length_m("ABEFG"), abs=20)
    assert ((outcome.fixes.status == Status.JUMP) == rows).all()


def test_a_coarse_first_fix_adds_nothing_however_slowly_the_next_follows(town, rng):
    track = drive(town, 10)
    first = moved(track[:1], [0], 900, rng).with_columns(time_ms=track.time_ms[:1] - 120_000)
    first = first.with_columns(accuracy_m=np.float32([1500]))
    assert_whole_route(town, Outcome(town, ended(Observations.concat([first, track]))))


@pytest.mark.parametrize("every_s", [1, 5, 10, 30])
def test_two_devices_under_one_name_drive_the_route_once(town, every_s):
    one, other = (town.drive("ABEFG", every_s=every_s, noise_m=3, seed=seed, end=False) for seed in (1, 2))
    both = Observations.concat([one, other.with_columns(time_ms=other.time_ms + 20_300)])
    outcome = Outcome(town, ended(both[np.argsort(both.time_ms)]))
    assert outcome.metres == pytest.approx(town.length_m("ABEFG"), rel=0.06)


@pytest.mark.parametrize("factor", [3.6, 1.94, 1 / 1.94])
def test_speeds_in_the_wrong_unit_overrule_no_fix(town, factor):
    track = drive(town, 10)
    track.speed_mps[:] = 14 * factor
    outcome = Outcome(town, ended(track))
    assert_whole_route(town, outcome)
    assert outcome.fixes.speed_mps == pytest.approx(track.speed_mps, abs=0.01)


@RATES
@pytest.mark.parametrize("speed_mps", [0, 25, np.nan])
@pytest.mark.parametrize("tunnel_cell_m", [90, 600])
def test_a_receiver_that_freezes_in_a_tunnel_leaves_a_gap(tmp_path, every_s, speed_mps, tunnel_cell_m):
    ways = {"AB": MOTORWAY, "BC": MOTORWAY | {"tunnel": "yes", "toll": "yes"}, "CD": MOTORWAY}
    town = AsciiMap(tmp_path, f"A{'-' * 19}B{'-' * 29}C{'-' * 19}D", ways, cell_m=(tunnel_cell_m, 50))
    track = town.drive("AD", speed_mps=25, every_s=every_s, noise_m=3, end=False)
    west, east = (town.degrees(town.places[portal])[1] for portal in "BC")
    inside = np.flatnonzero((track.lon > west) & (track.lon < east))
    track.speed_mps[:], track.speed_mps[inside] = speed_mps if np.isnan(speed_mps) else 25, speed_mps
    outcome = Outcome(town, ended(repeating(track, inside, inside[0] - 1)))
    assert outcome.ways == ["AB", "BC", "CD"]
    assert outcome.metres == pytest.approx(town.length_m("AD"), abs=20)
    assert set(outcome.stretches.evidence[outcome.stretches.tunnel]) == {Evidence.INFERRED}
    if len(inside) * every_s < 300:  # or the start of it is final before the receiver thaws
        assert (outcome.fixes.status[inside[6:]] == Status.JUMP).all()


def test_a_leap_that_both_sides_bear_out_is_believed_and_is_no_distance(town):
    there, elsewhere = town.drive("AB", end=False), town.drive("FG", end=False)
    elsewhere.time_ms[:] += there.time_ms[-1] - there.time_ms[0] + 5000
    outcome = Outcome(town, ended(Observations.concat([there, elsewhere])))
    assert outcome.metres == pytest.approx(3000, abs=80)
    assert (outcome.fixes.status != Status.MATCHED).sum() <= 1


@RATES
def test_a_matched_fix_is_near_its_road(town, rng, every_s):
    track = drive(town, every_s)
    fixes = Outcome(town, ended(moved(track, slice(2, None, 4), rng.uniform(0, 600, len(track)), rng))).fixes
    offset_m = metres_between(fixes.lat, fixes.lon, fixes.road_lat, fixes.road_lon)
    assert offset_m[fixes.status == Status.MATCHED].max() < 200 < np.nanmax(offset_m)


@pytest.mark.parametrize("every_s", [1, 5, 10])
def test_of_two_devices_the_one_that_moves_is_the_vehicle(town, rng, every_s):
    moving = drive(town, every_s)
    depot = moved(repeating(moving, slice(None), 0), slice(None), rng.rayleigh(3, len(moving)), rng)
    both = Observations.concat([moving, depot.with_columns(time_ms=depot.time_ms - 400)])
    assert Outcome(town, ended(both[np.argsort(both.time_ms)])).metres > 0.8 * town.length_m("ABEFG")


@pytest.mark.parametrize("repeats", [1, 2, 10])
@pytest.mark.parametrize("silence_s", [1800, 36_000])
def test_a_receiver_that_wakes_with_its_old_position_loses_no_gap(tmp_path, repeats, silence_s):
    town = AsciiMap(tmp_path, "A-B           C-D", {"AB": STREET, "CD": STREET}, cell_m=(1000, 50))
    before = town.drive("AB", noise_m=3, end=False)
    woken_ms = before.time_ms[-1] + 1000 * (silence_s + np.arange(repeats))
    after = town.drive("CD", noise_m=3, every_s=1, start_ms=woken_ms[-1] + 1000)
    outcome = Outcome(
        town, Observations.concat([before, before[[-1] * repeats].with_columns(time_ms=woken_ms), after])
    )
    assert outcome.stretches.length_m[outcome.stretches.evidence == Evidence.GAP].sum() == pytest.approx(
        12_000, abs=200
    )


def test_a_cell_towers_position_for_minutes_on_end_moves_no_parked_vehicle(town, rng):
    arrival = town.drive("AB", noise_m=3, end=False)
    night = arrival[[-1] * 720].with_columns(time_ms=arrival.time_ms[-1] + 10_000 * np.arange(1, 721))
    night, rows = moved(night, slice(None), rng.rayleigh(4, 720), rng), np.arange(720) % 120 // 30 == 2
    night.lat[rows], night.lon[rows] = town.degrees(town.places["B"] + [780, 0])
    assert Outcome(town, ended(Observations.concat([arrival, night]))).metres == pytest.approx(1500, abs=30)

"""Fixes that share a time: from a coarse clock, a stopped one, or two devices."""

from datetime import UTC, datetime
from functools import partial

import numpy as np
import pytest

import whichroad
from tests.support.ascii_map import STREET, AsciiMap
from whichroad.ingest.tracks import collect
from whichroad.ingest.tracks.observations import read_tracks
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.row_order import own_times
from whichroad.messages.steps import METRES_PER_DEGREE
from whichroad.results.spill import Spill

T_MS = 1_772_438_400_000
DRAWING = """
A---------B    E---------F
          |    |
          C----D
"""


def northwards(time_ms, metres):
    """Each row's own time, of rows in the sender's order."""
    time_ms, lat = np.asarray(time_ms), 45 + np.asarray(metres) / METRES_PER_DEGREE
    order = np.argsort(time_ms, kind="stable")
    own = own_times(np.zeros(len(lat)), time_ms[order], lat[order], np.full(len(lat), 16.0))
    return own[np.argsort(order)]


def samples(path, **options):
    rows = Observations.concat(list(read_tracks([path], **options)))
    return rows[rows.kind == Kind.SAMPLE]


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(
    ("step_ms", "tick_ms"), [(5000, 60_000), (30_000, 60_000), (100, 1000), (20, 1000), (10_000, 600_000)]
)
def test_a_coarse_clock_gives_the_true_times_back(step_ms, tick_ms, newest_first):
    true_ms = np.arange(0, 5 * tick_ms, step_ms)[:: -1 if newest_first else 1]
    assert northwards(T_MS + true_ms // tick_ms * tick_ms, true_ms * 0.025).tolist() == list(T_MS + true_ms)


@pytest.mark.parametrize("missing_s", [range(60, 87), range(70, 97), range(45, 72)])
def test_fixes_missing_under_a_coarse_clock_leave_time_to_drive_the_hole(missing_s):
    true_s = np.setdiff1d(np.arange(240), missing_s)
    own_ms = northwards(T_MS + true_s // 60 * 60_000, true_s * 30.0)
    assert (np.diff(true_s * 30.0) / np.diff(own_ms / 1000)).max() < 60


def test_rows_that_came_twice_still_share_their_times():
    true_ms = np.tile(np.arange(0, 180_000, 5000), 2)
    assert northwards(true_ms // 60_000 * 60_000, true_ms * 0.02).tolist() == list(true_ms)


def test_a_clock_that_sticks_stays_behind_its_next_time():
    true_ms = np.arange(0, 200_000, 1000)
    stuck_ms = np.where((true_ms > 50_000) & (true_ms < 150_000), 50_000, true_ms)
    assert northwards(stuck_ms, true_ms * 0.03) == pytest.approx(true_ms, abs=2)


def test_a_route_with_one_time_may_come_back_over_its_own_points():
    metres = [*range(0, 1000, 100), *range(1000, -1, -100)]
    assert np.diff(northwards([T_MS] * len(metres), metres)) == pytest.approx(7200, abs=1)


@pytest.mark.parametrize("ahead_m", [3, -400, 5000], ids=["one vehicle", "clocks apart", "two vehicles"])
def test_two_devices_under_one_name_are_not_one_path(ahead_m):
    time_ms = np.arange(0, 300_000, 10_000).repeat(2)
    assert northwards(time_ms, time_ms * 0.02 + np.tile([0, ahead_m], 30)).tolist() == list(time_ms)


@pytest.mark.parametrize("at", [5, 10])
def test_a_wild_fix_at_another_fixs_time_gets_none_of_its_own(at):
    time_ms, metres = np.arange(10) * 10_000, np.arange(10) * 200
    time_ms, metres = np.insert(time_ms, at, time_ms[at - 1]), np.insert(metres, at, 9000)
    assert northwards(time_ms, metres).tolist() == list(time_ms)


@pytest.mark.parametrize("tick_s", [60, 86_400], ids=["cut to the minute", "all equal"])
def test_files_and_arrays_give_the_whole_distance(tmp_path, tick_s):
    town = AsciiMap(tmp_path, DRAWING, {"ABCDEF": STREET}, cell_m=(150, 200))
    track = town.drive("ABCDEF", start_ms=T_MS, end=False)
    seconds = track.time_ms // 1000 // tick_s * tick_s
    lines = (
        f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%MZ},{lat},{lon}\n"
        for second, lat, lon in zip(seconds, track.lat, track.lon, strict=True)
    )
    (path := tmp_path / "van.csv").write_text("time,lat,lon\n" + "".join(lines))
    result = whichroad.match(town.path, seconds, track.lat, track.lon)
    assert set(result.fixes["status"]) == {"matched"}
    assert result.stretches["length_m"].sum() == pytest.approx(town.length_m("ABCDEF"), rel=0.01)
    assert samples(path).time_ms.tolist() == result.fixes["time"].astype(np.int64).tolist()


def test_a_file_too_large_for_memory_is_timed_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(collect, "Spill", partial(Spill, run_rows=1000))
    true_ms = T_MS + 100 * np.arange(100_000)
    lines = (f"{ms // 1000},{45 + k * 2e-5:.6f},16.000000\n" for k, ms in enumerate(true_ms))
    (path := tmp_path / "van.csv").write_text("time,lat,lon\n" + "".join(lines))
    assert np.array_equal(samples(path).time_ms, true_ms)

"""What real streams do: repeat, jump, come late and carry wrong clocks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.ascii_map import MOTORWAY, RAMP, START_MS, STREET, AsciiMap, ended, seeing
from tests.support.outcome import Outcome
from tests.support.tables import assert_same
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.routes import Status
from whichroad.messages.times import ROLLOVER_MS
from whichroad.stages.reconciler.stream.settling import LONGEST_WAIT_MS, REORDER_MS

DRAWING = """
A----------B------------------------------C----------D
            E---------G--------H---------F
                      |        |
                      I--------J
"""
WAYS = {"ABCD": MOTORWAY, "BE": RAMP, "FC": RAMP, "EGHF": STREET, "GIJH": STREET}
ROUTE = ["ABCD", "BE", "EGHF", "GIJH", "EGHF", "FC", "ABCD"]
HOUR_MS = 3_600_000


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return AsciiMap(tmp_path_factory.mktemp("town"), DRAWING, WAYS, cell_m=(400, 60))


@pytest.fixture(scope="module")
def track(town):
    return seeing(town.drive("ABEGIJHFCD", noise_m=8, speed_mps=15, end=False), "road", slice(70, 230, 3))


@pytest.fixture(scope="module")
def clean(town, track):
    outcome = Outcome(town, ended(track))
    assert outcome.ways == ROUTE
    return outcome


def inserted(track, row, **columns):
    extra = track[row : row + 1].with_columns(**{name: np.array([value]) for name, value in columns.items()})
    return Observations.concat([track[: row + 1], extra, track[row + 1 :]])


def tick(now_ms):
    return Observations.of(1, kind=Kind.TICK, received_ms=now_ms)


@pytest.mark.parametrize("batch_rows", [1, 7])
def test_the_size_of_batches_changes_nothing(town, track, clean, batch_rows):
    outcome = Outcome(town, ended(track), batch_rows)
    assert_same(outcome.fixes, clean.fixes)
    assert_same(outcome.stretches, clean.stretches)
    assert 0 < outcome.largest_state < 4096


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([1, 7, 2000]))
def test_disorder_within_the_window_changes_no_final_route(town, track, clean, seed, batch_rows):
    delays = np.random.default_rng(seed).uniform(0, REORDER_MS, len(track))
    outcome = Outcome(town, ended(track[np.argsort(track.time_ms + delays)]), batch_rows)
    assert_same(outcome.stretches, clean.stretches)


def test_duplicates_are_counted_and_change_nothing(town, track, clean):
    outcome = Outcome(town, ended(track[np.repeat(np.arange(len(track)), 2)]))
    assert_same(outcome.stretches, clean.stretches)
    assert outcome.routes.set_aside.status.tolist() == [Status.DUPLICATE] * len(track)


@pytest.mark.parametrize(
    ("columns", "status"),
    [
        ({"lat": 0.0, "lon": 0.0, "time_ms": START_MS + 51_000}, Status.INVALID_POSITION),
        ({"lat": 91.0, "time_ms": START_MS + 51_000}, Status.INVALID_POSITION),
        ({"time_ms": START_MS + 20 * 365 * 24 * HOUR_MS}, Status.BAD_TIME),
        ({"time_ms": -5}, Status.BAD_TIME),
    ],
)
def test_an_impossible_fix_is_set_aside_and_blocks_nothing(town, track, clean, columns, status):
    outcome = Outcome(town, ended(inserted(track, 10, **columns)), 7)
    assert_same(outcome.stretches, clean.stretches)
    assert outcome.routes.set_aside.status.tolist() == [status]


def test_one_time_hours_ahead_does_not_make_the_rest_late(town, track, clean):
    outcome = Outcome(town, ended(inserted(track, 10, time_ms=START_MS + 5 * HOUR_MS)), 1)
    assert not outcome.rejects
    assert outcome.metres - outcome.metres_on("-") == pytest.approx(clean.metres, abs=1)


@pytest.mark.parametrize("degrees", [0.01, 3.0])
def test_a_jump_adds_no_distance(town, track, clean, degrees):
    lat = track.lat.copy()
    lat[30] += degrees
    outcome = Outcome(town, ended(track.with_columns(lat=lat)))
    assert (outcome.ways, outcome.fixes.status[30]) == (ROUTE, Status.JUMP)
    assert outcome.metres == pytest.approx(clean.metres, abs=5)


def test_a_gps_week_rollover_is_mended_and_counted(town, track, clean):
    rolled = np.arange(len(track)) >= 100
    stream = ended(track)
    outcome = Outcome(
        town, stream.with_columns(time_ms=stream.time_ms - ROLLOVER_MS * np.append(rolled, False))
    )
    assert_same(outcome.stretches, clean.stretches)
    assert outcome.routes.answers.rolled_over.sum() == rolled.sum()


def test_a_fix_for_a_time_that_is_final_is_too_late(town, track, clean):
    stray = track[20:21].with_columns(time_ms=track.time_ms[20:21] + 1)
    outcome = Outcome(town, Observations.concat([ended(track), stray]))
    assert outcome.routes.set_aside.status.tolist() == [Status.TOO_LATE]
    assert_same(outcome.stretches, clean.stretches)


def test_a_tick_publishes_a_quiet_vehicles_tail_and_changes_no_final_route(town, track, clean):
    paused = Observations.concat([track[:100], tick(track.received_ms[99] + HOUR_MS)])
    assert Outcome(town, paused, 1).fixes.time_ms.tolist() == track.time_ms[:100].tolist()
    resumed = Outcome(town, Observations.concat([paused, ended(track[100:])]), 1)
    assert_same(resumed.stretches, clean.stretches)


def test_a_quiet_vehicles_route_is_final_after_a_day_and_its_state_is_gone_after_a_year(town, track):
    ticks = [tick(track.received_ms[-1] + hours * HOUR_MS) for hours in (1, 26, 24 * 368)]
    outcome = Outcome(town, Observations.concat([track, *ticks[:2]]), 1)
    assert (outcome.ways, outcome.routes.spans.final[-1]) == (ROUTE, True)
    assert 0 < len(outcome.state["van"]) < 600
    assert not Outcome(town, ticks[2], state=outcome.state).state


def test_the_wait_for_a_final_answer_is_bounded(tmp_path):
    drawing = "A----------B\n1----------2\nC----------D"
    town = AsciiMap(tmp_path, drawing, {"AB": STREET, "CD": STREET}, cell_m=(3000, 5))
    undecidable = town.drive("12", every_s=10, end=False)
    for rows in range(80, len(undecidable), 9):
        final_ms = Outcome(town, undecidable[:rows]).routes.spans.end_ms.max()
        assert undecidable.time_ms[rows - 1] - final_ms <= LONGEST_WAIT_MS + REORDER_MS + 20_000


def test_an_erased_vehicle_leaves_no_state(town, track):
    erase = Observations.of(1, vehicle="van", kind=Kind.ERASE, received_ms=track.received_ms[-1])
    assert Outcome(town, track, 50).state and not Outcome(town, Observations.concat([track, erase]), 50).state

"""A vehicle's stored state: damaged, of an older version, or made on another map."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.ascii_map import MOTORWAY, STREET, AsciiMap, ended
from tests.support.outcome import Outcome
from whichroad.errors import InputError
from whichroad.messages.observations import Kind, Observations
from whichroad.stages.reconciler import Reconciler
from whichroad.stages.reconciler.stream.checked_state import sealed

DRAWING = "A--------B--------C"
WAYS = {"AB": MOTORWAY, "BC": STREET}
CUT = 100
# Release 1's state after the first CUT fixes of `track`, of which those from 20 up to 40 came last.
STATE_V1 = (Path(__file__).parent / "state_v1_with_late_block.bin").read_bytes()


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return AsciiMap(tmp_path_factory.mktemp("town"), DRAWING, WAYS, cell_m=(600, 50))


@pytest.fixture(scope="module")
def track(town):
    return town.drive("ABC", noise_m=4, end=False)


def damaged(state):
    """With each byte changed in turn, and cut short at each length."""
    for at in range(len(state)):
        yield state[:at] + bytes([state[at] ^ (1 << at % 8)]) + state[at + 1 :]
        yield state[: at + 1][: len(state) - 1]


def test_a_damaged_vehicle_is_reported_and_starts_afresh_beside_the_others(town, track):
    reconciler, other = (
        Reconciler(town.open()),
        track.with_columns(vehicle=np.full(len(track), "bus", object)),
    )
    state = reconciler(Observations.concat([track[:CUT], other[:CUT]]), {}).state
    batch = Observations.concat([track[CUT : CUT + 2], other[CUT : CUT + 2]])
    expected = reconciler(batch, {"bus": state["bus"]}).state
    for broken in damaged(state["van"]):
        step = reconciler(batch, state | {"van": broken})
        assert [(it.reason, it.record.vehicle[0]) for it in step.rejects] == [("damaged_state", "van")]
        assert step.state == expected


def test_a_tick_outlives_a_state_too_short_to_say_when_it_is_due(town):
    step = Reconciler(town.open())(Observations.of(1, kind=Kind.TICK, received_ms=5), {"van": b"\2\0"})
    assert [it.reason for it in step.rejects] == ["damaged_state"]


def test_state_of_a_later_release_is_refused_and_not_replaced(town, track):
    with pytest.raises(InputError, match="version 9"):
        Reconciler(town.open())(track, {"van": sealed(b"\x09 and more")})


def test_release_1s_state_goes_on_with_its_trip_and_its_pending_fixes(town, track):
    outcome = Outcome(town, ended(track[CUT:]), state={"van": STATE_V1})
    first = np.flatnonzero(track.time_ms == outcome.fixes.time_ms[0])[0]
    assert first < CUT and outcome.fixes.time_ms.tolist() == track.time_ms[first:].tolist()
    assert outcome.metres == pytest.approx(town.length_m("AC") - 70 * first, abs=20)
    assert set(outcome.routes.spans.trip) == {track.time_ms[0]} and not outcome.rejects


def test_damage_that_release_1s_state_cannot_reveal_crashes_nothing(town, track):
    reconciler, batch = Reconciler(town.open()), ended(track[CUT : CUT + 3])
    steps = [reconciler(batch, {"van": broken}) for broken in damaged(STATE_V1)]
    assert all(step.rejects for step in steps[1::2]), "a state that is cut short is always noticed"
    assert all(len(step.output.fixes) + len(step.output.set_aside) >= 3 for step in steps)


def test_a_trip_goes_on_over_a_change_of_map(town, track, tmp_path):
    before = Outcome(town, track[:CUT])
    larger = AsciiMap(tmp_path, DRAWING + "\nD--------E", {"DE": STREET} | WAYS, cell_m=(600, 500))
    after = Outcome(larger, ended(track[CUT:]), state=before.state)
    assert before.metres + after.metres == pytest.approx(town.length_m("AC"), abs=20)
    assert after.ways[-1] == "BC" and set(after.routes.spans.trip) == {track.time_ms[0]}

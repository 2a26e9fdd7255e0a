"""Formats that release 0.1.0 did not have, as they were first written."""

from pathlib import Path

import msgspec

from whichroad.apps.revocations import decode_revocation
from whichroad.messages.observations import Observations
from whichroad.messages.refusals import Refusal
from whichroad.messages.routes import Routes
from whichroad.messages.stage import Step
from whichroad.runtime.bus import Delivery
from whichroad.runtime.fairness import TakingTurns

FROZEN = Path(__file__).parent / "v2"


def test_queued_observations():
    state = msgspec.msgpack.decode((FROZEN / "queue.msgpack").read_bytes())
    step = TakingTurns(lambda rows, _: Step(Routes(rows)))(Delivery(Observations.of(), state, 0))
    step.apply_to(state)
    seen = step.output.observations
    assert (set(seen.vehicle), seen.time_ms.tolist(), state) == ({"van 1"}, [0, 1, 2], {})


def test_a_refusal_and_a_revocation():
    assert Refusal.from_bytes((FROZEN / "refusal.msgpack").read_bytes())[:4] == (
        "van",
        "request",
        "over_limit",
        2,
    )
    assert decode_revocation((FROZEN / "revocation.msgpack").read_bytes())[1:] == ("van", 1000)

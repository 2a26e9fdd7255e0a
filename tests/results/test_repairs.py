"""What `export` waits for."""

import pytest

from tests.support.archive import heard
from whichroad.messages.observations import END_OF_INPUT, Kind
from whichroad.messages.repairs import PRESENT_MS, Job, Progress, as_rows
from whichroad.messages.routes import Answers, Routes, Status
from whichroad.results.repairs import Outstanding

JOB = Job(1, 0, 0, PRESENT_MS)
REPAIR = Routes(as_rows("van", 0, [Progress(1, JOB, 1, 0), Progress(1, JOB, 0, None)]), Answers.of(2))


@pytest.mark.parametrize("ending", [REPAIR, heard("van", 0, kind=Kind.END, payload=[END_OF_INPUT])])
def test_a_time_that_two_places_share_is_waited_for_and_a_mere_repeat_is_not(ending):
    outstanding = Outstanding()
    for routes in (heard("van", 0), heard("van", 0, {"status": Status.DUPLICATE})):
        outstanding.add(routes)
    assert not outstanding.vehicles()
    outstanding.add(heard("van", 0, {"status": Status.DUPLICATE}, lat=45.01))
    assert outstanding.vehicles() == {"van"}
    outstanding.add(ending)
    assert not outstanding.vehicles()

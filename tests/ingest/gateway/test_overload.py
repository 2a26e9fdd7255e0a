import asyncio

import pytest
from fastapi import HTTPException

from whichroad.ingest.gateway.intake import MAX_WAITING_BYTES, Intake
from whichroad.messages.observations import Observations


def test_a_slow_store_turns_senders_away_and_loses_none_that_it_took():
    async def scenario():
        stored, released = [], asyncio.Event()

        async def store(rows, _):
            await released.wait()
            stored.extend(rows.time_ms)

        intake, taken = Intake(store), []
        for k in range(3):
            rows = Observations.of(1, vehicle="van", time_ms=k, payload=[bytes(MAX_WAITING_BYTES // 2)])
            taken.append(asyncio.create_task(intake.submit_table(rows)))
            await asyncio.sleep(0.01)
        with pytest.raises(HTTPException) as refusal:
            await intake.submit_table(Observations.of(1, vehicle="van", time_ms=3))
        assert (refusal.value.status_code, refusal.value.headers) == (429, {"Retry-After": "5"})
        released.set()
        assert (await asyncio.gather(*taken), stored) == ([True] * 3, [0, 1, 2])

    asyncio.run(scenario())

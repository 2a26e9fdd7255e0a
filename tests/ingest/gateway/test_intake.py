import asyncio
import hashlib

from whichroad.ingest.gateway.intake import Intake
from whichroad.ingest.gateway.rows import Row, rows_of, table_of
from whichroad.messages import wire
from whichroad.messages.layouts import OBSERVATION
from whichroad.messages.observations import Kind, Observations
from whichroad.runtime import clock


def submitted(requests, receipts=None):
    """Whether each request was new, and the writes that they made together."""
    writes = []

    async def store(rows, _):
        writes.append(rows)

    async def scenario():
        intake = Intake(store, receipts)
        return await asyncio.gather(*map(intake.submit, requests))

    return asyncio.run(scenario()), writes


def test_a_row_has_the_cells_and_the_blanks_of_the_table():
    assert Row._fields == tuple(OBSERVATION.cells)
    assert wire.OBSERVATIONS.encode(table_of([Row()])) == wire.OBSERVATIONS.encode(Observations.of(1))


def test_requests_share_a_write_in_order_and_keep_a_time_of_arrival_that_they_have():
    start_ms = clock.now_ms()
    _, [rows] = submitted([[Row("a", time_ms=1), Row("a", time_ms=2)], [Row("b", Kind.ERASE, received_ms=7)]])
    assert (rows.vehicle.tolist(), rows.time_ms.tolist(), rows.received_ms[2]) == (
        ["a", "a", "b"],
        [1, 2, 0],
        7,
    )
    assert start_ms <= rows.received_ms[0] == rows.received_ms[1] <= clock.now_ms()


def test_a_receipt_of_release_1_is_known():
    sent = Observations.of(2, vehicle="van", time_ms=[5, 6], lat=41.1, payload=[None, b"code"])
    content = b"".join(it.tobytes() for it in (sent.kind, sent.time_ms, sent.lat, sent.lon)) + b"code"
    receipts = {"van": hashlib.blake2b(content, digest_size=8).digest()}
    assert submitted([rows_of(sent), rows_of(sent[:1])], receipts)[0] == [False, True]


def test_gateways_that_start_at_different_times_tick_together(monkeypatch):
    def next_tick_s(now_s):
        monkeypatch.setattr(clock.time, "time", lambda: now_s)
        return now_s + clock.until_next_tick_s()

    assert [next_tick_s(it) for it in (1000.0, 1001.5, 1004.75, 1005.25)] == [1005, 1005, 1005, 1010]

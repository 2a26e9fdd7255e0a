"""One sender past a limit, and the others meanwhile."""

import asyncio
import socket
import time
from contextlib import ExitStack, closing, nullcontext

import numpy as np
import pytest
from fastapi import HTTPException

from libdescriptor import framing
from tests.support.fleet import PHOTOS, read_csv
from tests.support.site import bearer
from whichroad.ingest.gateway import limits, stores
from whichroad.ingest.gateway.bodies import MAX_SENDER_BYTES
from whichroad.ingest.gateway.intake import Intake
from whichroad.ingest.gateway.limits import DAILY, PIECE_ROWS, Admission
from whichroad.ingest.gateway.osrm import Osrm
from whichroad.ingest.gateway.osrm_request import read_request
from whichroad.ingest.gateway.rows import Row, rows_of
from whichroad.ingest.gateway.uploads import MAX_IMAGE_BYTES
from whichroad.messages.observations import Observations, View
from whichroad.messages.stage import Step
from whichroad.messages.topics import DESCRIPTORS, FRAMES
from whichroad.roads import open_map
from whichroad.runtime.log import Log
from whichroad.stages.reconciler import Reconciler
from whichroad.web.tokens import Role

T0 = 1_700_000_000_000
PLACE = {"lat": 45.5, "lon": 16.25}


def jumping(first, count=500):
    """22 km from each fix to the next, ten minutes apart."""
    numbers = np.arange(first, first + count)
    return framing.pack(
        framing.Batch("", first, T0 + 600_000 * numbers, 10 + numbers % 2 * 0.2, [10.0] * count)
    )


def refusals(site, vehicle):
    return {(it["what"], it["reason"]): it["count"] for it in site.api.rows("refusals", vehicle=vehicle)}


def test_a_vehicle_that_uploads_without_end_is_told_when_to_come_back(site):
    headers = bearer(site.api.token_of("endless"))
    answers = [site.api.post("/v1/batches", content=jumping(500 * k), headers=headers) for k in range(4)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert "30,000 km a day" in answers[-1].json()["detail"]
    assert int(answers[-1].headers["Retry-After"]) == pytest.approx(86_400 * 3338 / 30_000, rel=0.05)
    site.api.get("/osmand", params=PLACE, headers=bearer(site.api.token_of("modest"))).raise_for_status()
    site.wait_for(lambda: refusals(site, "endless") == {("request", "over_limit"): 1}, "the count")


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/osmand", {"device_id": "hollow", "locations": [0] * 300_000}, "at most 20,000 locations"),
        ("/match/v1/driving", {"coordinates": f"polyline({'_' * 8}?{'?' * 3})"}, "Coordinates must be"),
    ],
)
def test_a_body_that_would_take_seconds_to_read_is_refused(site, path, body, named):
    answer = site.api.post(path, json=body)
    assert answer.status_code == 400 and named in answer.text


def hanging_image(site, token, sent_bytes):
    client = socket.create_connection(("127.0.0.1", site.port), timeout=60)
    head = f"POST /v1/frames?time=1&token={token} HTTP/1.1\r\nHost: x\r\n"
    client.sendall(f"{head}Content-Length: {MAX_IMAGE_BYTES}\r\n\r\n".encode() + bytes(sent_bytes))
    return client


def test_images_that_hang_keep_out_only_their_sender(site):
    token = site.api.token_of("hanging")

    def post_image(headers):
        query, image = {"time": time.time()}, PHOTOS[0].read_bytes()
        return site.api.post("/v1/frames", params=query, content=image, headers=headers).status_code

    with ExitStack() as uploads:
        for _ in range(40):
            uploads.enter_context(hanging_image(site, token, 100))
        assert post_image(bearer(token)) == 200
        for _ in range(MAX_SENDER_BYTES // MAX_IMAGE_BYTES + 1):
            uploads.enter_context(hanging_image(site, token, MAX_IMAGE_BYTES - 10_000))
        site.wait_for(lambda: refusals(site, "hanging") == {("request", "over_limit"): 1}, "a refusal")
        assert post_image(bearer(site.api.token_of("other"))) == 200
    site.wait_for(lambda: refusals(site, "hanging").get(("request", "incomplete")) == 44, "the count")
    assert post_image(bearer(token)) == 200


def submitted(batches, role=Role.VEHICLE):
    """How many of the batches are taken before the first refusal."""

    async def scenario():
        async def store(*_):
            pass

        intake, admission = Intake(store, {}), Admission(lambda _: nullcontext())
        for count, rows in enumerate(batches):
            try:
                await admission.submit(intake, rows_of(rows), role)
            except HTTPException:
                return count
        return len(batches)

    return asyncio.run(scenario())


@pytest.mark.parametrize(("unit", "view"), [("observations", View.NONE), ("images", View.FRAME)])
def test_trusted_tokens_may_send_ten_times_as_much_and_repeats_are_free(monkeypatch, unit, view):
    monkeypatch.setitem(limits.DAILY, unit, 25)
    batches = [Observations.of(10, vehicle="van", time_ms=k, view=view) for k in range(40)]
    assert [submitted(batches), submitted(batches, Role.FLEET), submitted(batches[:1] * 40)] == [3, 26, 40]


def test_distance_counts_across_requests_but_wild_fixes_cannot_use_it_up(monkeypatch):
    monkeypatch.setitem(DAILY, "km", 100)

    def fixes(step_ms):
        return [
            Observations.of(1, vehicle="van", time_ms=k * step_ms, lat=k % 2 * 40, lon=9) for k in range(900)
        ]

    assert [submitted(fixes(3_600_000)), submitted(fixes(1000))] == [5, 900]


def test_a_backlog_waits_outside_the_log_while_live_fixes_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "MAX_WAIT_FOR_ROOM_S", 0.5)
    history = [Row("history", time_ms=k) for k in range(3 * PIECE_ROWS)]

    async def scenario(log):
        intake, admission, seen = Intake(stores.log_store(log), {}), Admission(stores.log_room(log)), []

        def run_the_first_stage():
            records, position = log.read(DESCRIPTORS)
            seen.append(len(records))
            log.write("classifier", None, Step(None), consumed=(DESCRIPTORS, position))

        for k in range(2):
            with pytest.raises(HTTPException, match="429"):
                await admission.submit(intake, history, Role.OPERATOR)
            await admission.submit(intake, [Row("live", time_ms=k)], Role.VEHICLE)
            run_the_first_stage()
        await admission.submit(intake, history, Role.OPERATOR)
        run_the_first_stage()
        return seen

    with closing(Log(tmp_path / "log.sqlite")) as log:
        assert asyncio.run(scenario(log)) == [PIECE_ROWS + 1, PIECE_ROWS + 1, PIECE_ROWS]


def test_a_flood_of_images_leaves_few_in_front_of_anothers(tmp_path):
    def image(vehicle, time_ms):
        return [Row(vehicle, time_ms=time_ms, view=View.FRAME, payload=b"image")]

    async def scenario(log):
        intake, admission, waiting = Intake(stores.log_store(log)), Admission(stores.log_room(log)), []
        flood = asyncio.gather(*(admission.submit(intake, image("flood", k), Role.VEHICLE) for k in range(9)))
        await admission.submit(intake, image("other", 0), Role.VEHICLE)
        while not flood.done():
            await asyncio.sleep(0.05)
            records, position = log.read(FRAMES)
            waiting.append(len(records))
            log.write("extractor", None, Step(None), consumed=(FRAMES, position))
        await flood
        return waiting

    with closing(Log(tmp_path / "log.sqlite")) as log:
        waiting = asyncio.run(scenario(log))
    assert waiting[0] <= 4 and max(waiting[1:]) <= 2


def test_on_kafka_a_backlog_keeps_a_pace():
    async def scenario():
        async with stores.kafka_room(Observations.of(PIECE_ROWS)):
            pass

    started_s = time.monotonic()
    asyncio.run(scenario())
    assert time.monotonic() - started_s > 0.9 * PIECE_ROWS / stores.KAFKA_BACKLOG_ROWS_PER_S


def test_a_short_osrm_trace_passes_a_long_one(world):
    matched = []

    class Slow(Reconciler):
        def __call__(self, rows, state):
            matched.append(len(rows))
            time.sleep(0.01)
            return super().__call__(rows, state)

    places = [f"{row['lon']},{row['lat']}" for row in read_csv(world / "track.csv") if row["lat"]][:30]

    async def scenario():
        osrm = Osrm(Slow(open_map(world / "map.osm")))
        traces = (places + places[::-1]) * 33, places[:5]
        return await asyncio.gather(*(osrm._answer(read_request(";".join(it), {})) for it in traces))

    assert [answer["code"] for answer in asyncio.run(scenario())] == ["Ok", "Ok"]
    assert matched.index(6) < len(matched) / 2

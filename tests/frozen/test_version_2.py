"""Formats that release 0.1.0 did not have, as they were first written."""

import gzip
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from tests.support.answers import Consumer
from tests.support.archive import Client, revised
from tests.support.ascii_map import MOTORWAY, STREET, AsciiMap
from tests.support.outcome import Outcome
from whichroad.apps.revocations import decode_revocation
from whichroad.archive.store import Archive
from whichroad.messages import wire
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.refusals import Refusal
from whichroad.messages.repairs import Piece, Progress, messages_in
from whichroad.messages.routes import Routes
from whichroad.messages.source_records import SourceRecord
from whichroad.messages.stage import Step
from whichroad.runtime.bus import Delivery
from whichroad.runtime.fairness import TakingTurns
from whichroad.runtime.kafka.checkpoints import from_latest
from whichroad.stages.repair import Repairing

FROZEN = Path(__file__).parent / "v2"


def test_queued_observations():
    state = msgspec.msgpack.decode((FROZEN / "queue.msgpack").read_bytes())
    step = TakingTurns(lambda rows, _: Step(Routes(rows)))(Delivery(Observations.of(), state, 0))
    step.apply_to(state)
    seen = step.output.observations
    assert (set(seen.vehicle), seen.time_ms.tolist(), state) == ({"van 1"}, [0, 1, 2], {})


def test_a_journal():
    """Of a bus and a van. The van's state was stored after it."""
    latest = {b"journal:0": (FROZEN / "journal.zst").read_bytes(), b"state:van": b"later"}
    stored = from_latest(latest | {b"position": msgspec.msgpack.encode((1, 2))}, "checkpoints")
    assert wire.OBSERVATIONS.decode(stored.unapplied)[0].vehicle.tolist() == ["bus"]


def test_a_refusal_and_a_revocation():
    assert Refusal.from_bytes((FROZEN / "refusal.msgpack").read_bytes())[:4] == (
        "van",
        "request",
        "over_limit",
        2,
    )
    assert decode_revocation((FROZEN / "revocation.msgpack").read_bytes())[1:] == ("van", 1000)


def test_a_repair_under_way():
    """The reconciler's note after a job's first piece, that piece, and its answer."""
    state, payloads = msgspec.msgpack.decode((FROZEN / "repair.msgpack").read_bytes())
    rows = Observations.of(2, vehicle="van", kind=Kind.REPAIR, received_ms=7, payload=payloads)
    [(_, _, piece)], [(_, _, progress)] = messages_in(rows[:1], Piece), messages_in(rows[1:], Progress)
    assert (piece.end_ms, progress.next_ms) == (2000, 2000)
    again = Repairing(lambda rows, _: Step(Routes()))(rows[:1].with_columns(received_ms=np.array([9])), state)
    assert messages_in(again.output.observations, Progress) == [("van", 9, progress)]


def test_a_sources_record():
    assert SourceRecord.from_bytes((FROZEN / "source-record.msgpack").read_bytes()) == (b"7", 1000, b"{}")


def test_routes():
    routes, refused = wire.ROUTES.decode([(FROZEN / "routes.msgpack").read_bytes()])
    assert (routes.stretches.name.tolist(), set(routes.fixes.speed_mps), refused) == (["AB", "BC"], {14}, [])
    assert (routes.stretches.confidence > 0.9).all()
    cells = (routes.stretches.ref, routes.stretches.truck_toll, routes.stretches.toll_point_name)
    assert (cells[0][0], cells[1][0], cells[2][1], routes.fixes.remaining_m[-1]) == ("A 1", 1, "Plaza", 0)


def test_event_records_still_fit_the_schema():
    consumer = Consumer()
    consumer([(b"van", record) for record in (FROZEN / "events.jsonl").read_bytes().splitlines()])
    assert ([it["change"] for it in consumer.records], consumer.events) == (["new", "retracted"], {})


def test_a_vehicles_state(tmp_path):
    """After the first eight fixes of the drive."""
    town = AsciiMap(tmp_path, "A--------B--------C", {"AB": MOTORWAY, "BC": STREET})
    track = town.drive("ABC")
    outcome = Outcome(town, track[8:], state={"van": (FROZEN / "state.bin").read_bytes()})
    assert (outcome.ways, outcome.fixes.time_ms.tolist()) == (["AB", "BC"], track.time_ms[:-1].tolist())


def test_an_archive_with_answers(tmp_path):
    """Of schema 5. A truck has driven 9 km of toll road, across a border, and now goes on."""
    (path := tmp_path / "archive.sqlite").write_bytes(
        gzip.decompress((FROZEN / "archive.sqlite.gz").read_bytes())
    )
    with closing(Archive(path)) as archive, Client(archive, tmp_path) as api:
        [before] = api.rows("events")
        assert (before["kind"], before["name"], before["distance_m"]) == ("toll_road", "A 1", 9000)
        assert before["id"] in api.ok("events", format="csv").text
        mileage = [(row["toll"], row["region"], row["distance_km"]) for row in api.rows("mileage")]
        assert mileage == [(True, "", 5), (True, "West", 4)]
        archive.write(revised(9, "van", (1010, 1110), [1], truck_toll=1))
        [after] = api.rows("events")
        assert (after["id"], after["distance_m"]) == (before["id"], 10_000)

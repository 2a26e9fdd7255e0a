"""Files as release 0.1.0 wrote them. They never change: a new format adds a folder and a migration.

All are of the vehicle "van", which drives the first eight fixes of ABC.
"""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from libdescriptor import framing
from tests.support.archive import Client
from tests.support.ascii_map import MOTORWAY, START_MS, STREET, AsciiMap
from tests.support.fleet import read_csv, run
from tests.support.outcome import Outcome
from tests.support.textures import texture
from whichroad.agent.spool import Spool
from whichroad.api import classify
from whichroad.archive.store import Archive
from whichroad.messages import wire
from whichroad.messages.dead_letters import DeadLetter
from whichroad.messages.topics import FRAMES
from whichroad.models.files import open_model
from whichroad.runtime.kafka.checkpoints import from_latest
from whichroad.runtime.log import Log
from whichroad.web.tokens import Tokens

TIMES = [START_MS + 5000 * k for k in range(8)]


@pytest.fixture
def frozen(tmp_path):
    return shutil.copytree(Path(__file__).parent / "v1", tmp_path / "v1")


@pytest.fixture
def town(tmp_path):
    return AsciiMap(tmp_path, "A--------B--------C", {"AB": MOTORWAY, "BC": STREET})


def test_records(frozen):
    rows, refused = wire.OBSERVATIONS.decode([(frozen / "observation.msgpack").read_bytes()])
    assert (rows.vehicle[0], rows.time_ms[0], rows.lat[0], refused) == ("van", START_MS, 45.8, [])
    routes, refused = wire.ROUTES.decode([(frozen / "routes.msgpack").read_bytes()])
    assert (routes.stretches.name.tolist(), routes.fixes.time_ms.tolist(), refused) == (
        ["AB", "BC"],
        TIMES,
        [],
    )
    letter = DeadLetter.from_bytes((frozen / "dead-letter.msgpack").read_bytes())
    assert (letter.reason, letter.record) == ("too_late", (frozen / "observation.msgpack").read_bytes())
    assert list(framing.unpack((frozen / "batch.msgpack").read_bytes()).time_ms) == TIMES


def test_model(frozen):
    model, rng = open_model(frozen / "model.npz"), np.random.default_rng(1)
    assert model.id == "1867db8a095982ae"
    assert classify([texture(label, rng) for label in model.classes], model).labels.tolist() == [
        "highway",
        "road",
    ]


def test_checkpoint(frozen, town):
    latest = {
        b"position": (frozen / "position.msgpack").read_bytes(),
        b"state:van": (frozen / "state.bin").read_bytes(),
    }
    stored = from_latest(latest, "checkpoints")
    position, state = stored.position, stored.state
    outcome = Outcome(town, town.drive("ABC")[position:], state=state)
    assert (position, outcome.ways, outcome.fixes.time_ms[:8].tolist()) == (8, ["AB", "BC"], TIMES)


def test_recording(frozen, town):
    run("replay", frozen / "recording.mcap", "--map", town.path, "--out", frozen / "out")
    assert [row["name"] for row in read_csv(frozen / "out/stretches.csv")] == ["AB", "BC"]


def test_spool(frozen):
    with closing(Spool(frozen / "spool.sqlite", "", 2**20)) as spool:
        assert list(spool.oldest()[1].time_ms) == TIMES


def test_log(frozen):
    with closing(Log(frozen / "log.sqlite")) as log:
        assert wire.OBSERVATIONS.decode(log.read(FRAMES)[0])[0].time_ms.tolist() == TIMES


def test_archive(frozen):
    with closing(Archive(frozen / "archive.sqlite")) as archive, Client(archive, frozen) as api:
        assert [row["name"] for row in api.rows("stretches")] == ["AB", "BC"]
        assert [len(api.rows(table)) for table in ("vehicles", "trips", "fixes", "mileage")] == [1, 1, 8, 2]


def test_tokens(frozen):
    tokens = Tokens.open(frozen, "an old secret")
    holders = map(tokens.holder, (frozen / "tokens.txt").read_text().split())
    assert [holder and holder.name for holder in holders] == ["van", None]

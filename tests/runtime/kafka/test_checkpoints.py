"""The reconciler over a compacted topic: one that is a dict, and a real one."""

import numpy as np
import pytest

from tests.support.ascii_map import MOTORWAY, STREET, AsciiMap
from tests.support.processes import wait_until
from whichroad.apps.stages import live_reconciler
from whichroad.messages import wire
from whichroad.messages.observations import END_OF_INPUT, Kind, Observations
from whichroad.messages.routes import Routes
from whichroad.messages.topics import RECONCILER, ROUTES, SCENES
from whichroad.roads import open_map
from whichroad.runtime.bus import Delivery
from whichroad.runtime.fairness import TakingTurns
from whichroad.runtime.kafka import checkpoints
from whichroad.runtime.kafka.bus import KafkaBus
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.kafka.reader import read
from whichroad.runtime.monitored import MonitoredWorker


class Worker:
    def __init__(self, map_file):
        self.topic, self.routes, self.written_bytes, self.repeated = {}, [], 0, 0
        self.restart(map_file)

    def restart(self, map_file=None):
        self.stage = live_reconciler(open_map(map_file), 30) if map_file else self.stage
        self.turns, self.stored = TakingTurns(self.stage), checkpoints.from_latest(self.topic, "topic")
        if records := self.stored.unapplied:
            self.repeated += len(records)
            self._commit(records, is_answered=True)

    def take(self, rows):
        self._commit(wire.OBSERVATIONS.encode(rows)[1], is_answered=False)

    def _commit(self, records, is_answered):
        batch, position = wire.OBSERVATIONS.decode(records)[0], len(self.routes)
        step = self.turns(
            Delivery(batch, self.stored.state, position, start=position, is_answered=is_answered)
        )
        self.routes.append(step.output)
        for key, value in self.stored.after(step, position, batch.vehicle.tolist(), records):
            self.topic.pop(key, None)
            self.topic[key] = value
            self.written_bytes += len(key) + len(value or b"")

    def records(self):
        return [record for routes in self.routes for record in wire.ROUTES.encode(routes)[1]]


@pytest.fixture
def town(tmp_path):
    return AsciiMap(tmp_path, "A" + "-" * 40 + "B" + "-" * 40 + "C", {"AB": MOTORWAY, "BC": STREET})


def traffic(town, vehicles):
    tracks = [town.drive("ABC", f"van {it}", noise_m=5, seed=it) for it in range(vehicles)]
    rows = Observations.concat(tracks).in_time_order()
    return rows.with_columns(received_ms=rows.time_ms)


@pytest.mark.parametrize(("seed", "most_rows"), [(0, 10**6), (1, 10**6), (2, 30)])
def test_restarts_change_no_record(town, seed, most_rows, monkeypatch):
    monkeypatch.setattr(checkpoints, "MAX_JOURNALLED_ROWS", most_rows)
    rng, rows = np.random.default_rng(seed), traffic(town, 6)
    odd = rng.choice(len(rows), 12, replace=False)
    rows.kind[odd[:2]], rows.kind[odd[2:4]], rows.payload[odd[2:4]] = Kind.ERASE, Kind.END, END_OF_INPUT
    rows.time_ms[odd[4:8]] -= 200_000
    rows.kind[odd[8:]], rows.vehicle[odd[8:]] = Kind.TICK, ""
    steady, restarting = Worker(town.path), Worker(town.path)
    for part in np.array_split(np.arange(len(rows)), 70):
        steady.take(rows[part])
        restarting.take(rows[part])
        if rng.random() < 0.2:
            restarting.restart()
    assert restarting.repeated
    assert restarting.records() == steady.records()


def test_owners_that_take_over_on_kafka_change_no_record(town, cluster):
    rows, steady = traffic(town, 1), Worker(town.path)
    parts = [rows[:30], rows[30:33], rows[33:35], rows[35:]]

    def published():
        return [it.value for records in read(cluster, [ROUTES]) for it in records]

    with Publisher(cluster, tick_s=None) as publisher:
        for part in parts:
            steady.take(part)
            publisher.publish(part, SCENES)
            with KafkaBus(cluster, RECONCILER) as bus:
                worker = MonitoredWorker(steady.stage, bus, RECONCILER.name)
                wait_until(lambda it=worker: (it.turn(), published() == steady.records())[1], "the answers")
    assert any(
        it.key.startswith(b"journal") for records in read(cluster, [RECONCILER.checkpoints]) for it in records
    )


def test_a_journal_is_small_and_goes_when_it_is_old(town, monkeypatch):
    rows, worker = traffic(town, 50), Worker(town.path)
    for first in range(0, 2000, 50):
        worker.take(rows[first : first + 50])
    state_bytes = sum(map(len, worker.stored.state.values())) / 50
    assert worker.written_bytes / 2000 < state_bytes / 4
    monkeypatch.setattr(checkpoints, "JOURNAL_S", -1)
    worker.take(Observations.of())
    assert checkpoints.from_latest(worker.topic, "topic").state == worker.stored.state
    assert not any(value for key, value in worker.topic.items() if key.startswith(b"journal"))


def test_a_restart_on_another_map_answers_nothing_twice_and_loses_no_fix(town, tmp_path):
    rows, worker, newer = traffic(town, 1), Worker(town.path), tmp_path / "newer.osm"
    newer.write_text(town.path.read_text().replace('v="motorway"', 'v="trunk"'))
    for row in range(len(rows)):
        worker.take(rows[row : row + 1])
        if row == 50:
            worker.restart(newer)
    routes = Routes.concat(worker.routes)
    assert worker.repeated
    assert routes.observations.time_ms.tolist() == rows.time_ms.tolist()
    assert routes.fixes.time_ms.tolist() == rows.time_ms[:-1].tolist()

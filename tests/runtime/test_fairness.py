"""Turns are cut to one slice here, as if every fix were costly."""

from contextlib import closing

import numpy as np
import pytest

from tests.support.processes import wait_until
from tests.support.tables import assert_same
from whichroad.messages import wire
from whichroad.messages.effort import SLICE_EFFORT
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.routes import Routes
from whichroad.messages.stage import Step
from whichroad.messages.times import DAY_MS
from whichroad.messages.topics import RECONCILER, ROUTES, SCENES
from whichroad.roads import open_map
from whichroad.runtime import fairness
from whichroad.runtime.bus import QUEUE_START, Delivery
from whichroad.runtime.fairness import TakingTurns
from whichroad.runtime.kafka.bus import KafkaBus
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.kafka.reader import read
from whichroad.runtime.log import Log, LogBus
from whichroad.runtime.monitored import MonitoredWorker
from whichroad.simulation.drives import simulate
from whichroad.stages.reconciler import Reconciler


@pytest.fixture(autouse=True)
def short_turns(monkeypatch):
    monkeypatch.setattr(fairness, "TURN_CPU_S", 1e-9)


@pytest.fixture(scope="module")
def reconciler(world):
    return Reconciler(open_map(world / "map.osm"))


def track(vehicle, count):
    """Simulated drives end to end, with a trip's end at the last row."""
    rows = simulate(40)[0].without_views(slice(None))
    rows = rows[np.isfinite(rows.lat)][:count]
    time_ms = rows.time_ms[0] + 10_000 * np.arange(count)
    rows = rows.with_columns(vehicle=np.full(count, vehicle, object), time_ms=time_ms, received_ms=time_ms)
    end = Observations.of(1, vehicle=vehicle, kind=Kind.END, time_ms=time_ms[-1], received_ms=time_ms[-1])
    return Observations.concat([rows, end])


def turns_of(reconciler, *batches):
    """The routes of each turn. The queue is worked off after the last batch."""
    turns, state, waiting, outputs = TakingTurns(reconciler), {}, list(batches), []
    while waiting or QUEUE_START in state:
        batch = waiting.pop(0) if waiting else Observations.of()
        step = turns(Delivery(batch, state, 0, start=len(outputs)))
        step.apply_to(state)
        outputs.append(step.output)
    assert not [key for key in state if key.startswith("\0")]
    return outputs


def assert_same_route(batches, reconciler, rows):
    got, wanted = Routes.concat(batches), reconciler(rows, {}).output
    its = got.spans.vehicle == rows.vehicle[0]
    assert_same(got.spans[its], wanted.spans)
    assert_same(got.fixes[its[got.span_of_fixes()]], wanted.fixes)
    assert_same(got.stretches[its[got.span_of_stretches()]], wanted.stretches)


def test_a_short_track_passes_a_costly_one_and_no_route_changes(reconciler):
    costly, short, backlog = track("costly one", 1500), track("short", 30), track("backlog", 200)
    outputs = turns_of(reconciler, Observations.concat([costly[:1000], short]), costly[1000:], backlog)
    heard = [output.observations.vehicle.tolist() for output in outputs]
    assert (heard[0].count("short"), heard[0].count("costly one")) == (31, SLICE_EFFORT)
    last_turn = {vehicle: turn for turn, vehicles in enumerate(heard) for vehicle in vehicles}
    assert last_turn["backlog"] < last_turn["costly one"]
    for rows in (costly, short, backlog):
        assert_same_route(outputs, reconciler, rows)


def test_a_tick_does_not_find_a_queued_vehicle_quiet(reconciler):
    rows = track("van", 500)
    tick = Observations.of(1, kind=Kind.TICK, received_ms=rows.received_ms[-1] + 2 * DAY_MS)
    assert_same_route(turns_of(reconciler, Observations.concat([rows, tick]), tick), reconciler, rows)


def test_an_erasure_does_not_wait_behind_the_queue(reconciler):
    rows = track("van", 900)
    erase = Observations.of(1, vehicle="van", kind=Kind.ERASE, received_ms=rows.received_ms[-1] + 1)
    _, second = turns_of(reconciler, rows, erase)
    assert (second.observations.kind[-1], len(second.spans)) == (Kind.ERASE, 0)


@pytest.mark.parametrize(("gap_s", "sizes"), [(1, [100]), (60, [64, 36]), (1200, [8] * 12 + [4])])
def test_fixes_that_are_far_apart_go_in_smaller_slices(gap_s, sizes):
    rows = Observations.of(100, vehicle="van", time_ms=1000 * gap_s * np.arange(100))
    outputs = turns_of(lambda batch, _: Step(Routes(batch)), rows)
    assert [len(output.observations) for output in outputs] == sizes


def test_a_repair_goes_piece_by_piece_behind_live_fixes():
    rows = Observations.of(4, vehicle=["a", "a", "b", "live"], kind=[Kind.REPAIR] * 3 + [Kind.SAMPLE])
    outputs = turns_of(lambda batch, _: Step(Routes(batch)), rows)
    assert [output.observations.vehicle.tolist() for output in outputs] == [["live", "a"], ["b"], ["a"]]


def test_a_full_queue_grows_no_further(reconciler, monkeypatch):
    monkeypatch.setattr(fairness, "MAX_QUEUED_BYTES", 1000)
    rows = track("van", 1500)
    outputs = turns_of(reconciler, rows[:500], rows[500:1000], rows[1000:])
    assert all(len(output.observations) >= 500 for output in outputs[1:3])


def test_the_log_keeps_the_queue_over_a_restart_after_each_turn(reconciler, tmp_path):
    rows = track("van", 600)
    with closing(Log(tmp_path / "log.sqlite")) as log:
        log.write("edge", SCENES, Step(rows))
    for _ in range(5):
        with closing(Log(tmp_path / "log.sqlite")) as log:
            assert MonitoredWorker(reconciler, LogBus(log, "reconciler", SCENES, ROUTES), "reconciler").turn()
            records = log.read(ROUTES)[0]
    assert_same_route([wire.ROUTES.decode(records)[0]], reconciler, rows)


def test_on_kafka_the_queue_outlives_its_worker_and_counts_as_lag(reconciler, cluster):
    rows = track("van", 600)
    with Publisher(cluster, tick_s=None) as publisher:
        publisher.publish(rows, SCENES)

    def position(bus):
        return sum(partition.position or 0 for partition in bus._member.owned.values())

    with KafkaBus(cluster, RECONCILER) as bus:
        worker = MonitoredWorker(reconciler, bus, "reconciler")
        for _ in range(2):
            wait_until(worker.turn, "a turn")
        assert position(bus) == 0
    with KafkaBus(cluster, RECONCILER) as bus:
        worker = MonitoredWorker(reconciler, bus, "reconciler")
        wait_until(lambda: not worker.turn() and position(bus) == len(rows), "the queue to empty")
    routes, _ = wire.ROUTES.decode(it.value for records in read(cluster, [ROUTES]) for it in records)
    assert_same_route([routes], reconciler, rows)

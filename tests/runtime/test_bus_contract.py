"""One suite for both buses: a commit is whole, and what was not committed comes again."""

import numpy as np
import pytest

from tests.support.processes import wait_until
from whichroad.messages import wire
from whichroad.messages.dead_letters import DeadLetter
from whichroad.messages.observations import Observations
from whichroad.messages.stage import Reject, Step
from whichroad.messages.topics import DEAD_LETTERS, ENCODER
from whichroad.runtime.kafka.bus import KafkaBus
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.kafka.reader import read
from whichroad.runtime.log import Log, LogBus


class OnDisk:
    def __init__(self, path):
        self.path, self.log = path, Log(path)
        self.restart()

    def put(self, batch):
        self.log.write("edge", ENCODER.reads, Step(batch))

    def restart(self):
        self.close()
        self.log = Log(self.path)
        self.bus = LogBus(self.log, ENCODER.name, ENCODER.reads, ENCODER.writes)

    def output(self):
        return wire.OBSERVATIONS.decode(self.log.read(ENCODER.writes)[0])[0]

    def reasons(self):
        return [letter.reason for letter in self.log.dead_letters()]

    def close(self):
        self.log.close()


class OnKafka:
    def __init__(self, cluster):
        self.cluster, self.bus = cluster, KafkaBus(cluster, ENCODER)

    def put(self, batch):
        with Publisher(self.cluster, tick_s=None) as publisher:
            publisher.publish(batch, ENCODER.reads)

    def restart(self):
        self.close()
        self.bus = KafkaBus(self.cluster, ENCODER)

    def output(self):
        return wire.OBSERVATIONS.decode(self._values(ENCODER.writes))[0]

    def reasons(self):
        return [DeadLetter.from_bytes(value).reason for value in self._values(DEAD_LETTERS)]

    def close(self):
        self.bus.close()

    def _values(self, topic):
        return [record.value for records in read(self.cluster, [topic]) for record in records]


@pytest.fixture(params=["log", "kafka"])
def transport(request, tmp_path):
    made = {
        "log": lambda: OnDisk(tmp_path / "log.sqlite"),
        "kafka": lambda: OnKafka(request.getfixturevalue("cluster")),
    }[request.param]()
    yield made
    made.close()


def rows(*times):
    return Observations.of(len(times), vehicle="van", time_ms=np.array(times))


def next_delivery(transport):
    [delivery] = wait_until(transport.bus.poll, "a delivery")
    return delivery


def test_a_commit_keeps_output_state_rejects_and_position_across_a_restart(transport):
    transport.put(rows(1, 2))
    first = next_delivery(transport)
    assert not first.state
    rejects = [Reject("corrupt_view", "it is cut short", rows(2))]
    transport.bus.commit(first, Step(first.batch, {"van": b"a", "position": b"b", "gone": b"c"}, rejects))
    transport.put(rows(3))
    second = next_delivery(transport)
    transport.bus.commit(second, Step(second.batch, {"gone": None}))
    transport.restart()
    transport.put(rows(4))

    third = next_delivery(transport)
    assert third.batch.time_ms.tolist() == [4]
    assert dict(third.state) == {"van": b"a", "position": b"b"}
    assert transport.output().time_ms.tolist() == [1, 2, 3]
    assert transport.reasons() == ["corrupt_view"]


def test_what_was_not_committed_comes_again_and_leaves_no_trace(transport):
    transport.put(rows(1, 2))
    assert next_delivery(transport).batch.time_ms.tolist() == [1, 2]
    assert next_delivery(transport).batch.time_ms.tolist() == [1, 2]
    transport.restart()
    assert next_delivery(transport).batch.time_ms.tolist() == [1, 2]
    assert not len(transport.output())

"""Kafka as a bus. Records are decoded and encoded on the worker's thread, off the event loop."""

import asyncio
from threading import Event
from typing import Generic, Self, TypeVar

from whichroad.messages.dead_letters import DeadLetter
from whichroad.messages.observations import Observations
from whichroad.messages.stage import Step
from whichroad.messages.topics import DEAD_LETTERS, Service
from whichroad.runtime.bus import Delivery
from whichroad.runtime.clock import now_ms
from whichroad.runtime.kafka import clients
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.group import Member
from whichroad.runtime.kafka.loop import LoopThread, run_once
from whichroad.runtime.kafka.partition import BATCH_RECORDS, Fetched, Partition, Writes
from whichroad.runtime.kafka.topics import ensure_topics

In = TypeVar("In")
Out = TypeVar("Out")

_POLL_S = 0.2


class KafkaBus(Generic[In, Out]):
    """`commit` returns at once, so partitions commit side by side. If one fails, its batch comes again.

    Creating one creates the topics, and raises KafkaUnavailable if the broker does not answer.
    """

    def __init__(self, cluster: Cluster, service: Service, batch_records: int = BATCH_RECORDS) -> None:
        with clients.explained(cluster):
            run_once(ensure_topics(cluster))
        self._service = service
        self._arrived, self._leave = Event(), asyncio.Event()
        self._delivered: dict[int, tuple[Partition, Fetched, Delivery[In]]] = {}
        self._member = Member(
            cluster,
            service,
            lambda number: Partition(cluster, service, number, batch_records, self._arrived.set),
        )
        self._loop = LoopThread()
        self._membership = self._loop.submit(self._member.run(self._leave))

    @property
    def is_restored(self) -> bool:
        return self._member.is_restored

    def poll(self) -> list[Delivery[In]]:
        self._arrived.wait(_POLL_S)
        self._arrived.clear()
        if self._membership.done():
            self._membership.result()
        known, self._delivered = self._delivered, {}
        for number, partition in self._member.owned.items():
            if partition.task.done() and not partition.task.cancelled():
                partition.task.result()  # no failure of Kafka's, so trying again would not help
            if fetched := partition.fetched:
                same = number in known and known[number][1] is fetched
                self._delivered[number] = (
                    known[number] if same else (partition, fetched, self._decode(number, fetched))
                )
        return [delivery for _, _, delivery in self._delivered.values()]

    def commit(self, delivery: Delivery[In], step: Step[Out]) -> None:
        partition, fetched, _ = self._delivered.pop(delivery.partition)
        service = self._service
        # A failed commit drops these checkpoints, with their state, as it does its producer.
        batch, senders = delivery.batch, []
        if step.repeatable and isinstance(batch, Observations) and not delivery.undecodable:
            senders = batch.vehicle.tolist()  # one for each record
        stored = fetched.checkpoints.after(step, delivery.position, senders, fetched.records)
        writes: Writes = {service.checkpoints: stored}
        if service.writes and service.writes.codec:
            vehicles, records = service.writes.codec.encode(step.output)
            writes[service.writes] = list(zip(map(str.encode, vehicles), records, strict=True))
        letters = [DeadLetter.of(now_ms(), service.name, it) for it in (*delivery.undecodable, *step.rejects)]
        writes[DEAD_LETTERS] = [(letter.vehicle.encode(), letter.to_bytes()) for letter in letters]
        partition.fetched = None
        self._loop.call_soon(partition.commit, fetched, writes)

    def close(self) -> None:
        """Finishes the commits under way, and leaves the group."""
        self._loop.call_soon(self._leave.set)
        try:
            self._membership.result()
        finally:
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _decode(self, number: int, fetched: Fetched) -> Delivery[In]:
        assert self._service.reads.codec
        batch, undecodable = self._service.reads.codec.decode(fetched.records)
        key_of: dict[object, bytes | None] = (
            dict(zip(fetched.records, fetched.keys, strict=False)) if undecodable else {}
        )
        keys = [(key_of.get(it.record) or b"").decode(errors="replace") for it in undecodable]
        state, is_answered = fetched.checkpoints.state, bool(fetched.checkpoints.unapplied)
        return Delivery(batch, state, fetched.position, number, undecodable, fetched.start, keys, is_answered)

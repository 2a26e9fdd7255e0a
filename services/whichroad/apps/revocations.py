"""Revocations on Kafka, where every gateway reads them and they outlast every data folder."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from threading import Event
from typing import Literal

import msgspec

from whichroad.messages.topics import FRAMES, REVOCATIONS
from whichroad.runtime.kafka.clients import KafkaUnavailable, explained
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.following import follow
from whichroad.runtime.kafka.loop import run_once
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.kafka.reader import read
from whichroad.runtime.kafka.topics import count_partitions
from whichroad.web.tokens import REVOCATIONS_CHECK_S, Revocations

decode_revocation = msgspec.msgpack.Decoder(tuple[Literal[1], str, int]).decode

log = logging.getLogger(__name__)


def revoke_on_kafka(cluster: Cluster, name: str, up_to_ms: int) -> None:
    with explained(cluster):  # under a mistyped prefix it would seem to work, and void nothing
        run_once(count_partitions(cluster, [FRAMES]))
    with Publisher(cluster, tick_s=None) as publisher:
        _publish(publisher, name, up_to_ms)


def _publish(publisher: Publisher, name: str, up_to_ms: int) -> None:
    """Each has a key of its own, or compaction could keep one from a slow clock in place of a later one."""
    record = msgspec.msgpack.encode((1, name, up_to_ms))
    publisher.submit_records(REVOCATIONS, [(record, record)]).result()


class SharedRevocations:
    """Creating one reads them all, so that a gateway never lets a revoked token in while it starts."""

    def __init__(self, cluster: Cluster, publisher: Publisher, revocations: Revocations) -> None:
        self._cluster, self._publisher, self._revocations = cluster, publisher, revocations
        for records in read(cluster, [REVOCATIONS]):
            self._learn(record.value for record in records)
        self._publish_folder()
        revocations.share = self._share

    def keep_following(self, stop: Event) -> None:
        follow(self._cluster, REVOCATIONS, self._learn, stop, shared=False)

    def keep_publishing(self, stop: Event) -> None:
        """Those that are written to this gateway's data folder alone."""
        while not stop.wait(REVOCATIONS_CHECK_S):
            with suppress(KafkaUnavailable):
                self._publish_folder()

    def _publish_folder(self) -> None:
        for name, up_to_ms in self._revocations.unshared().items():
            self._share(name, up_to_ms)

    def _share(self, name: str, up_to_ms: int) -> None:
        _publish(self._publisher, name, up_to_ms)
        self._revocations.learn(name, up_to_ms)

    def _learn(self, records: Iterable[bytes]) -> None:
        for record in records:
            try:
                self._revocations.learn(*decode_revocation(record)[1:])
            except msgspec.DecodeError:
                log.error("%s holds a record that this build cannot read", self._cluster.name_of(REVOCATIONS))

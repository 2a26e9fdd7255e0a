"""The service that reads positions from a user's own Kafka topic of JSON."""

import logging
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter

import msgspec

from whichroad.apps.gateway import publish_refusals
from whichroad.apps.service import Replica
from whichroad.errors import InputError
from whichroad.ingest.gateway import phones
from whichroad.ingest.gateway.tally import Tally
from whichroad.ingest.gateway.uploads import MAX_AHEAD_MS, MAX_PHONE_BYTES, WARN_EVERY_MS
from whichroad.ingest.json_positions import Read
from whichroad.messages.observations import MAX_VEHICLE_BYTES, Observations, check_vehicle
from whichroad.messages.source_records import SourceRecord
from whichroad.messages.stage import Reject, Step
from whichroad.messages.topics import input_of, source_name
from whichroad.runtime.breaker import Breaker
from whichroad.runtime.clock import now_ms, with_rollover_mended
from whichroad.runtime.health import serve_health
from whichroad.runtime.kafka import clients
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.following import follow
from whichroad.runtime.kafka.loop import run_once
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.kafka.source import Decoded, SourceBus, store
from whichroad.runtime.kafka.topics import ALL_TOPICS, ensure_topics
from whichroad.runtime.monitored import MonitoredWorker
from whichroad.runtime.process import in_background, stop_on_signals

_WHY = {
    "bad_time": "its time cannot be read, or is ambiguous; check --time-format and --timezone",
    "future_time": "its time is over a day ahead; check --time-format",
    "bad_position": "its position is not in degrees; check the paths and units of lat and lon",
}

log = logging.getLogger(__name__)


def run_source(replica: Replica, theirs: Cluster, topic: str, read: Read) -> None:
    if not re.fullmatch(r"[\w.-]{1,200}", topic, re.ASCII):
        raise InputError("--topic: give one topic's name, of letters, digits, dots, hyphens and underscores")
    name, stop = source_name(topic), stop_on_signals()
    retries = input_of(name)
    worker: MonitoredWorker | None = None
    bus: SourceBus | None = None

    def connect() -> Publisher:
        with clients.explained(replica.cluster):
            run_once(ensure_topics(replica.cluster, [*ALL_TOPICS, retries]))
        return Publisher(replica.cluster, tick_s=None)

    with serve_health(
        *replica.metrics_address,
        live=lambda: worker.trouble() if worker else None,
        ready=lambda: bus.trouble if bus else "waiting for Kafka",
    ):
        if not (publisher := clients.wait_for_kafka(connect, stop)):
            return
        tally = Tally(partial(publish_refusals, publisher))
        decode = Decoder(read, tally)

        def retry(values: list[bytes]) -> None:
            records = []
            for value in values:
                with suppress(msgspec.DecodeError):
                    records.append(SourceRecord.from_bytes(value))
            store(publisher, name, decode(records))

        with (
            publisher,
            in_background(tally.keep_sending),
            in_background(partial(follow, replica.cluster, retries, retry, shared=True)),
            closing(bus := SourceBus(theirs, topic, publisher, decode)),
        ):
            log.info("The source reads %s as the group %s", topic, theirs.prefix + name)
            worker = MonitoredWorker(lambda rows, _: Step(rows), bus, name, Breaker(replica.max_failing))
            worker.run(stop)


@dataclass
class Decoder:
    """A record with no fix is only counted. Any other fault may be the settings', so its record is kept."""

    read: Read
    tally: Tally
    _warned_ms: dict[str, int] = field(default_factory=dict)

    def __call__(self, records: Sequence[SourceRecord]) -> Decoded:
        received_ms, fixes, rejects, senders = now_ms(), [], [], []
        for record in records:
            vehicle, fix, reason, detail = self._judge(record, received_ms)
            if fix:
                fixes.append((*fix, vehicle))
                continue
            self.tally.add(vehicle, "observation", reason)
            if reason != "no_fix":
                kept = SourceRecord(
                    record.key[:MAX_PHONE_BYTES], record.time_ms, record.value[: MAX_PHONE_BYTES + 1]
                )
                rejects.append(Reject(reason, detail, kept.to_bytes()))
                senders.append(vehicle or record.key[:MAX_VEHICLE_BYTES].decode(errors="replace"))
                self._warn(reason, detail)
        fixes.sort(key=itemgetter(0))  # a vehicle's records may lie in several of their partitions
        columns = dict(zip((*phones.Fix._fields, "vehicle"), zip(*fixes, strict=True), strict=False))
        rows = Observations.of(len(fixes), received_ms=received_ms, **columns)
        return Decoded(with_rollover_mended(rows), rejects, senders)

    def _judge(self, record: SourceRecord, received_ms: int) -> tuple[str, phones.Fix | None, str, str]:
        """The vehicle, and its fix or the reason and detail of why it has none."""
        if len(record.value) > MAX_PHONE_BYTES:
            return "", None, "too_large", f"it is over {MAX_PHONE_BYTES // 2**20} MiB"
        try:
            report = self.read(record)
            vehicle = check_vehicle(report.vehicle)
        except InputError as error:
            return "", None, "malformed", str(error)
        if report.fixes and report.fixes[0].time_ms <= received_ms + MAX_AHEAD_MS:
            return vehicle, report.fixes[0], "", ""
        [reason] = report.unusable or ["future_time"]
        return vehicle, None, reason, _WHY.get(reason, "")

    def _warn(self, reason: str, detail: str) -> None:
        if now_ms() - self._warned_ms.get(reason, 0) >= WARN_EVERY_MS:
            self._warned_ms[reason] = now_ms()
            log.warning("A record cannot be used (%s); `whichroad dead-letters` counts them", detail)

"""The gateway as a service on Kafka."""

from functools import partial
from pathlib import Path

from whichroad.apps.revocations import SharedRevocations
from whichroad.apps.service import Replica
from whichroad.apps.site import Site, announce
from whichroad.ingest.gateway.app import create_gateway
from whichroad.ingest.gateway.intake import Intake
from whichroad.ingest.gateway.limits import Admission
from whichroad.ingest.gateway.stores import kafka_room, kafka_store
from whichroad.ingest.gateway.tally import Tally
from whichroad.ingest.gateway.uploads import Uploads
from whichroad.messages.refusals import Refusal
from whichroad.messages.topics import DESCRIPTORS, FRAMES, REFUSALS
from whichroad.roads import open_map
from whichroad.runtime.health import serve_health
from whichroad.runtime.kafka.clients import wait_for_kafka
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.process import stop_on_signals
from whichroad.stages.reconciler import Reconciler
from whichroad.web import pairing, server


def run_gateway(replica: Replica, site: Site, map_file: Path | None) -> None:
    tokens, listener = site.open()
    matcher = Reconciler(open_map(map_file)).warmed_up() if map_file else None
    if not (publisher := replica.wait_for_publisher()):
        return
    with publisher:
        shared = wait_for_kafka(
            lambda: SharedRevocations(replica.cluster, publisher, tokens.revocations), stop_on_signals()
        )
        if not shared:
            return
        intake, frames = (Intake(kafka_store(publisher, topic)) for topic in (DESCRIPTORS, FRAMES))
        tally = Tally(partial(publish_refusals, publisher))
        uploads = Uploads(intake, frames, Admission(kafka_room))
        app = create_gateway(tokens, uploads, matcher, tally, pairing.Gateway(site.gateway_url))
        with serve_health(*replica.metrics_address, live=lambda: None, ready=lambda: intake.problem or None):
            announce(tokens, listener, page=False)
            server.run(app, listener, tally.keep_sending, shared.keep_following, shared.keep_publishing)


def publish_refusals(publisher: Publisher, refusals: list[Refusal]) -> None:
    records = [(it.vehicle.encode() or b"?", it.to_bytes()) for it in refusals]  # no key means all partitions
    publisher.submit_records(REFUSALS, records).result()

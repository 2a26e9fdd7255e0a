"""The gateway as a service on Kafka."""

from pathlib import Path

from whichroad.apps.service import Replica
from whichroad.apps.site import Site, announce
from whichroad.ingest.gateway.app import create_gateway
from whichroad.ingest.gateway.intake import Intake
from whichroad.ingest.gateway.stores import kafka_store
from whichroad.messages.topics import DESCRIPTORS, FRAMES
from whichroad.roads import open_map
from whichroad.runtime.health import serve_health
from whichroad.stages.reconciler import Reconciler
from whichroad.web import server


def run_gateway(replica: Replica, site: Site, map_file: Path | None) -> None:
    tokens, listener = site.open()
    matcher = Reconciler(open_map(map_file)).warmed_up() if map_file else None
    if publisher := replica.wait_for_publisher():
        intake, frames = (Intake(kafka_store(publisher, topic)) for topic in (DESCRIPTORS, FRAMES))
        probes = serve_health(
            *replica.metrics_address, live=lambda: None, ready=lambda: intake.problem or None
        )
        with publisher, probes:
            announce(tokens, listener, page=False)
            server.run(create_gateway(tokens, intake, frames, matcher), listener)

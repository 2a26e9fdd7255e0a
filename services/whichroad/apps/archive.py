"""The archive, with its API and page, as a service on Kafka."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from whichroad.apps.service import Replica
from whichroad.apps.site import Site, announce
from whichroad.archive import outbox, refusals
from whichroad.archive.copies import Copies
from whichroad.archive.repairs import Repairer
from whichroad.archive.store import Archive, Retention
from whichroad.ingest.gateway.history import History
from whichroad.ingest.gateway.intake import Intake
from whichroad.ingest.gateway.limits import Admission
from whichroad.ingest.gateway.stores import kafka_room, kafka_store
from whichroad.ingest.gateway.tally import Tally
from whichroad.ingest.gateway.uploads import Uploads
from whichroad.messages.observations import Observations
from whichroad.messages.refusals import Refusal
from whichroad.messages.topics import DESCRIPTORS, EVENTS, FRAMES, LONGEST_RETENTION_H, REFUSALS, SCENES
from whichroad.models.cache import ModelCache
from whichroad.results.rules import Rules
from whichroad.roads import open_map
from whichroad.runtime.kafka.following import follow
from whichroad.stages.classifier.stage import SceneClassifier
from whichroad.web import api, page, pairing, server


def run_archive(
    replica: Replica,
    site: Site,
    database: str | None,
    retention: Retention,
    rules: Rules,
    map_file: Path | None,
    redis_url: str,
    tiles: str,
) -> None:
    tokens, listener = site.open()
    archive = Archive(database or site.data / "archive.sqlite", retention, announces=True)
    road_map = open_map(map_file) if map_file else None
    archive.rulebook.adopt(rules)
    if publisher := replica.wait_for_publisher():

        async def erase(rows: Observations) -> None:
            # Straight to the reconciler, ahead of all that is sent later; and then behind the waiting frames.
            for topic in (SCENES, FRAMES):
                await asyncio.wrap_future(publisher.submit(rows, topic))

        def publish_events(records: list[tuple[bytes, bytes]]) -> None:
            publisher.submit_records(EVENTS, records).result()

        app, models = server.create_app(tokens), ModelCache(redis_url, replica.cluster.prefix)
        app.include_router(api.routes(archive, road_map, erase, LONGEST_RETENTION_H, models.for_recording))
        app.include_router(page.routes(tiles))
        app.include_router(pairing.routes(tokens, pairing.Gateway(site.gateway_url, is_elsewhere=True)))
        intake = Intake(kafka_store(publisher, DESCRIPTORS))
        uploads = Uploads(intake, intake, Admission(kafka_room))
        app.include_router(History(uploads, Copies(archive.database)).routes())
        app.state.tally = tally = Tally(partial(refusals.add, archive.database))
        repairer = Repairer(
            archive.database,
            lambda rows: publisher.publish(rows, SCENES),
            SceneClassifier(models.in_force).again,
        )
        with publisher, replica.probed():
            announce(tokens, listener, gateway=False)
            server.run(
                app,
                listener,
                lambda stop: replica.consume("archive", lambda: archive, stop),
                archive.keep_expiring,
                archive.answers.keep_up,
                partial(outbox.keep_sending, archive.database, publish_events),
                repairer.run,
                tally.keep_sending,
                lambda stop: follow(
                    replica.cluster, REFUSALS, partial(_add_refusals, archive), stop, shared=True
                ),
            )


def _add_refusals(archive: Archive, records: list[bytes]) -> None:
    counts = []
    for record in records:
        with suppress(msgspec.DecodeError):
            counts.append(Refusal.from_bytes(record))
    refusals.add(archive.database, counts)

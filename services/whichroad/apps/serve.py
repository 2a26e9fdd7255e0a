"""`serve`: the gateway, every stage, the archive and the page in one process, over the SQLite log."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event

from whichroad.apps.site import Site, announce
from whichroad.apps.stages import CAMERA_STAGES, live_camera_stage, live_reconciler
from whichroad.archive import refusals
from whichroad.archive.copies import Copies
from whichroad.archive.repairs import Repairer
from whichroad.archive.store import Archive, Retention
from whichroad.errors import Unavailable
from whichroad.ingest.gateway.app import create_gateway
from whichroad.ingest.gateway.history import History
from whichroad.ingest.gateway.intake import Intake
from whichroad.ingest.gateway.limits import Admission
from whichroad.ingest.gateway.stores import OWNER, log_room, log_store
from whichroad.ingest.gateway.tally import Tally
from whichroad.ingest.gateway.uploads import Uploads
from whichroad.messages.observations import Observations
from whichroad.messages.stage import Step
from whichroad.messages.topics import FRAMES, SCENES, SERVICES
from whichroad.models.files import lookup_of, own_models
from whichroad.results.rules import Rules
from whichroad.roads import open_map
from whichroad.runtime.health import serve_health
from whichroad.runtime.local import LocalStages
from whichroad.runtime.log import Log
from whichroad.runtime.process import start_logging
from whichroad.stages.classifier.stage import SceneClassifier
from whichroad.stages.reconciler import Reconciler
from whichroad.web import api, dead_letters, page, pairing, server

Feed = Callable[[Callable[[Observations], object], Event], object]


def run_everything(
    site: Site,
    map_file: Path,
    model: str = "default",
    quiet_s: float = 30,
    tiles: str = "",
    retention: Retention | None = None,
    metrics_address: tuple[str, int | None] = ("", None),
    feed: Feed | None = None,
    rules: Rules | None = None,
) -> None:
    """Runs until a signal. `feed` adds simulated vehicles."""
    start_logging()
    tokens, listener = site.open()
    models = own_models(model)
    with (
        closing(Log(site.data / "log.sqlite")) as log,
        closing(Archive(site.data / "archive.sqlite", retention or Retention())) as archive,
    ):
        road_map = open_map(map_file)
        archive.rulebook.adopt(rules or Rules())
        lookup = lookup_of(*models.values())
        stages = {name: live_camera_stage(name)(lookup) for name in CAMERA_STAGES}
        stages |= {"reconciler": live_reconciler(road_map, quiet_s), "archive": archive}
        engine = LocalStages(log, {service: stages[service.name] for service in SERVICES})
        intake = Intake(log_store(log), log.state(OWNER))
        tally = Tally(partial(refusals.add, archive.database))
        uploads = Uploads(intake, intake, Admission(log_room(log)))
        app = create_gateway(tokens, uploads, Reconciler(road_map), tally, pairing.Gateway(site.gateway_url))
        app.include_router(History(uploads, Copies(archive.database)).routes())
        name, first = next(iter(models.items()))
        app.include_router(
            api.routes(archive, road_map, intake.submit_table, models=lambda: {name: first.to_bytes()})
        )
        app.include_router(dead_letters.routes(log))
        app.include_router(page.routes(tiles))
        repairer = Repairer(archive.database, _sender(log), SceneClassifier(lookup).again)
        loops: list[Callable[[Event], object]] = [
            engine.run,
            archive.keep_expiring,
            archive.answers.keep_up,
            repairer.run,
            tally.keep_sending,
        ]
        if feed:
            loops.append(lambda stop: feed(lambda rows: log.write(OWNER, FRAMES, Step(rows)), stop))
        with serve_health(*metrics_address, live=engine.why_not_alive, ready=lambda: intake.problem or None):
            announce(tokens, listener)
            server.run(app, listener, *loops)


def _sender(log: Log) -> Callable[[Observations], None]:
    def send(rows: Observations) -> None:
        try:
            log.write("archive", SCENES, Step(rows))
        except sqlite3.Error as error:
            raise Unavailable(f"the log cannot be written ({error})") from error

    return send

"""The commands and the source on Kafka, and the views in PostgreSQL. The broker's CPU is not counted."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psycopg

from benchmarks.features import inputs
from benchmarks.features.inputs import MAP, PLAIN, fleet, saved
from benchmarks.features.sql import view_costs
from benchmarks.features.table import Row, print_costs
from benchmarks.measure import WHICHROAD, cost_in, run_command
from benchmarks.streams import servers, wait_until_taken
from tests.support.postgres import Postgres, postgres_programs
from tests.support.services import Services
from tests.support.site import start_http
from tests.support.their_topic import TheirTopic
from whichroad.runtime.kafka.cluster import Cluster

ROWS = 10_000


@contextmanager
def postgres() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        (server := Postgres(postgres_programs(), Path(folder))).start()
        try:
            yield server.url
        finally:
            server.stop()


def costs(bootstrap: str, redis_url: str, scale: int, folder: Path) -> Iterator[Row]:
    rows, size = fleet(ROWS * scale), f"{ROWS * scale:,} rows"
    recording, cluster = folder / "day.mcap", Cluster(bootstrap, f"times{scale}.")
    with postgres() as url, Services(folder, cluster, redis_url) as services:
        services.environment |= {"WHICHROAD_MAP": str(MAP), "WHICHROAD_DATABASE": url}

        def timed(feature: str, command: str, *arguments: object) -> Row:
            cost = run_command([*WHICHROAD, command, *arguments], **services.environment)
            return feature, f"`{command}`", size, cost

        yield timed("history", "send", saved(rows.select(PLAIN), folder / "track.csv"))
        stages = [services.start(it) for it in ("extractor", "encoder", "classifier", "reconciler")]
        wait_until_taken(len(rows), stages[-1])
        yield timed("results", "export", "--out", folder / "exported")
        yield timed("a recording", "record", recording)
        yield timed("its results", "replay", recording, "--out", folder / "replayed")

        archive = start_http(services, "archive")
        wait_until_taken(len(rows), archive)
        archive.api.get("/api/mileage?per=period").raise_for_status()
        with psycopg.connect(url) as database:
            yield from view_costs(database, "PostgreSQL", database.info.backend_pid, size)

        for service in services.started:
            service.kill()
        topic = TheirTopic(cluster).create()
        source = services.start("source", "--topic", topic.name).wait_ready()

        def forward() -> None:
            records = inputs.traccar_records(rows).cast(bytes)
            topic.write(zip(rows["vehicle"].rle_id(), records, strict=True))
            wait_until_taken(len(rows), source)

        yield "Traccar's JSON", "`service source`", size, cost_in([source.popen.pid], forward)


def main() -> None:
    with servers() as (_, bootstrap, redis_url):
        print_costs("Kafka and PostgreSQL", partial(costs, bootstrap, redis_url))

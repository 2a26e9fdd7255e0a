"""The topic `events`, from archives on real Kafka and PostgreSQL."""

import json
import re

import pytest

from tests.support.answers import Consumer
from tests.support.archive import revised
from tests.support.processes import ROOT, wait_until
from tests.support.site import start_http
from whichroad.messages import topics, wire
from whichroad.messages.routes import Routes
from whichroad.runtime.clock import now_ms
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.kafka.reader import read

VEHICLES = [f"truck-{number}" for number in range(8)]


def test_the_documented_record_fits_the_schema():
    [example] = re.findall(r"```json\n(.*?)```", (ROOT / "docs/live-answers.md").read_text(), re.DOTALL)
    Consumer()([(json.loads(example)["vehicle"].encode(), example)])


@pytest.mark.parametrize("killed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_the_topic_follows_spans_classes_and_erasure(services, postgres_url, tmp_path, killed):
    (fleet := tmp_path / "fleet.csv").write_text("vehicle,class\ntruck-0,car\n")
    services.environment |= {"WHICHROAD_DATABASE": postgres_url, "WHICHROAD_KAFKA_SESSION_S": "2"}
    options = "--vehicle-class", "truck", "--fleet", fleet
    archive, *victims = (start_http(services, "archive", *options) for _ in range(1 + killed))

    def drive(minute):
        seconds = (60 * minute, 60 * minute + 60)
        spans = [revised(minute, name, seconds, [1], now_ms(), truck_toll=1) for name in VEHICLES]
        vehicles, records = wire.ROUTES.encode(Routes.concat(spans))
        publisher.submit_records(topics.ROUTES, zip(map(str.encode, vehicles), records, strict=True)).result()

    def told(vehicles, metres):
        """With no read through the API, which would derive the events itself."""
        (consumer := Consumer())(
            (it.key, it.value) for its in read(services.cluster, [topics.EVENTS]) for it in its
        )
        found = {it["vehicle"]: it["distance_m"] for it in consumer.events.values()}
        return consumer if found == dict.fromkeys(vehicles, metres) else None

    with Publisher(services.cluster, tick_s=None) as publisher:
        drive(0)
        wait_until(lambda: told(VEHICLES[1:], 600), "the first events")
        drive(1)
        for victim in victims:
            victim.kill()
        drive(2)
    wait_until(lambda: told(VEHICLES[1:], 1800), "the revised events")
    archive.api.put("/api/classes/truck-0", json={"class": "truck"}).raise_for_status()
    archive.api.delete("/api/vehicles/truck-7").raise_for_status()
    consumer = wait_until(lambda: told(VEHICLES[:-1], 1800), "a new and a retracted event")
    assert consumer.agrees_with(archive.api)
    assert len({it["id"] for it in consumer.records}) == len(VEHICLES)

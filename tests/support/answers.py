"""Rules for the simulated world, routes with every kind of event, and a reader of the topic `events`."""

import json
from dataclasses import replace

import jsonschema
import numpy as np
import shapely

from tests.support.processes import ROOT
from tests.support.routes import T0
from whichroad.archive.packing import unpack
from whichroad.messages.routes import LimitSource, Status, VehicleClass
from whichroad.results.fleet import Fleet
from whichroad.results.regions import Regions
from whichroad.results.rules import Rules

POLYGONS = {
    "West": shapely.box(-31, 44, -29.95, 46),
    "East": shapely.box(-29.95, 44, -29.88, 46),
    "Zona ō": shapely.box(-29.97, 44, -29.93, 46),
}
HAULIER = Rules(Fleet(classes={"van": VehicleClass.TRUCK}), Regions(list(POLYGONS), list(POLYGONS.values())))


def with_laws(routes):
    """With tolls, gantries, low limits and closures for trucks, by the last digits of each way's id."""
    stretches, way = routes.stretches, routes.stretches.way_id
    is_road = way != 0
    stretches = stretches.with_columns(
        truck_toll=(is_road & (way % 7 < 5)).astype(np.uint8),
        truck_limit_kmh=np.where(way % 4 > 0, 30, 90).astype(np.uint8),
        truck_limit_source=np.full(len(way), LimitSource.FOR_CLASS, np.uint8),
        closed_to=((is_road & (way % 5 == 0)) << VehicleClass.TRUCK).astype(np.uint8),
        toll_point=way * (way % 3 == 0) * ~stretches.continues,
    )
    return replace(routes, stretches=stretches)


def with_gps_lost(routes, start_ms, end_ms):
    fixes = routes.fixes
    is_lost = (start_ms <= fixes.time_ms) & (fixes.time_ms < end_ms)
    status = np.where(is_lost, Status.NO_FIX, fixes.status).astype(np.uint8)
    return replace(routes, fixes=fixes.with_columns(status=status))


def write_spans(archive, spans, first_revision):
    routes = unpack(spans)
    stamps = {"revision": first_revision + np.arange(len(spans)), "received_ms": np.full(len(spans), T0)}
    archive.write(replace(routes, spans=routes.spans.with_columns(**stamps)))


class Consumer:
    """Keeps the events as docs/live-answers.md says to, and checks each record against the schema."""

    def __init__(self):
        schema = json.loads((ROOT / "docs/events.schema.json").read_text())
        self._validator = jsonschema.Draft202012Validator(schema)
        self.events, self.records = {}, []

    def __call__(self, records):
        for key, value in records:
            self._validator.validate(record := json.loads(value))
            assert key == record["vehicle"].encode()
            self.records.append(record)
            if record["change"] == "retracted":
                self.events.pop(record["id"], None)
            else:
                self.events[record["id"]] = record["event"]

    def agrees_with(self, api):
        return self.events == {row["id"]: row for row in api.rows("events", limit=100_000)}

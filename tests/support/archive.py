"""The archive's API as an operator calls it, and hand-made batches to fill it with."""

from dataclasses import replace

import numpy as np
from fastapi.testclient import TestClient

from tests.support.routes import T0, span
from whichroad.messages.observations import Kind, Observations, View
from whichroad.messages.routes import Answers, Routes, Status
from whichroad.web import api
from whichroad.web.server import create_app
from whichroad.web.tokens import Tokens

TOKEN = "the-operator's-token"
HOSTILE_NAMES = [
    "<img src=x onerror=\"document.title='run'\">",
    "'); DROP TABLE trips; --",
    "=HYPERLINK(1)",
    "../a/b?c=d&e#f %s %(x)s :y",
    'nul\0, "line"\r\nbreak',
    "Šiauliai 🚚",
]


def archive_app(archive, folder, road_map=None, **options):
    """The app, and the list that its ERASE rows are sent to."""
    sent = []

    async def erase(batch):
        sent.append(batch)

    app = create_app(Tokens.open(folder, TOKEN))
    app.include_router(api.routes(archive, road_map, erase, **options))
    return app, sent


class Client(TestClient):
    def __init__(self, archive, folder, road_map=None, **options):
        app, self.sent = archive_app(archive, folder, road_map, **options)
        super().__init__(app, headers={"Authorization": f"Bearer {TOKEN}"})

    def ok(self, table, **query):
        response = self.get(f"/api/{table}", params=query)
        assert response.status_code == 200, response.text
        return response

    def rows(self, table, **query):
        return self.ok(table, **query).json()["items"]

    def everything(self):
        tables = ("vehicles", "trips", "stretches", "fixes", "mileage", "events")
        return {table: self.ok(table, format="csv").text for table in tables} | {
            "recording": self.ok("recording").content
        }


def revised(revision, vehicle, seconds, ways, received_ms=T0, **details):
    routes = span(vehicle, seconds, ways, **details)
    stamps = {"revision": np.array([revision]), "received_ms": np.array([received_ms])}
    return replace(routes, spans=routes.spans.with_columns(**stamps))


def heard(vehicle, second, answer={}, **columns):  # noqa: B006
    """One answered observation, received as it was made, with a descriptor."""
    time_ms = T0 + second * 1000
    given = {"time_ms": time_ms, "received_ms": time_ms, "lat": 45.0, "lon": 15 + second / 8000}
    given |= {
        "view": View.SCENE,
        "payload": [bytes([second % 256]) * 48],
        "codebook": "book",
        "scores": -np.arange(8),
    }
    return Routes(
        observations=Observations.of(1, vehicle=[vehicle], **given | columns),
        answers=Answers.of(1, **{"status": Status.MATCHED, "way_id": 7, "name": "High Street"} | answer),
    )


def erase_row(vehicle, received_ms):
    rows = Observations.of(1, vehicle=[vehicle], kind=Kind.ERASE, received_ms=received_ms)
    return Routes(observations=rows, answers=Answers.of(1))

"""`whichroad serve` as a real process, and the things that vehicles send it."""

import os
from datetime import UTC, datetime
from functools import reduce
from itertools import groupby
from operator import itemgetter, xor

import httpx

from libdescriptor import framing
from tests.support.fleet import read_csv
from tests.support.processes import Process, free_port
from tests.support.services import WHICHROAD, Service

TOKEN = "an-operator-token-for-tests"


class Operator(httpx.Client):
    def __init__(self, port):
        super().__init__(
            base_url=f"http://127.0.0.1:{port}", headers=bearer(TOKEN), timeout=300, trust_env=False
        )

    def rows(self, table, **query):
        return self.get(f"/api/{table}", params=query).raise_for_status().json()["items"]

    def csv(self, table):
        return self.get(f"/api/{table}", params={"format": "csv"}).raise_for_status().text.splitlines()

    def token_of(self, name, role="vehicle"):
        return self.post("/api/tokens", params={"name": name, "role": role}).json()["token"]

    def upload(self, batch):
        return self.post("/v1/batches", content=framing.pack(batch))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Server(Service):
    """`serve`, a gateway or an archive."""

    def __init__(self, command, data, log, environment):
        self.port, self.data = free_port(), data
        command = [*command, "--port", self.port, "--data", data]
        super().__init__(command, log, environment | {"WHICHROAD_TOKEN": TOKEN})
        self.api = Operator(self.port)

    def __enter__(self):
        return self.start().wait_ready()

    def __exit__(self, *_):
        self.api.close()
        self.kill()

    def wait_for_fixes(self, count):
        self.wait_for(lambda: len(self.api.csv("fixes")) > count, f"{count} fixes")

    def wait_for_trip(self, vehicle, drive):
        """Until all of it is final, since a trip is listed from its first span on."""
        last_s = drive[1][-1][0]

        def is_whole():
            ended = any(epoch_s(row) >= last_s for row in self.api.rows("fixes", vehicle=vehicle))
            return ended and all(row["final"] for row in self.api.rows("stretches", vehicle=vehicle))

        self.wait_for(is_whole, f"the trip of {vehicle}")


class Site(Server):
    def __init__(self, folder, road_map, *arguments, command=WHICHROAD):
        command = [*command, "serve", "--map", road_map, *arguments]
        super().__init__(command, folder / "data", folder / "serve.log", os.environ)


def start_http(services, name, *arguments):
    """A gateway or an archive on Kafka, with a data folder of its own as a pod has."""
    stem = services.folder / f"{name}-{len(services.started)}"
    server = Server(
        [*WHICHROAD, "service", name, *arguments], stem, stem.with_suffix(".log"), services.environment
    )
    services.started.append(server)
    server.start().wait_ready().wait_for_output("Listening on")
    return server


def epoch_s(row):
    return datetime.fromisoformat(row["time"]).timestamp()


def batches_of(track_csv, size):
    """Each vehicle's rows in batches, the last of which ends its trip."""
    for vehicle, rows in groupby(read_csv(track_csv), itemgetter("vehicle")):
        rows = list(rows)
        for first in range(0, len(rows), size):
            part = rows[first : first + size]
            time_ms = [round(1000 * epoch_s(row)) for row in part]
            yield framing.Batch(
                vehicle,
                first,
                time_ms,
                *([float(row[name] or "nan") for row in part] for name in ("lat", "lon")),
                codebook=max(row["codebook"] for row in part),
                codes=[bytes.fromhex(row["descriptor"]) or None for row in part],
                end_ms=time_ms[-1] if first + size >= len(rows) else None,
            )


def rmc(time_s, lat, lon, status="A"):
    """An NMEA sentence."""
    moment = datetime.fromtimestamp(time_s, UTC)
    north = f"{int(abs(lat)):02}{abs(lat) % 1 * 60:08.5f},{'NS'[lat < 0]}"
    east = f"{int(abs(lon)):03}{abs(lon) % 1 * 60:08.5f},{'EW'[lon < 0]}"
    body = f"GPRMC,{moment:%H%M%S}.00,{status},{north},{east},,,{moment:%d%m%y},,,A"
    return f"${body}*{reduce(xor, body.encode()):02X}"


def agent(site, folder, token, *arguments, command=WHICHROAD):
    arguments = ["--gateway", site.api.base_url, "--spool", folder / "spool.sqlite", *arguments]
    return Process(
        [*command, "agent", *arguments], folder / "agent.log", os.environ | {"WHICHROAD_TOKEN": token}
    )


def recorded(drive):
    return "--gps", drive[0] / "gps.nmea", "--camera", drive[0] / "video.avi", "--interval", 10

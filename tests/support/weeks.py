"""Weeks of driving, the orders in which they might arrive, and what `match` makes of them."""

import io
from itertools import pairwise

import msgspec
import numpy as np
import polars as pl

from tests.support.ascii_map import ended
from whichroad.apps.match import routes_of
from whichroad.apps.stages import camera_stages
from whichroad.messages import wire
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.times import DAY_MS, HOUR_MS
from whichroad.models.files import scene_model
from whichroad.results import ResultOptions, ResultWriter
from whichroad.results.rules import Rules
from whichroad.roads import open_map
from whichroad.simulation.drives import START_MS, drive

TABLES = ("fixes", "stretches", "mileage", "events")


def driving(vehicle, days, seed, start_ms=START_MS):
    """Two drives on each working day, as a phone with a camera sends them. The last has an end marker."""
    rng = np.random.default_rng(seed)
    starts_ms = [start_ms + day * DAY_MS + h * HOUR_MS for day in range(days) if day % 7 < 5 for h in (0, 7)]
    rows = Observations.concat([drive(vehicle, at_ms, rng)[0] for at_ms in starts_ms])
    return ended(rows[rows.kind == Kind.SAMPLE])


def reporting_while_parked(track, seed):
    """With a noisy fix every five minutes between the drives, so that the vehicle is never silent."""
    rng, fixes = np.random.default_rng(seed), track[np.isfinite(track.lat)]
    parked = [track]
    for last in np.flatnonzero(np.diff(fixes.time_ms) > HOUR_MS):
        time_ms = np.arange(fixes.time_ms[last] + 300_000, fixes.time_ms[last + 1] - 1_200_000, 300_000)
        lat, lon = np.array([[fixes.lat[last]], [fixes.lon[last]]]) + rng.normal(0, 8e-5, (2, len(time_ms)))
        parked.append(
            Observations.of(len(time_ms), vehicle=track.vehicle[0], time_ms=time_ms, lat=lat, lon=lon)
        )
    return Observations.concat(parked).in_time_order()


def in_any_order(tracks, rng, requests=12):
    """Each track as requests of uneven size. Some are delayed, by any amount, and some come twice."""
    timed = []
    for track in tracks:
        cuts = np.unique([0, *rng.integers(0, len(track), requests), len(track)])
        for first, last in pairwise(cuts):
            for _ in range(1 + (rng.random() < 0.15)):
                delay = rng.choice([0, 0, 0.1, 3]) * rng.random()
                timed.append((first / len(track) + delay, track[first:last]))
    return [rows for _, rows in sorted(timed, key=lambda it: it[0])]


def as_body(rows):
    """For POST /v1/observations."""
    return msgspec.msgpack.encode(wire.OBSERVATIONS.encode(rows)[1])


def matched(map_file, tracks, folder, models=None, rules=None):
    with ResultWriter(folder, ResultOptions(rules=rules or Rules())) as results:
        for step in routes_of(tracks, camera_stages(models or scene_model("default")), open_map(map_file)):
            results.add(step.output)
    return tables_in(folder)


def tables_in(folder):
    return {table: _lines((folder / f"{table}.csv").read_bytes()) for table in TABLES}


def tables_of(client, **query):
    answers = {table: client.get(f"/api/{table}", params={"format": "csv", **query}) for table in TABLES}
    return {table: _lines(answer.raise_for_status().content) for table, answer in answers.items()}


def _lines(csv):
    """Less what depends on the order of arrival by its nature: the first answer to a fix, and repeats."""
    rows = pl.read_csv(io.BytesIO(csv), infer_schema=False).drop("provisional_way_id", strict=False)
    return (rows.filter(pl.col("status") != "duplicate") if "status" in rows else rows).rows()


def assert_same_tables(found, expected):
    for table in TABLES:
        differing = sorted(set(found[table]) ^ set(expected[table]), key=str)
        assert not differing, f"{len(differing)} rows of {table} differ: {differing[:4]}"
        assert len(found[table]) == len(expected[table])
        assert expected[table] or table == "events"  # a short drive may have none

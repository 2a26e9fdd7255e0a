"""Observations as the kernel's events, with what is wrong with each."""

import zlib

import numpy as np

from whichroad.messages.observations import NO_SCENE, UNTIMED, Kind, Observations, View
from whichroad.messages.routes import Status
from whichroad.messages.table import Column
from whichroad.messages.times import DAY_MS
from whichroad.roads.geodesy import to_units
from whichroad.stages.reconciler.model import scenes
from whichroad.stages.reconciler.model.records import (
    HEADING_STEP_DEG,
    NO_FIX,
    NO_HEADING,
    NO_SPEED,
    OFF_ROAD,
    SPEED_STEP_MPS,
    UNTIMED_SPEED,
    VIEW_STEP_NATS,
)
from whichroad.stages.reconciler.stream.records import USABLE, Event

_MAX_ACCURACY_M = 2**16 - 1
_LAST_TIME_MS = 7_258_118_400_000  # the year 2200
_NULL_ISLAND_DEG = 1e-4


def events_of(batch: Observations) -> Column:
    """In the batch's order, with `vehicle` left for the caller."""
    events = np.zeros(len(batch), Event.dtype)
    events["kind"], events["received_ms"] = batch.kind, batch.received_ms.clip(0, _LAST_TIME_MS)
    sample = events["sample"]
    sample["time_ms"], sample["scene"] = batch.time_ms.clip(0, _LAST_TIME_MS), NO_SCENE

    no_fix = np.isnan(batch.lat) & np.isnan(batch.lon)
    north, east = np.abs(batch.lat), np.abs(batch.lon)
    placed = (north <= 90) & (east <= 180) & (np.maximum(north, east) > _NULL_ISLAND_DEG)
    sample["lat"] = np.where(placed, to_units(np.where(placed, batch.lat, 0)), NO_FIX)
    sample["lon"] = to_units(np.where(placed, batch.lon, 0))
    sample["speed"] = _steps(batch.speed_mps, SPEED_STEP_MPS, UNTIMED_SPEED - 1, NO_SPEED)
    sample["speed"][batch.speed_mps == UNTIMED] = UNTIMED_SPEED
    heading_deg = np.where(batch.heading_deg <= 360, batch.heading_deg, -1)
    sample["heading"] = _steps(heading_deg, HEADING_STEP_DEG, NO_HEADING - 1, NO_HEADING)
    sample["accuracy_m"] = _steps(batch.accuracy_m, 1, _MAX_ACCURACY_M, 0)

    seen = batch.view == View.SCENE
    if seen.any():
        _add_views(events, np.flatnonzero(seen), batch[seen])

    # The receiving clock, if there is one, only tells a time that cannot be true from one that may be.
    latest_ms = np.where(events["received_ms"] > 0, events["received_ms"] + DAY_MS, _LAST_TIME_MS)
    timely = (batch.time_ms >= 0) & (batch.time_ms <= latest_ms)
    unplaced = np.where(no_fix, np.where(seen, USABLE, Status.NO_FIX), Status.INVALID_POSITION)
    status = np.where(timely, np.where(placed, USABLE, unplaced), Status.BAD_TIME)
    events["status"] = np.where(batch.kind == Kind.SAMPLE, status, USABLE)
    sample["provisional_edge"], sample["is_listed"] = OFF_ROAD, (status != Status.INVALID_POSITION) | ~seen
    return events


def _steps(values: Column, step: float, most: int, missing: int) -> Column:
    return np.where(values >= 0, np.rint(values.clip(0, most * step) / step), missing)


def _add_views(events: Column, rows: Column, views: Observations) -> None:
    sample = events["sample"]
    sample["scene"][rows] = views.scene()
    for name, odds in (
        ("highway", scenes.highway_odds),
        ("tunnel", scenes.tunnel_odds),
        ("certainty", scenes.certainty),
    ):
        sample[name][rows] = np.rint(odds(views.scores) / VIEW_STEP_NATS).clip(-127, 127)
    sample["view_digest"][rows] = [
        zlib.crc32(code) % 255 + 1 if code else 0 for code in views.payload.tolist()
    ]
    models = views.model.tolist()
    numbers = {name: id_number(name) for name in set(models)}
    events["model"][rows] = np.fromiter(map(numbers.__getitem__, models), np.uint64, len(models))


def id_number(content_hash: str) -> int:
    """A model's or map's id of 16 hex digits as a number, or 0 for any other text."""
    try:
        return int.from_bytes(bytes.fromhex(content_hash)) if len(content_hash) == 16 else 0
    except ValueError:
        return 0

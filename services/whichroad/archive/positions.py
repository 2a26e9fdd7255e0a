"""Keeping the table `vehicles` at each vehicle's latest position, road and scene."""

from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, case

from whichroad.archive import schema
from whichroad.archive.bulk import upsert
from whichroad.messages.observations import Kind, Observations, View
from whichroad.messages.routes import Answers, Status
from whichroad.messages.table import Column

_FROM_FIX = ("time_ms", "lat", "lon", "speed_mps", "heading_deg")
_FROM_ANSWER = ("status", "way_id", "name", "road_class", "p_motorway", "road_lat", "road_lon")
_FROM_VIEW = ("scene_ms", "scene", "camera")
_NEVER_MS = -1


def _merge(old: Any, new: Any) -> dict[str, ColumnElement[Any]]:
    """Position, road and scene are each replaced whole, and only by a row that has one."""
    merged = {"seen_ms": new.seen_ms, "received_ms": new.received_ms}
    for group in (_FROM_FIX, _FROM_ANSWER, _FROM_VIEW):
        merged |= {name: case((new[group[0]].is_(None), old[name]), else_=new[name]) for name in group}
    return merged


_UPSERT = upsert(schema.vehicles, _merge, when=lambda old, new: new.seen_ms >= old.seen_ms)


def write(connection: Connection, heard_ms: dict[str, int], seen: Observations, answers: Answers) -> None:
    """Write a row for each vehicle of `heard_ms`, even one with no observation.

    That locks the vehicles, in one order, against other writers for the rest of the transaction.
    """
    names = sorted(heard_ms)
    place = {name: k for k, name in enumerate(names)}
    vehicle = np.fromiter(map(place.__getitem__, seen.vehicle), np.int64, len(seen))
    # One fix dated years ahead must not pin its vehicle to the spot.
    seen_ms = np.where(seen.received_ms > 0, np.minimum(seen.time_ms, seen.received_ms), seen.time_ms)
    by_time = np.argsort(seen_ms, kind="stable")

    def latest(eligible: Column) -> Column:
        rank = np.full(len(names), -1)
        ranks = np.flatnonzero(eligible[by_time])
        np.maximum.at(rank, vehicle[by_time[ranks]], ranks)
        return np.asarray(np.append(by_time, -1)[rank])

    # Once a clock that ran ahead has been corrected, the late fixes are the newest.
    is_taken = (answers.status < Status.DUPLICATE) | (answers.status == Status.TOO_LATE)
    usable = (seen.kind == Kind.SAMPLE) & is_taken
    has_fix = usable & np.isfinite(seen.lat) & np.isfinite(seen.lon) & (answers.status != Status.JUMP)
    with_fix, with_road = latest(has_fix), latest(has_fix | (usable & (answers.way_id != 0)))
    with_view = latest(usable & (seen.view == View.SCENE))
    columns = [
        [name.encode() for name in names],
        np.append(seen_ms, _NEVER_MS)[latest(usable)].tolist(),
        [heard_ms[name] for name in names],
        *(_cells(getattr(seen, name), with_fix) for name in _FROM_FIX),
        *(_cells(getattr(answers, name), with_road) for name in _FROM_ANSWER),
        *(_cells(values, with_view) for values in (seen.time_ms, seen.scene(), answers.camera)),
    ]
    _UPSERT.execute(connection, list(zip(*columns, strict=True)))


def _cells(values: Column, rows: Column) -> list[Any]:
    """`values[rows]` for the database: NULL for row -1 and for what is not a number."""
    cells = np.full(len(rows), None)
    found = np.flatnonzero(rows >= 0)
    if values.dtype.kind == "f":
        found = found[np.isfinite(values[rows[found]])]
    chosen = values[rows[found]]
    cells[found] = [name.encode() for name in chosen] if values.dtype.hasobject else chosen
    return list(cells.tolist())

"""The reconciler as a stage: a batch goes through the kernel in one call, vehicle by vehicle."""

from itertools import compress
from typing import Self

import numpy as np

from whichroad.errors import InputError
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.routes import Routes, SetAside, Status
from whichroad.messages.stage import Reject, State, Step
from whichroad.messages.table import Column
from whichroad.roads import RoadMap
from whichroad.stages.reconciler.compiled import entry_point
from whichroad.stages.reconciler.driver import drive_vehicles
from whichroad.stages.reconciler.emit import tables
from whichroad.stages.reconciler.emit.output import ANSWER, EVENT, TABLES, USABLE
from whichroad.stages.reconciler.model.records import OFF_ROAD, VERSION
from whichroad.stages.reconciler.model.weights import Weights, as_record
from whichroad.stages.reconciler.stream.events import events_of, id_number
from whichroad.stages.reconciler.stream.state import HEAD
from whichroad.stages.reconciler.terrain import terrain_of
from whichroad.stages.reconciler.workspace import WORK

QUIET_S = 30.0


class Reconciler:
    """Not for several threads at once, since it owns its scratch space. They can share the map.

    A tick publishes the pending route of each vehicle that has been silent for `quiet_s`.
    """

    def __init__(self, road_map: RoadMap, quiet_s: float = QUIET_S, weights: Weights | None = None) -> None:
        self.road_map = road_map
        self._terrain = terrain_of(road_map)
        self._works = np.zeros(1, WORK)
        self._works["weights"] = as_record(weights or Weights())
        self._works["map"], self._works["quiet_ms"] = id_number(road_map.id), 1000 * quiet_s
        self._raw, self._used = self._works.view(np.uint8), self._works["out"]["used"]
        self._output = {name: self._works["out"][name][0] for name in TABLES}

    def warmed_up(self) -> Self:
        """With its kernel loaded or compiled, which the first batch would otherwise wait for."""
        self(Observations.of(1, vehicle="-", kind=Kind.END), {})
        return self

    def __call__(self, batch: Observations, state: State, /) -> Step[Routes]:
        is_tick = batch.kind == Kind.TICK
        now_ms = int(batch.received_ms[is_tick].max(initial=0))
        batch = batch[~is_tick] if is_tick.any() else batch
        erased, rows = _after_erasures(batch)
        names = batch.vehicle[rows].tolist()
        due = [name for name in _due(state, now_ms) if name not in erased] if now_ms else []
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names + due))}

        ticks = np.zeros(len(due), EVENT)
        ticks["kind"], ticks["received_ms"] = Kind.TICK, now_ms
        events = np.concatenate([events_of(batch)[rows], ticks])
        events["vehicle"] = np.fromiter(map(numbers.__getitem__, names + due), np.int64, len(events))
        order = np.argsort(events["vehicle"], kind="stable")
        stored = [b"" if name in erased else state.get(name, b"") for name in numbers]
        answered, output, saved = self._run(events.take(order), stored)

        answers = np.zeros(len(batch), ANSWER)
        answers["edge"], answers["status"], answers["p_motorway"] = OFF_ROAD, Status.NO_FIX, np.nan
        answers[rows[order[order < len(rows)]]] = answered[order < len(rows)]
        unused = np.isin(answers["status"][rows], _SET_ASIDE) | (events["status"][: len(rows)] != USABLE)
        vehicles = np.array(list(numbers), object)
        routes = Routes(
            batch,
            tables.answers_of(answers, self.road_map),
            tables.spans_of(output["spans"], vehicles, self.road_map.id),
            tables.fixes_of(output["fixes"], self.road_map),
            tables.stretches_of(output["stretches"], self.road_map),
            tables.points_of(output["points"]),
            _set_aside(
                batch[rows[unused]], answers["status"][rows[unused]], output["dropped_views"], vehicles
            ),
        )
        late = np.flatnonzero(answers["status"] == Status.TOO_LATE).tolist()
        rejects = [
            Reject("too_late", "it fits no recent gap in the route", batch[row : row + 1]) for row in late
        ]
        return Step(routes, dict.fromkeys(erased) | dict(zip(numbers, saved, strict=True)), rejects)

    def _run(
        self, events: Column, stored: list[bytes]
    ) -> tuple[Column, dict[str, Column], list[bytes | None]]:
        """The answer to each event, the rows of each table of output, and each vehicle's new state."""
        starts = np.cumsum([0, *map(len, stored)])
        states = np.frombuffer(bytearray().join(stored), np.uint8)
        if (states[starts[:-1][np.diff(starts) > 0]] != VERSION).any():
            raise InputError(f"a vehicle's state is not of version {VERSION}; run the release that wrote it")
        answers = np.zeros(len(events), ANSWER)
        parts = {name: [rows[:0]] for name, rows in self._output.items()}
        saved: list[bytes | None] = []
        at = 0
        while at < len(events):
            self._used[:] = 0
            at = entry_point(drive_vehicles)(
                self._terrain,
                self._works,
                self._raw,
                self._output["state_bytes"],
                events,
                answers,
                states,
                starts,
                at,
            )
            rows = {
                name: rows[:used]
                for (name, rows), used in zip(self._output.items(), self._used.item(), strict=True)
            }
            data, ends = rows.pop("state_bytes").tobytes(), rows.pop("checkpoints")["end"].tolist()
            saved += [data[start:end] or None for start, end in zip([0, *ends], ends, strict=False)]
            for name, part in rows.items():
                parts[name].append(part.view(np.uint8).copy())
        return answers, {name: _joined(part, self._output[name]) for name, part in parts.items()}, saved


_SET_ASIDE = Status.DUPLICATE, Status.TOO_LATE


def _joined(parts: list[Column], like: Column) -> Column:
    """As bytes, since NumPy copies records field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(like.dtype)


def _after_erasures(batch: Observations) -> tuple[set[str], Column]:
    """The vehicles that the batch erases, and the rows that no later erasure undoes."""
    erasures = np.flatnonzero(batch.kind == Kind.ERASE)
    if not len(erasures):
        return set(), np.arange(len(batch))
    last = dict(zip(batch.vehicle[erasures].tolist(), erasures.tolist(), strict=True))
    return set(last), np.flatnonzero([row > last.get(name, -1) for row, name in enumerate(batch.vehicle)])


def _due(state: State, now_ms: int) -> list[str]:
    heads = np.frombuffer(b"".join([stored[: HEAD.itemsize] for stored in state.values()]), HEAD)
    return sorted(compress(state, (heads["due_ms"] <= now_ms).tolist()))


def _set_aside(unused: Observations, status: Column, views: Column, vehicles: Column) -> SetAside:
    return SetAside.concat(
        [
            SetAside(unused.vehicle, unused.time_ms, unused.lat, unused.lon, status),
            SetAside.of(
                len(views), vehicle=vehicles[views["vehicle"]], time_ms=views["time_ms"], status=Status.NO_FIX
            ),
        ]
    )

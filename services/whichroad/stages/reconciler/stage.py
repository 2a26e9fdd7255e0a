"""The reconciler as a stage: a batch goes through the kernel in one call, vehicle by vehicle."""

from collections.abc import Mapping
from itertools import compress
from typing import Self

import numpy as np

from whichroad.messages.observations import Kind, Observations
from whichroad.messages.routes import Routes, SetAside, Status
from whichroad.messages.stage import Reject, State, Step
from whichroad.messages.table import Column
from whichroad.roads import RoadMap
from whichroad.stages.reconciler.compiled import as_argument, entry_point
from whichroad.stages.reconciler.emit import tables
from whichroad.stages.reconciler.emit.output import Answer, Used
from whichroad.stages.reconciler.hmm.records import Overflows
from whichroad.stages.reconciler.model.records import OFF_ROAD
from whichroad.stages.reconciler.model.weights import load_weights
from whichroad.stages.reconciler.stream.checked_state import are_due, opened, sealed
from whichroad.stages.reconciler.stream.driver import drive_vehicles
from whichroad.stages.reconciler.stream.events import events_of, id_number
from whichroad.stages.reconciler.stream.records import USABLE, Event, Workspace
from whichroad.stages.reconciler.terrain import terrain_of

QUIET_S = 30.0


class Reconciler:
    """Not for several threads at once, since it owns its scratch space. They can share the map.

    A tick publishes the pending route of each vehicle that has been silent for `quiet_s`. `weights` changes
    those of `model/weights.py` by name.
    """

    def __init__(
        self, road_map: RoadMap, quiet_s: float = QUIET_S, weights: Mapping[str, float] | None = None
    ) -> None:
        self.road_map = road_map
        self._terrain = terrain_of(road_map)
        self._works = np.zeros(1, Workspace.dtype)
        self._works["weights"] = load_weights(weights)
        self._works["map"], self._works["quiet_ms"] = id_number(road_map.id), 1000 * quiet_s
        self._raw, self._used = self._works.view(np.uint8), self._works["out"]["used"]
        self._output = {name: self._works["out"][name][0] for name in Used.dtype.names or ()}
        self._loaded: bytes | None = None  # the state that the workspace was left in

    def warmed_up(self) -> Self:
        """With its kernel loaded or compiled, which the first batch would otherwise wait for."""
        self(Observations.of(1, vehicle="-", kind=Kind.END), {})
        return self

    def overflows(self) -> dict[str, int]:
        """How often each of the kernel's buffers has been too small."""
        work = self._works[0]
        counts = dict(zip(Overflows.dtype.names or (), work["expansion"]["overflows"].item(), strict=True))
        return counts | {
            "pieces": int(work["path"]["lost_pieces"]),
            "points": int(work["out"]["lost_points"]),
        }

    def last_beam(self) -> Column:
        """For debugging: the hypotheses, best first, at the newest fix of the last vehicle handled."""
        beam = self._works[0]["last_beam"]
        return np.array(beam["hypotheses"][: beam["count"]])

    def __call__(self, batch: Observations, state: State, /) -> Step[Routes]:
        is_tick = batch.kind == Kind.TICK
        now_ms = int(batch.received_ms[is_tick].max(initial=0))
        batch = batch[~is_tick] if is_tick.any() else batch
        erased, rows = _after_erasures(batch)
        names = batch.vehicle[rows].tolist()
        due = sorted(set(compress(state, are_due(list(state.values()), now_ms))) - erased) if now_ms else []
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names + due))}

        ticks = np.zeros(len(due), Event.dtype)
        ticks["kind"], ticks["received_ms"] = Kind.TICK, now_ms
        events = np.concatenate([events_of(batch)[rows], ticks])
        events["vehicle"] = np.fromiter(map(numbers.__getitem__, names + due), np.int64, len(events))
        order = np.argsort(events["vehicle"], kind="stable")
        stored = [opened(state[name]) if name in state and name not in erased else b"" for name in numbers]
        answered, output, saved = self._run(events.take(order), [kept or b"" for kept in stored])

        answers = np.zeros(len(batch), Answer.dtype)
        answers["edge"], answers["status"], answers["p_motorway"] = OFF_ROAD, Status.NO_FIX, np.nan
        answers[rows[order[order < len(rows)]]] = answered[order < len(rows)]
        is_unused = np.isin(answers["status"][rows], _SET_ASIDE) | (events["status"][: len(rows)] != USABLE)
        unused = rows[is_unused & (batch.kind[rows] == Kind.SAMPLE)]
        aside = SetAside(
            *(
                column[unused]
                for column in (batch.vehicle, batch.time_ms, batch.lat, batch.lon, answers["status"])
            )
        )
        routes = Routes(
            batch,
            tables.answers_of(answers, self.road_map),
            tables.spans_of(output["spans"], np.array(list(numbers), object), self.road_map.id),
            tables.fixes_of(output["fixes"], self.road_map),
            tables.stretches_of(output["stretches"], self.road_map),
            tables.points_of(output["points"]),
            aside,
        )
        rejects = [_damaged(name) for name, kept in zip(numbers, stored, strict=True) if kept is None]
        return Step(routes, dict.fromkeys(erased) | dict(zip(numbers, saved, strict=True)), rejects)

    def _run(
        self, events: Column, stored: list[bytes]
    ) -> tuple[Column, dict[str, Column], list[bytes | None]]:
        """The answer to each event, the rows of each table of output, and each vehicle's new state."""
        # A track that comes in slices would otherwise have its costliest searches made again for each.
        self._works["is_loaded"], self._loaded = stored[:1] == [self._loaded], None
        starts = np.cumsum([0, *map(len, stored)])
        states = np.frombuffer(bytearray().join(stored), np.uint8)
        answers = np.zeros(len(events), Answer.dtype)
        works, given, answered = map(as_argument, (self._works, events, answers))
        parts = {name: [rows[:0]] for name, rows in self._output.items()}
        saved: list[bytes | None] = []
        at = 0
        while at < len(events):
            self._used[:] = 0
            at = entry_point(drive_vehicles)(
                self._terrain, works, self._raw, given, answered, states, starts, at
            )
            rows = {
                name: rows[:used]
                for (name, rows), used in zip(self._output.items(), self._used.item(), strict=True)
            }
            data, ends = rows.pop("state_bytes").tobytes(), rows.pop("state_ends").tolist()
            saved += [sealed(data[a:b]) if a < b else None for a, b in zip([0, *ends], ends, strict=False)]
            for name, part in rows.items():
                parts[name].append(part.view(np.uint8).copy())
        self._loaded = saved[-1] if saved else None
        return answers, {name: _joined(part, self._output[name]) for name, part in parts.items()}, saved


_SET_ASIDE = Status.DUPLICATE, Status.TOO_LATE


def _damaged(vehicle: str) -> Reject:
    """Its record is an end marker so old that sending it again does nothing."""
    detail = "the vehicle's stored state was damaged, so it starts afresh; its last minutes may have no route"
    return Reject("damaged_state", detail, Observations.of(1, vehicle=vehicle, kind=Kind.END, time_ms=1))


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

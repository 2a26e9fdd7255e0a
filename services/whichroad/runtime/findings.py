"""What the reconciler finds, as metrics."""

import time
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from functools import cache, partial

import numpy as np
from prometheus_client import Counter

from whichroad.messages.observations import SCENE_LABELS, Kind, View
from whichroad.messages.routes import Camera, Evidence, Routes, Status
from whichroad.messages.table import Column
from whichroad.runtime import metrics

_PERIOD_S = 300


class Findings:
    def __init__(self) -> None:
        self._heard: dict[int, dict[int, set[str]]] = {}  # by partition, then by period

    def count(self, partition: int, routes: Routes) -> None:
        seen, answers = routes.observations, routes.answers
        if not (samples := seen.kind == Kind.SAMPLE).all():
            seen, answers = seen[samples], answers[samples]
        viewed = seen.view == View.SCENE
        _add(metrics.ANSWERS, _names(Status), answers.status)
        _add(metrics.SCENES, SCENE_LABELS, seen.scene()[viewed])
        _add(
            metrics.IGNORED_VIEWS, _names(Camera), answers.camera[viewed & (answers.camera > Camera.TRUSTED)]
        )
        metrics.ROLLOVERS.inc(int(answers.rolled_over.sum()))
        final = routes.spans.final[routes.span_of_stretches()]
        evidence = routes.stretches.evidence[final]
        _add(metrics.METRES, _names(Evidence), evidence, routes.stretches.length_m[final])
        metrics.CAMERA_OVERRIDES.inc(int((evidence == Evidence.CAMERA).sum()))
        self._hear(partition, seen.vehicle.tolist())

    def _hear(self, partition: int, vehicles: list[str]) -> None:
        if partition not in self._heard:
            metrics.ACTIVE_VEHICLES.labels(partition).set_function(partial(self._active, partition))
        period, heard = _period(), self._heard.get(partition, {})
        self._heard[partition] = defaultdict(set, {k: heard[k] for k in (period - 1, period) if k in heard})
        self._heard[partition][period].update(vehicles)

    def _active(self, partition: int) -> int:
        period, heard = _period(), self._heard.get(partition, {})
        return len(heard.get(period - 1, set()) | heard.get(period, set()))


def _period() -> int:
    return int(time.monotonic() // _PERIOD_S)


@cache
def _names(kind: type[IntEnum]) -> list[str]:
    return [member.name.lower() for member in kind]


def _add(counter: Counter, labels: Iterable[str], codes: Column, weights: Column | None = None) -> None:
    for label, amount in zip(labels, np.bincount(codes, weights).tolist(), strict=False):
        if amount:
            counter.labels(label).inc(amount)

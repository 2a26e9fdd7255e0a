"""The one table of stages, in the order that an observation passes them.

Each is imported only when it is built, so that a service loads no other stage and `--help` loads none.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from libdescriptor.codebook import Codebook
    from whichroad.messages.stage import Stage
    from whichroad.models.files import ModelLookup
    from whichroad.roads import RoadMap


class CameraStage(NamedTuple):
    job: str
    build: Callable[[ModelLookup], Stage[Any, Any]]


def _codebooks(models: ModelLookup) -> Callable[[str], Codebook | None]:
    return lambda name: None if (model := models(name)) is None else model.codebook


def _extractor(models: ModelLookup) -> Stage[Any, Any]:
    from whichroad.stages.extractor import Extractor

    return Extractor(_codebooks(models))


def _encoder(models: ModelLookup) -> Stage[Any, Any]:
    from whichroad.stages.encoder import Encoder

    return Encoder(_codebooks(models))


def _classifier(models: ModelLookup) -> Stage[Any, Any]:
    from whichroad.stages.classifier.stage import SceneClassifier

    return SceneClassifier(models)


def live_reconciler(road_map: RoadMap, quiet_s: float) -> Stage[Any, Any]:
    """The stage that follows the camera's, compiled and ready for its first batch."""
    from whichroad.runtime import metrics
    from whichroad.stages.reconciler import Reconciler
    from whichroad.stages.repair import Repairing

    metrics.MAP.labels(road_map.id).set(1)
    reconciler = Reconciler(road_map, quiet_s).warmed_up()
    for buffer in reconciler.overflows():
        metrics.OVERFLOWS.labels(buffer).set_function(partial(lambda it: reconciler.overflows()[it], buffer))
    return Repairing(reconciler)


# By the name of the service in messages/topics.py, which says what each reads and writes.
CAMERA_STAGES = {
    "extractor": CameraStage("Turn frames into features.", _extractor),
    "encoder": CameraStage("Turn features into descriptors.", _encoder),
    "classifier": CameraStage("Name the scene of each descriptor.", _classifier),
}


def live_camera_stage(name: str) -> Callable[[ModelLookup], Stage[Any, Any]]:
    """As in the table, but weights are fetched in the background while the frames that need them wait."""
    from whichroad.models.fetching import Fetcher

    build, fetcher = CAMERA_STAGES[name].build, Fetcher()
    return (lambda models: build(fetcher.when_ready(models))) if name == "extractor" else build


def camera_stages(models: ModelLookup) -> dict[str, Stage[Any, Any]]:
    return {name: stage.build(models) for name, stage in CAMERA_STAGES.items()}

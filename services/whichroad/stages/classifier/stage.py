"""The classifier stage."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whichroad.messages.observations import NO_SCORE, SCENES, SCORE_UNITS_PER_NAT, Observations, View
from whichroad.messages.stage import State, Step
from whichroad.messages.views import Refinement
from whichroad.stages.classifier.model import Model
from whichroad.stages.classifier.svm import Scores


@dataclass(frozen=True)
class SceneClassifier:
    models: Callable[[str], Model | None]  # by codebook id

    def __call__(self, batch: Observations, state: State, /) -> Step[Observations]:
        refinement = Refinement(batch)
        for model, named in refinement.by_codebook(View.DESCRIPTOR, self.models):
            rows, codes = refinement.payloads(named, model.codebook.code_bytes)
            scores = scene_scores(model.classify(codes), model.classes)
            refinement.set(rows, view=View.SCENE, model=model.id, scores=scores)
        return refinement.step()

    def again(self, rows: Observations) -> Observations:
        """The rows, with new scenes wherever another model than the current one classified a descriptor."""
        current = {name: model.id for name in set(rows.codebook) - {""} if (model := self.models(name))}
        if not current:
            return rows
        stale = [
            current.get(name, used) != used for name, used in zip(rows.codebook, rows.model, strict=True)
        ]
        return self(
            rows.with_columns(view=np.where(stale, View.DESCRIPTOR, rows.view).astype(np.uint8)), {}
        ).output


def plain_name(label: str) -> str:
    """One spelling for "Toll booth", "toll-booth" and "toll_booth"."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", label).casefold().strip().strip(".\0"))


def scene_scores(log_probabilities: Scores, classes: Sequence[str]) -> NDArray[np.int16]:
    """Columns in the order of SCENES. A row whose likeliest class is none of them is unknown."""
    names = [plain_name(name) for name in classes]
    is_scene = np.array([name in SCENES for name in names])
    units = np.maximum(np.rint(log_probabilities * SCORE_UNITS_PER_NAT), NO_SCORE + 1)
    known = np.flatnonzero(np.isfinite(units[:, 0]) & is_scene[units.argmax(axis=1)])
    scores = np.full((len(units), len(SCENES)), NO_SCORE, np.int16)
    columns = np.array([SCENES.index(name) for name in names if name in SCENES], np.intp)
    scores[known[:, None], columns] = units[known][:, is_scene]
    return scores

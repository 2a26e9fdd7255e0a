"""A classifier for a fleet's own cameras, and whether it beats the current one."""

from dataclasses import dataclass, replace

import numpy as np

from whichroad.errors import InputError
from whichroad.messages.observations import NO_SCORE, SCENES
from whichroad.messages.table import Column
from whichroad.stages.classifier.familiarity import Familiarity, Screen
from whichroad.stages.classifier.linear import Linear
from whichroad.stages.classifier.model import Model, log_softmax
from whichroad.stages.classifier.stage import plain_name, scene_scores
from whichroad.training.fitting import fit_classifier
from whichroad.training.map_labels import HIGHWAY, LOCAL, TOLL_BOOTH, TUNNEL, Labelled
from whichroad.training.progress import QUIET, Progress
from whichroad.training.softmax import refine
from whichroad.training.splits import balanced_sample

MIN_EXAMPLES = 20  # of a class, to learn it

_HELD_OUT_SHARE = 0.3
_MIN_HELD_OUT = 5  # examples of a class, to judge it
_MAX_JUDGED = 50_000
_DRAWS = 50
_ALSO_LOCAL = "settlement"  # the map labels towns LOCAL too, so this answer counts as LOCAL
# The map's labels, as scenes. Any other scene, such as dense traffic, may be seen under any label.
_SCENES_OF = {
    HIGHWAY: [HIGHWAY],
    LOCAL: [LOCAL, _ALSO_LOCAL],
    TUNNEL: [TUNNEL, "tunnel_exit"],
    TOLL_BOOTH: [TOLL_BOOTH],
}
_RULED_OUT_LOGIT = -1e3
_MAX_SCREENED = 0.01  # of the fleet's own views, or the screen does not suit its cameras


@dataclass(frozen=True)
class Errors:
    """Error rates on the held-out views. An unknown scene counts as half a highway-or-local error."""

    highway_or_local: float  # the mean of the two classes' error rates
    missed: dict[str, float]  # by label: the share of its views that were called something else

    @property
    def mean_missed(self) -> float:
        return float(np.mean(list(self.missed.values())))


@dataclass(frozen=True)
class Trial:
    """The current model against one fitted without the held-out vehicles or trips."""

    unit: str  # "vehicles", or "trips" where the vehicles are too few to split
    held_groups: int
    groups: int
    held_examples: dict[str, int]
    current: Errors
    learned: Errors

    @property
    def is_gain(self) -> bool:
        return (
            self.learned.highway_or_local < self.current.highway_or_local
            and self.learned.mean_missed <= self.current.mean_missed
        )


def try_learning(data: Labelled, current: Model, seed: int = 0, progress: Progress = QUIET) -> Trial:
    """Raises InputError if the labels are too few to learn from and to judge by."""
    _require_both_kinds(data, current)
    unit, groups, held = _hold_out(data, seed)
    learned = _fit(data, current, ~held, groups, seed, progress)
    judged = np.random.default_rng(seed).permutation(np.flatnonzero(held))[:_MAX_JUDGED]
    counts = {label: count for label, count in _counts(data.labels[judged]).items() if count >= _MIN_HELD_OUT}
    judged = judged[np.isin(data.labels[judged], list(counts))]
    before, after = (errors_of(it, data.codes[judged], data.labels[judged]) for it in (current, learned))
    return Trial(unit, len(set(groups[held])), len(set(groups)), counts, before, after)


def learn(data: Labelled, current: Model, trial: Trial, seed: int = 0, progress: Progress = QUIET) -> Model:
    """Fitted on all the labels, for the current model's codebook."""
    groups = data.vehicles if trial.unit == "vehicles" else data.trips.astype(str)
    return _fit(data, current, np.ones(len(data), bool), groups, seed, progress)


def errors_of(model: Model, codes: Column, labels: Column) -> Errors:
    scores = scene_scores(model.classify(codes), model.classes).astype(np.int32)
    local = SCENES.index(LOCAL)
    scores[:, local] = np.maximum(scores[:, local], scores[:, SCENES.index(_ALSO_LOCAL)])
    for_highway = (np.sign(scores[:, SCENES.index(HIGHWAY)] - scores[:, local]) + 1) / 2
    balanced = (1 - for_highway[labels == HIGHWAY].mean() + for_highway[labels == LOCAL].mean()) / 2
    # A scene that the map cannot name, such as an overpass, is no mistake on a motorway.
    names = np.unique(labels)
    named = scores[:, [SCENES.index(name) for name in names]]
    wrong = (names[named.argmax(axis=1)] != labels) | (named.max(axis=1) == NO_SCORE)
    return Errors(float(balanced), {name: float(wrong[labels == name].mean()) for name in names.tolist()})


def _fit(
    data: Labelled, current: Model, rows: Column, groups: Column, seed: int, progress: Progress
) -> Model:
    if isinstance(current.classifier.scorer, Linear):
        return _refined(current, current.classifier.scorer, data.codes[rows], data.labels[rows], seed)
    common = [label for label, count in _counts(data.labels[rows]).items() if count >= MIN_EXAMPLES]
    rows = rows & np.isin(data.labels, common)
    # The codebook was fitted on the current model's data, so its terms still apply.
    classifier = fit_classifier(
        current.codebook,
        data.codes[rows],
        data.labels[rows].tolist(),
        groups[rows],
        seed,
        terms=current.classifier.terms,
        progress=progress,
    )
    screen, region = current.classifier.familiarity, classifier.familiarity
    if isinstance(screen, Screen) and isinstance(region, Familiarity):
        # Made-up useless views would have to be described to fit a screen, so the current one is kept.
        screen = replace(screen, region=region)
        vectors = current.codebook.decode(data.codes[rows][:_MAX_JUDGED])
        if (screen.rejects(vectors) & ~region.rejects(vectors)).mean() <= _MAX_SCREENED:
            classifier = replace(classifier, familiarity=screen)
    return Model(current.codebook, classifier)


def _refined(current: Model, scorer: Linear, codes: Column, labels: Column, seed: int) -> Model:
    """Keeps every class: a view is shared, as the model believes, among those that its label allows."""
    rows = balanced_sample(labels, _MAX_JUDGED, seed)
    vectors, names = current.codebook.decode(codes[rows]), [plain_name(name) for name in current.classes]
    ruled_out = {
        label: np.isin(names, [it for other, scenes in _SCENES_OF.items() if other != label for it in scenes])
        for label in _SCENES_OF
    }
    logits = np.where([ruled_out[label] for label in labels[rows]], _RULED_OUT_LOGIT, scorer(vectors))
    refined = refine(scorer, vectors, np.exp(log_softmax(logits)))
    return Model(current.codebook, replace(current.classifier, scorer=refined))


def _hold_out(data: Labelled, seed: int) -> tuple[str, Column, Column]:
    """The unit, each row's group, and the held-out rows: a split with both kinds of road on each side."""
    random = np.random.default_rng(seed)
    for unit, groups in (("vehicles", data.vehicles), ("trips", data.trips.astype(str))):
        names, group = np.unique(groups, return_inverse=True)
        for _ in range(_DRAWS):
            held = (random.permutation(len(names)) < max(1, round(_HELD_OUT_SHARE * len(names))))[group]
            if _fewest(data.labels[held]) >= _MIN_HELD_OUT and _fewest(data.labels[~held]) >= MIN_EXAMPLES:
                return unit, groups, held
    raise InputError(
        "no vehicles or trips can be held out so that both sides have motorway and local roads; "
        "give at least two trips that each drive both"
    )


def _require_both_kinds(data: Labelled, current: Model) -> None:
    if not data.views and data.other_views:
        raise InputError(
            f"the descriptors are of codebook {data.other_views.most_common(1)[0][0]}, but the model reads "
            f"{current.codebook.id}; give --model the one that the vehicles use"
        )
    if not data.views:
        raise InputError("the input has no images or descriptors, so there is no camera to learn")
    if _fewest(data.labels) < MIN_EXAMPLES + _MIN_HELD_OUT:
        counts = _counts(data.labels)
        raise InputError(
            f"of {data.views:,} views, GPS puts {counts.get(HIGHWAY, 0):,} distinct ones surely on a "
            f"motorway and {counts.get(LOCAL, 0):,} on local roads, and each needs "
            f"{MIN_EXAMPLES + _MIN_HELD_OUT}; give more driving, and check that the map covers it"
        )


def _fewest(labels: Column) -> int:
    return int(min((labels == HIGHWAY).sum(), (labels == LOCAL).sum()))


def _counts(labels: Column) -> dict[str, int]:
    names, counts = np.unique(labels, return_counts=True)
    return dict(zip(names.tolist(), counts.tolist(), strict=True))

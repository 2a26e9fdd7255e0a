"""A SigLIP model whose classes start as sentences, and are refined by whatever labelled images there are."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar

from libdescriptor.codebook import Codebook
from libdescriptor.projection import Projection, Standardisation
from libdescriptor.quantisers import ScalarQuantiser
from libdescriptor.stored import Floats
from whichroad.errors import InputError
from whichroad.stages.classifier.familiarity import Familiarity, Screen
from whichroad.stages.classifier.linear import Linear
from whichroad.stages.classifier.model import Calibration, Classifier, Model, log_softmax
from whichroad.stages.classifier.stage import plain_name
from whichroad.stages.classifier.svm import Scores
from whichroad.training.dataset import Example
from whichroad.training.descriptors import DESCRIPTORS
from whichroad.training.fitting import drive_evidence
from whichroad.training.metrics import Targets, targets_of
from whichroad.training.progress import QUIET, Progress
from whichroad.training.softmax import refine
from whichroad.training.splits import folds
from whichroad.training.trainer import Recipe, pooled_views
from whichroad.training.words import Meanings

# Of a unit embedding along any one axis. It is wide, since classes with no images must fit too.
_LEAST_HALF_WIDTH = 0.3
_HALF_WIDTH_DEVIATIONS = 4
_SLOPE_DEVIATION = 0.3  # a priori, from the 1 at which the network was trained


def train_from_words(
    meanings: Meanings, examples: Sequence[Example], recipe: Recipe, progress: Progress = QUIET
) -> Model:
    """There may be no examples, and their labels need no sentences. Raises InputError."""
    named = (plain_name(label) for example in examples for label in example.labels)
    classes = tuple(dict.fromkeys([*meanings.classes, *named]))
    start, useless = _starting_scorers(meanings, len(classes), recipe.code_bytes)
    pooler = DESCRIPTORS["siglip"].fit([], recipe.seed)
    views = list(pooled_views(examples, pooler, recipe, progress))
    if examples and not views:
        raise InputError(f"{examples[0].shown_name}: neither this image nor any other can be used")
    embeddings = np.array([pooled for _, pooled in views], np.float32).reshape(-1, pooler.size)
    used = [example for example, _ in views]
    targets = targets_of([list(map(plain_name, it.labels)) for it in used], classes)

    scorer, slope = start, 1.0
    if used:
        scorer = refine(start, embeddings, _shares(targets))
        slope = _held_out_slope(start, embeddings, targets, used, recipe.seed)
    looks = Linear(
        np.hstack([scorer.weights, useless.weights]), np.append(scorer.intercepts, useless.intercepts)
    )
    projection, quantiser = _fit_code(looks.weights, embeddings, recipe.code_bytes)
    codebook = Codebook("siglip", pooler.to_arrays(), projection, quantiser)
    size, counts = projection.size, Counter({it.path: plain_name(it.label) for it in used}.values())
    # The images lack some classes, so no region around them may bound what the model accepts.
    anywhere = Familiarity(np.zeros(size, np.float32), np.zeros((size, 0), np.float32))
    classifier = Classifier(
        codebook=codebook.id,
        classes=classes,
        examples=tuple(counts[name] for name in classes),
        scorer=_on_features(scorer, projection),
        calibration=Calibration(np.full(len(classes), slope), np.zeros(len(classes))),
        familiarity=Screen(anywhere, _on_features(looks, projection), len(classes)),
        terms=recipe.terms,
    )
    return Model(codebook, classifier)


def _starting_scorers(meanings: Meanings, class_count: int, code_bytes: int) -> tuple[Linear, Linear]:
    """Of the classes, and of the useless views. A class with no sentence starts as the mean of the others."""
    described, useless = np.split(meanings.columns, [len(meanings.classes)])
    if class_count < 2 or not len(described):
        raise InputError("--words: a model needs two classes, and a sentence for one; or add --words default")
    if code_bytes <= class_count + len(useless):
        raise InputError(
            f"--bytes {code_bytes}: {class_count} classes and {len(useless)} kinds of unknown view need "
            f"at least {class_count + len(useless) + 1}"
        )
    start = np.vstack([described, *[described.mean(axis=0)] * (class_count - len(described))])
    return Linear(start[:, :-1].T, start[:, -1]), Linear(useless[:, :-1].T, useless[:, -1])


def _shares(targets: Targets) -> Scores:
    return np.asarray(targets / targets.sum(axis=1, keepdims=True))


def _held_out_slope(
    start: Linear, embeddings: Floats, targets: Targets, examples: Sequence[Example], seed: int
) -> float:
    """The factor on the logits that best predicts drives which the scorer was not refined on."""
    labels, drives = [it.label for it in examples], [it.group for it in examples]
    logits, evidence = np.zeros(targets.shape), drive_evidence(targets, labels, drives)
    for training, held in folds(labels, drives, seed):
        logits[held] = refine(start, embeddings[training], _shares(targets[training]))(embeddings[held])

    def loss(slope: float) -> float:
        return float(
            ((slope - 1) / _SLOPE_DEVIATION) ** 2 / 2 - (evidence * log_softmax(slope * logits)).sum()
        )

    return float(minimize_scalar(loss, bounds=(0.1, 2), method="bounded").x)


def _fit_code(directions: Scores, embeddings: Floats, code_bytes: int) -> tuple[Projection, ScalarQuantiser]:
    """A byte for each axis. The first axes span `directions`, so that every logit survives the code.

    The rest are the principal components of what those leave, which a later classifier can learn from.
    """
    size = len(directions)
    mean = embeddings.mean(axis=0) if len(embeddings) else np.zeros(size, np.float32)
    spanning = np.linalg.qr(directions)[0].T
    left = (embeddings - mean) - (embeddings - mean) @ spanning.T @ spanning
    variances, axes = np.linalg.eigh(left.T @ left)
    principal = axes.T[variances > 1e-6][::-1]
    found = np.vstack([spanning, principal])[: code_bytes - 1]
    components = np.pad(found, ((0, code_bytes - 1 - len(found)), (0, 0))).astype(np.float32)
    # An embedding's remainder lies between 0 and 1, so it is coded about one half.
    projection = Projection(Standardisation(mean, np.ones(size, np.float32)), components, 0.5)
    deviations = projection(embeddings).std(axis=0) if len(embeddings) else np.zeros(code_bytes)
    half_widths = np.maximum(_HALF_WIDTH_DEVIATIONS * deviations, _LEAST_HALF_WIDTH)
    half_widths[-1] = 0.5
    return projection, ScalarQuantiser(8, half_widths.astype(np.float32))


def _on_features(scorer: Linear, projection: Projection) -> Linear:
    """The same logits from the projected features. The remainder, which comes last, has no weight."""
    weights = np.pad(projection.components @ scorer.weights, ((0, 1), (0, 0)))
    return Linear(weights, scorer.intercepts + projection.standardisation.mean @ scorer.weights)

"""Fitting what a classifier calls `unknown`: far outliers, noise and covered lenses."""

from collections.abc import Sequence

import cv2
import numpy as np
from sklearn.covariance import ledoit_wolf

from libdescriptor.codebook import Codebook, is_blank
from libdescriptor.frames import shrink
from libdescriptor.stored import Floats
from whichroad.stages.classifier.familiarity import Familiarity, Screen
from whichroad.stages.classifier.linear import Linear
from whichroad.training.softmax import fit_softmax
from whichroad.training.splits import Rows

_QUANTILE = 0.98
_ROOM = 1.3  # beyond that quantile, so that ordinary images almost never fall outside
_MADE_UP_VIEWS = 40  # of each kind
_REACH = 0.3  # of a plane's weights, in nats for each deviation of a feature


def fit_region(vectors: Floats, splits: Sequence[tuple[Rows, Rows]]) -> Familiarity:
    """An ellipsoid around the vectors, sized on held-out drives, which lie further out than fitted ones."""
    whole = _ellipsoid(vectors)
    distances = [_ellipsoid(vectors[training]).distances(vectors[held]) for training, held in splits]
    reach = np.quantile(np.concatenate(distances or [whole.distances(vectors)]), _QUANTILE)
    return Familiarity(whole.centre, whole.whitening / np.float32(_ROOM * max(reach, 1)))


def screened(region: Familiarity, codebook: Codebook, vectors: Floats, seed: int) -> Screen:
    """Adds planes that part the real `vectors` from made-up noise and covered lenses.

    Descriptors that normalise contrast put both of those inside any region that holds the real images.
    """
    random, kinds = np.random.default_rng(seed), [vectors]
    for make in (_noise, _covered_lens):
        images = (np.clip(make(random), 0, 255).astype(np.uint8) for _ in range(_MADE_UP_VIEWS))
        codes = np.array([list(codebook.describe(shrink(image))) for image in images], np.uint8)
        kinds.append(codebook.decode(codes[~is_blank(codes)]))
    scale = float(np.sqrt(vectors.var(axis=0).mean())) or 1.0
    evidence = np.eye(len(kinds)).repeat(list(map(len, kinds)), axis=0)
    start = Linear(np.zeros((vectors.shape[1], len(kinds))), np.log(evidence.sum(axis=0) + 1))
    return Screen(region, fit_softmax(start, np.vstack(kinds), evidence, _REACH / scale), useful=1)


def _ellipsoid(vectors: Floats) -> Familiarity:
    centre = vectors.mean(axis=0)
    centred = (vectors - centre).astype(np.float64)
    variances, axes = np.linalg.eigh(ledoit_wolf(np.vstack([centred, -centred]), assume_centered=True)[0])
    floor = 1e-3 * variances.mean() + 1e-9
    return Familiarity(centre, (axes / np.sqrt(np.maximum(variances, floor))).astype(np.float32))


def _random_field(random: np.random.Generator, cells: int) -> cv2.typing.MatLike:
    """(240, 320, 3) around zero, with `cells` independent values down its height. Grey half of the time."""
    values = random.normal(size=(cells, cells * 4 // 3, 3))
    values = values if random.random() < 0.5 else values[..., :1].repeat(3, axis=2)
    return cv2.resize(values, (320, 240), interpolation=cv2.INTER_CUBIC)


def _noise(random: np.random.Generator) -> cv2.typing.MatLike:
    return 128 + random.uniform(40, 90) * _random_field(random, int(random.integers(50, 241)))


def _covered_lens(random: np.random.Generator) -> cv2.typing.MatLike:
    """A blur of uneven light, under the sensor's own noise."""
    light = random.uniform(30, 170, 3) * (1 + 0.35 * _random_field(random, int(random.integers(2, 6))))
    return np.asarray(light + random.uniform(0, 5) * _random_field(random, 240))

"""Tables 1 to 4 of Morita et al.: bags of SIFT keypoints, whole, in a pyramid and in ten windows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from libdescriptor.parts.window_vlad import Keypoints, find_keypoints, histogram, vlad
from libdescriptor.stored import Floats
from whichroad.results.markdown import markdown_table
from whichroad.stages.classifier.svm import Scores
from whichroad.training.dataset import map_frames
from whichroad.training.descriptors import DESCRIPTORS
from whichroad.training.progress import Progress
from whichroad.training.scorers import one_versus_rest
from whichroad.training.splits import Rows
from whichroad.training.studies.protocol import Experiment
from whichroad.training.vocabularies import fit_words, pooled_keypoints
from whichroad.training.windows import PLACEMENTS, place_windows, pyramid_windows

_WORDS = (50, 100, 200, 500)
_USUAL_WORDS = 200  # the paper's choice for its Table 3; it gives none for its baselines
_GAMMAS, _COST = (0.25, 1.0, 4.0), 10.0

Form = Callable[[Floats, Floats], Floats]
Bag = tuple[Form, Floats, Sequence[Floats]]  # the windows, and a vocabulary for each


def study_objects(runs: Sequence[Experiment], progress: Progress) -> str:
    front_end = DESCRIPTORS["window-vlad"].front_end
    found = map_frames(lambda _, frame: find_keypoints(front_end(frame)), runs[0].examples, progress)
    images = [keypoints for _, keypoints in found]
    rates: dict[str, list[float]] = defaultdict(list)
    for run in progress.over("splits", runs):
        for name, bag in _bags(pooled_keypoints([images[row] for row in run.known]), run.seed):
            rates[name].append(_recognition_rate(run, _cosines(images, *bag)))

    def rate(*names: str) -> str:
        each = np.mean([rates[name] for name in names], axis=0)
        return f"{each.mean():.1f} ± {each.std():.1f}"

    baselines = ["BoF", "BoF + VLAD", "pyramid", "pyramid + VLAD"]
    by_words = [[place, *(rate(f"{place} {words}") for words in _WORDS)] for place in PLACEMENTS]
    by_place = [rate(*(f"{place} {words}" for words in _WORDS)) for place in PLACEMENTS]
    return "\n\n".join(
        [
            "Table 1. Recognition rate (%) and its deviation over the splits",
            markdown_table(baselines, [list(map(rate, baselines))]),
            "Table 2. Ten windows, by placement and words a window",
            markdown_table(["placement", *_WORDS], by_words),
            f"Table 3. Ten windows placed both ways, with VLAD: {rate('windows + VLAD')}",
            "Table 4. The rows of Table 2, averaged",
            markdown_table(PLACEMENTS, [by_place]),
        ]
    )


def _bags(known: Keypoints, seed: int) -> Iterator[tuple[str, Bag]]:
    shared = fit_words(known.descriptors, _USUAL_WORDS, seed)
    for name, cells in (("BoF", pyramid_windows(1)), ("pyramid", pyramid_windows(3))):
        yield name, (histogram, cells, [shared] * len(cells))
        yield f"{name} + VLAD", (vlad, cells, [shared] * len(cells))
    for placement in PLACEMENTS:
        windows = place_windows(known, placement, seed)
        for count in _WORDS:
            words = [fit_words(known.descriptors[known.inside(window)], count, seed) for window in windows]
            yield f"{placement} {count}", (histogram, windows, words)
            if (placement, count) == ("both", _USUAL_WORDS):
                yield "windows + VLAD", (vlad, windows, words)


def _cosines(images: Sequence[Keypoints], form: Form, windows: Floats, words: Sequence[Floats]) -> Scores:
    """Summed a window at a time, since whole VLAD vectors would take gigabytes."""
    products = np.zeros((len(images), len(images)))
    for window, vocabulary in zip(windows, words, strict=True):
        vectors = np.array([form(image.descriptors[image.inside(window)], vocabulary) for image in images])
        products += vectors @ vectors.T
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-12))
    cosines = products / lengths / lengths[:, None]
    np.fill_diagonal(cosines, 1)  # an image with no keypoints is like no other
    return np.asarray(cosines)


def _recognition_rate(run: Experiment, cosines: Scores) -> float:
    def rate(gamma: float, fitted: Rows, tested: Rows) -> float:
        kernel = np.exp(2 * gamma * (cosines[:, fitted] - 1))
        weights, intercepts = one_versus_rest(kernel[fitted], run.targets[fitted], _COST)
        return run.accuracy(tested, kernel[tested] @ weights + intercepts)

    return rate(
        max(_GAMMAS, key=lambda gamma: rate(gamma, run.training, run.validation)), run.known, run.test
    )

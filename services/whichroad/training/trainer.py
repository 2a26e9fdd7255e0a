"""Labelled images to a model. Images are read as they are needed, so that memory stays flat."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from libdescriptor.codebook import Codebook
from libdescriptor.errors import DescriptorError
from libdescriptor.frames import read_frame
from libdescriptor.pooling import Pooler
from libdescriptor.stored import Floats
from whichroad.errors import InputError
from whichroad.stages.classifier.familiarity import Familiarity
from whichroad.stages.classifier.model import Model
from whichroad.training.augmentation import as_another_camera
from whichroad.training.coding import fit_code
from whichroad.training.dataset import Example, map_frames
from whichroad.training.descriptors import Descriptor, descriptor_named
from whichroad.training.familiarity import screened
from whichroad.training.fitting import MAX_FITTED_ROWS, fit_classifier
from whichroad.training.progress import QUIET, Progress

_VOCABULARY_IMAGES = 300
_CODE_ROWS = 6000


@dataclass(frozen=True)
class Recipe:
    descriptor: str = "gist-sfv"
    classifier: str = "svm"
    code_bytes: int = 48
    quantiser: str = "auto"
    augment: int = 0  # altered copies of each image
    seed: int = 0
    terms: str = ""
    codebook: Codebook | None = None  # to keep, in place of the descriptor, bytes and quantiser
    least_prior: float = 0  # a rarer class is calibrated as if it had this share of the images


def train(examples: Sequence[Example], recipe: Recipe, progress: Progress = QUIET) -> Model:
    """A bad or blank image is reported and left out. Raises InputError."""
    if len(labels := {example.label for example in examples}) < 2:
        raise InputError(
            f"every image has the label {', '.join(labels)}; training needs at least two classes"
        )
    random = np.random.default_rng(recipe.seed)
    shuffled = [examples[row] for row in random.permutation(len(examples))]
    kept, descriptor = recipe.codebook, descriptor_named(recipe.descriptor)
    pooler = kept.pooler if kept else fit_pooler(descriptor, shuffled, recipe.seed, progress)
    stream = pooled_views(shuffled, pooler, recipe, progress)
    sample = list(islice(stream, _CODE_ROWS))
    if len(sample) < 2:
        raise InputError("fewer than two images show anything; check that they are not black or blank")
    settings = recipe.code_bytes, recipe.quantiser, descriptor.alike, recipe.seed
    codebook = kept or Codebook(
        recipe.descriptor, pooler.to_arrays(), *fit_code(np.array([it for _, it in sample]), *settings)
    )

    used, codes = [], []
    for example, pooled in chain(sample, stream):
        used.append(example)
        codes.append(codebook.encode(codebook.projection(pooled)[None])[0])
    del sample
    if len(used) > MAX_FITTED_ROWS:
        progress.warn(
            f"fitting on {MAX_FITTED_ROWS:,} of {len(used):,} views, thinning the largest classes first"
        )
    classifier = fit_classifier(
        codebook,
        np.array(codes),
        [example.labels for example in used],
        [example.group for example in used],
        recipe.seed,
        kind=recipe.classifier,
        terms=recipe.terms,
        least_prior=recipe.least_prior,
        progress=progress,
    )
    originals = Counter({example.path: example.label for example in used}.values())
    assert isinstance(classifier.familiarity, Familiarity)
    screen = screened(
        classifier.familiarity, codebook, codebook.decode(np.array(codes[:_CODE_ROWS])), recipe.seed
    )
    counts = tuple(originals[name] for name in classifier.classes)
    return Model(codebook, replace(classifier, examples=counts, familiarity=screen))


def fit_pooler(descriptor: Descriptor, shuffled: Sequence[Example], seed: int, progress: Progress) -> Pooler:
    """Fit the descriptor's vocabularies on the first readable images. Bad ones are reported later."""
    progress.advance("vocabulary", 0, 1)
    frames = [
        frame for _, frame in islice(map_frames(lambda _, frame: frame, shuffled, QUIET), _VOCABULARY_IMAGES)
    ]
    if not frames:
        try:
            read_frame(shuffled[0].path)
        except DescriptorError as error:
            raise InputError(
                f"{shuffled[0].path}: {error}, nor can any other be used; check the paths"
            ) from None
    pooler = descriptor.fit(frames, seed)
    progress.advance("vocabulary", 1, 1)
    return pooler


def pooled_views(
    examples: Sequence[Example], pooler: Pooler, recipe: Recipe, progress: Progress
) -> Iterator[tuple[Example, Floats]]:
    """The vector of each image, and of each of its altered copies."""
    numbers = {example.path: number for number, example in enumerate(examples)}

    def views(example: Example, frame: bytes) -> list[Floats]:
        pooled = pooler(frame)
        if np.isnan(pooled).any():
            raise DescriptorError("the image is black, blank or blown out")
        random = np.random.default_rng([recipe.seed, numbers[example.path]])
        return [pooled, *(pooler(as_another_camera(frame, random)) for _ in range(recipe.augment))]

    for example, pooled in map_frames(views, examples, progress):
        yield from ((example, view) for view in pooled if np.isfinite(view).all())

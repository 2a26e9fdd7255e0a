"""Labels for a fleet's own footage from a large model, so that a small one can be fitted to its cameras."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from whichroad.errors import InputError
from whichroad.ingest.footage.images import VIDEO_SUFFIXES
from whichroad.stages.classifier.model import Model
from whichroad.stages.classifier.svm import Scores
from whichroad.training.dataset import Example, describe_examples, read_examples
from whichroad.training.progress import QUIET, Progress
from whichroad.training.stills import stills_of

# Footage holds a handful of tunnels among hundreds of streets. Dividing so small a prior out would make
# their few, noisy examples outbid every other class.
LEAST_PRIOR = 0.1

_ALSO_PROBABILITY = 0.15  # above this a second answer is a label too, such as highway under an overpass


@contextmanager
def taught(
    teacher: Model, data: Path, conditions: Sequence[str], interval_s: float, progress: Progress
) -> Iterator[list[Example]]:
    """The images that the teacher knows, with its answers in place of any labels. Raises InputError.

    `data` is a CSV of paths, a video, or a folder of images and videos. The images last as long as the block.
    """
    if data.is_dir() or data.suffix.lower() in VIDEO_SUFFIXES:
        if conditions:
            raise InputError(f"{data}: --where selects rows of a CSV, not footage; drop it")
        with stills_of([data], interval_s, progress) as stills:
            yield labelled_by(teacher, stills, progress)
    else:
        yield labelled_by(teacher, read_examples(data, conditions, labelled=False), progress)


def labelled_by(teacher: Model, images: Sequence[Example], progress: Progress = QUIET) -> list[Example]:
    described, codes = describe_examples(teacher.codebook, images, progress)
    scores = teacher.classify(codes)
    labelled = [
        replace(image, labels=_labels(teacher.classes, row))
        for image, row in zip(described, scores, strict=True)
        if np.isfinite(row[0])
    ]
    if unknown := len(described) - len(labelled):
        progress.warn(f"{unknown:,} of {len(described):,} images are unknown to the teacher; skipped")
    if len(found := {example.label for example in labelled}) < 2:
        seen = f"only {found.pop()}" if found else "no scene"
        raise InputError(
            f"the teacher sees {seen} in {len(described):,} images, and training needs two classes; "
            "give footage of more kinds of road"
        )
    return labelled


def _labels(classes: Sequence[str], log_probabilities: Scores) -> tuple[str, ...]:
    best, *others = np.argsort(-log_probabilities)
    return classes[best], *(classes[k] for k in others if log_probabilities[k] > np.log(_ALSO_PROBABILITY))

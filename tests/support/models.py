"""Models that no installation has."""

from dataclasses import replace
from pathlib import Path

from whichroad.models.files import open_model
from whichroad.stages.classifier.model import Calibration


def variant(folder, *, new_codebook):
    """`default` with another calibration and, if asked, under another codebook's id."""
    model = open_model("default")
    codebook = replace(model.codebook, descriptor="renamed") if new_codebook else model.codebook
    old = model.classifier.calibration
    classifier = replace(
        model.classifier, codebook=codebook.id, calibration=Calibration(old.slopes / 2, old.offsets)
    )
    changed = replace(model, codebook=codebook, classifier=classifier)
    path = Path(folder) / f"{changed.id}.npz"
    path.write_bytes(changed.to_bytes())
    return changed, path

"""Rebuild the model `default` with the demo's views, or the screen of another shipped model.

python -m whichroad.training.shipped SCENES_CSV NAME

Deployed vehicles name their codebook by its hash, so a released codebook is never rebuilt. Give it a name of
its own first, as `paper` and `default-mobilenet` have.
"""

import csv
import sys
from dataclasses import replace
from pathlib import Path

from whichroad.models.files import SHIPPED, SHIPPED_FOLDER, open_model
from whichroad.stages.classifier.familiarity import Screen
from whichroad.stages.classifier.model import Model
from whichroad.training.dataset import describe_examples, read_examples
from whichroad.training.familiarity import screened
from whichroad.training.from_words import train_from_words
from whichroad.training.progress import QUIET
from whichroad.training.trainer import Recipe
from whichroad.training.words import read_meanings

DEMO_DRIVE = "gtsdb_session_f"  # kept out of the models, so that the demo's camera is new to them
DEMO_VIEWS = Path(__file__).parent.parent / "simulation" / "demo_views.csv"
WORDS = SHIPPED_FOLDER / "default-words.txt"
ROWS = ("use=permissive", f"drive!={DEMO_DRIVE}")


def build_default(scenes: Path) -> Model:
    recipe = Recipe("siglip", terms="Any use, with the credits in NOTICE.")
    model = train_from_words(read_meanings([str(WORDS)]), read_examples(scenes, ROWS), recipe)
    examples, codes = describe_examples(model.codebook, read_examples(scenes, [f"drive={DEMO_DRIVE}"]), QUIET)
    with DEMO_VIEWS.open("w", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["label", "drive", "descriptor", "codebook"])
        for example, code in zip(examples, codes, strict=True):
            rows.writerow([example.label, example.group, code.tobytes().hex(), model.codebook.id])
    return model


def build_screen(scenes: Path, name: str) -> Model:
    """Its codebook, scorer and calibration are those of release 0.1.0."""
    model = open_model(name)
    old, codebook = model.classifier.familiarity, model.codebook
    vectors = codebook.decode(describe_examples(codebook, read_examples(scenes, ROWS), QUIET)[1])
    screen = screened(old.region if isinstance(old, Screen) else old, codebook, vectors, seed=0)
    return Model(codebook, replace(model.classifier, familiarity=screen))


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[2] not in SHIPPED:
        sys.exit(__doc__)
    table, wanted = Path(sys.argv[1]), sys.argv[2]
    built = build_default(table) if wanted == "default" else build_screen(table, wanted)
    (SHIPPED_FOLDER / f"{wanted}.npz").write_bytes(built.to_bytes())
    print(f"model {built.id}, codebook {built.codebook.id}")

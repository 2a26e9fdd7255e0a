"""Rebuild the shipped models, and the demo's views with them.

python -m whichroad.training.shipped SCENES_CSV [NAME...]
"""

import csv
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from whichroad.models.files import SHIPPED_FOLDER
from whichroad.stages.classifier.model import Model
from whichroad.training.dataset import map_frames, read_examples
from whichroad.training.progress import QUIET
from whichroad.training.trainer import Recipe, train

DEMO_DRIVE = "gtsdb_session_f"  # kept out of the permissive models, so that the demo's camera is new to them
DEMO_VIEWS = Path(__file__).parent.parent / "simulation" / "demo_views.csv"


@dataclass(frozen=True)
class Shipment:
    conditions: tuple[str, ...]
    recipe: Recipe

    def build(self, scenes: Path, *further_conditions: str) -> Model:
        return train(read_examples(scenes, (*self.conditions, *further_conditions)), self.recipe)


_PERMISSIVE = Shipment(
    ("use=permissive", f"drive!={DEMO_DRIVE}"),
    Recipe(augment=3, terms="Any use, with the credits in NOTICE."),
)
_RESEARCH = Shipment(
    ("use=permissive,research",),
    Recipe(augment=1, terms="Educational, research and not-for-profit use only (BDD100K); see NOTICE."),
)
SHIPMENTS = {"default": _PERMISSIVE, "research": _RESEARCH}
SHIPMENTS |= {
    f"{name}-mobilenet": replace(each, recipe=replace(each.recipe, descriptor="mobilenet"))
    for name, each in SHIPMENTS.items()
}


def write_demo_views(scenes: Path, model: Model) -> None:
    with DEMO_VIEWS.open("w", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["label", "drive", "descriptor", "codebook"])
        examples = read_examples(scenes, [f"drive={DEMO_DRIVE}"])
        for example, code in map_frames(lambda _, frame: model.codebook.describe(frame), examples, QUIET):
            rows.writerow([example.label, example.group, code.hex(), model.codebook.id])


def main(scenes: Path, names: list[str]) -> None:
    for name in names or SHIPMENTS:
        model = SHIPMENTS[name].build(scenes)
        (SHIPPED_FOLDER / f"{name}.npz").write_bytes(model.to_bytes())
        if name == "default":
            write_demo_views(scenes, model)
        print(f"{name}: model {model.id}, codebook {model.codebook.id}")


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(SHIPMENTS):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])

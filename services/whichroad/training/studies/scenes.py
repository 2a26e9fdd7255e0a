"""Tables 2, 3 and 4 and Figure 7 of Sikirić et al."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from whichroad.results.markdown import markdown_table
from whichroad.stages.classifier.svm import Scores
from whichroad.training.coding import fit_standardisation, paper_code
from whichroad.training.metrics import mean_of_known
from whichroad.training.plots import draw_by_class
from whichroad.training.progress import Progress
from whichroad.training.studies.protocol import Experiment, mean_of_runs

_PARTS = ("gist512", "gist128", "gist64", "sfv2656", "sfv128", "sfv64")
_CHOSEN = "gist64+sfv64"
_DESCRIPTORS = ("gist128+sfv64", "gist64+sfv128", _CHOSEN, *_PARTS)
_TITLES = {"svm": "Table 2. Average precision (%), SVM", "forest": "Table 3. The same, random forest"}
_BITS, _WIDTHS = (8, 4, 3, 2, 1), (3, 3.5, 4, 4.5, 5)


def study_scenes(runs: Sequence[Experiment], out: Path, progress: Progress) -> str:
    """Returns the tables, and draws the figure in `out`."""
    results: dict[tuple[object, object], list[Scores]] = defaultdict(list)
    for run in runs:
        for key, precisions in _measure(run, progress).items():
            results[key].append(precisions)
    means, classes = {key: mean_of_runs(each) for key, each in results.items()}, runs[0].classes
    shown = {name: means["svm", name] for name in (_CHOSEN, "gist128", "sfv128")}
    draw_by_class(classes, shown, out / "by-class.png")

    parts = []
    for kind, title in _TITLES.items():
        rows = [
            [name, *means[kind, name].tolist(), mean_of_known(means[kind, name])] for name in _DESCRIPTORS
        ]
        parts += [title, markdown_table(["descriptor", *classes, "mean"], rows)]
    rows = [[bits, *(mean_of_known(means[bits, width]) for width in _WIDTHS)] for bits in _BITS]
    parts += [
        f"Table 4. mAP (%) of {_CHOSEN} by bits and width",
        markdown_table(["bits", *map(str, _WIDTHS)], rows),
    ]
    return "\n\n".join(parts)


def _measure(run: Experiment, progress: Progress) -> dict[tuple[object, object], Scores]:
    """Precisions by (classifier, descriptor), and by (bits, width) for the quantised test vectors."""
    pooled = {part: run.pooled(part, progress) for part in _PARTS}
    precisions: dict[tuple[object, object], Scores] = {}
    for kind, name in progress.over("classifiers", list(product(_TITLES, _DESCRIPTORS))):
        joined = np.hstack([pooled[part] for part in name.split("+")])
        standardisation = fit_standardisation(joined[run.known])
        vectors = standardisation(joined)
        scorer = run.fitted(kind, vectors)
        precisions[kind, name] = run.precisions(scorer(vectors[run.test]))
        if (kind, name) == ("svm", _CHOSEN):
            for bits, width in product(_BITS, _WIDTHS):
                _, quantiser = paper_code(standardisation, bits, width)
                precisions[bits, width] = run.precisions(
                    scorer(quantiser.decode(quantiser.encode(vectors[run.test])))
                )
    return precisions

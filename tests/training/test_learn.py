"""A fleet whose cameras show what `paper` has never seen."""

from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.models.test_shipped import demo_views
from tests.support.fleet import read_csv, run, write_csv
from tests.support.textures import texture
from whichroad.api import Descriptors, classify, describe
from whichroad.cli.app import app
from whichroad.models.files import open_model
from whichroad.simulation.drives import Conditions
from whichroad.simulation.files import write_files


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("driven"), 10, 1, Conditions(20, 4, camera=False))
    rng, rows = np.random.default_rng(0), read_csv(folder / "track.csv")
    labels = ["highway" if row["motorway"] == "true" else "road" for row in read_csv(folder / "truth.csv")]
    views = describe([texture(label, rng) for label in labels], "paper")
    seen = zip(rows, views.codes, strict=True)
    write_csv(
        folder / "track.csv",
        [row | {"descriptor": code.tobytes().hex(), "codebook": views.codebook} for row, code in seen],
    )
    return ["learn", str(folder / "track.csv"), "--map", str(folder / "map.osm")]


def test_the_map_teaches_the_classifier_and_no_gain_writes_nothing(driven, tmp_path, no_model_set):
    assert "held out" in run(*driven, "--out", tmp_path / "learned.npz").stdout
    learned, rng = open_model(tmp_path / "learned.npz"), np.random.default_rng(1)
    assert learned.codebook.id == open_model("paper").codebook.id
    labels = ["highway", "road"] * 20
    assert (classify([texture(label, rng) for label in labels], learned).labels == labels).mean() >= 0.9

    again = CliRunner().invoke(
        app, [*driven, "--model", str(tmp_path / "learned.npz"), "--out", str(tmp_path / "again")]
    )
    assert "no better" in str(again.exception) and not (tmp_path / "again").exists()


def test_learning_for_default_corrects_its_camera_and_keeps_every_class(driven, tmp_path, no_model_set):
    """Every view of this camera leans towards highway, as a tilted lens might make it."""
    default, rng = open_model("default"), np.random.default_rng(0)
    views, labels = demo_views()
    weights, features = default.classifier.scorer.weights, default.codebook.decode(views.codes)
    lean = weights[:, default.classes.index("highway")] - weights[:, default.classes.index("settlement")]
    features += 9 * lean / (lean @ lean)
    pools = {"true": features[labels == "highway"], "false": features[labels == "settlement"]}

    def seen(on_motorway):
        chosen = np.array([rng.choice(pools[it]) for it in on_motorway])
        return default.codebook.encode(chosen + rng.normal(0, 0.003, chosen.shape))

    folder = Path(driven[1]).parent
    codes = seen([row["motorway"] for row in read_csv(folder / "truth.csv")])
    rows = zip(read_csv(folder / "track.csv"), codes, strict=True)
    track = [row | {"descriptor": code.tobytes().hex(), "codebook": views.codebook} for row, code in rows]
    run("learn", write_csv(tmp_path / "track.csv", track), *driven[2:], "--out", tmp_path / "learned.npz")
    learned, town = open_model(tmp_path / "learned.npz"), Descriptors(seen(["false"] * 100), views.codebook)
    assert learned.classes == default.classes
    before, after = ((classify(town, it).labels == "highway").mean() for it in (default, learned))
    assert after < 0.1 < 0.3 < before

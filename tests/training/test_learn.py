"""A fleet whose cameras show what `default` has never seen."""

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.support.fleet import read_csv, run, write_csv
from tests.support.textures import texture
from whichroad.api import classify, describe
from whichroad.cli.app import app
from whichroad.models.files import open_model
from whichroad.simulation.drives import Conditions
from whichroad.simulation.files import write_files


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("driven"), 10, 1, Conditions(20, 4, camera=False))
    rng, rows = np.random.default_rng(0), read_csv(folder / "track.csv")
    labels = ["highway" if row["motorway"] == "true" else "road" for row in read_csv(folder / "truth.csv")]
    views = describe([texture(label, rng) for label in labels])
    seen = zip(rows, views.codes, strict=True)
    write_csv(
        folder / "track.csv",
        [row | {"descriptor": code.tobytes().hex(), "codebook": views.codebook} for row, code in seen],
    )
    return ["learn", str(folder / "track.csv"), "--map", str(folder / "map.osm")]


def test_the_map_teaches_the_classifier_and_no_gain_writes_nothing(driven, tmp_path):
    assert "held out" in run(*driven, "--out", tmp_path / "learned.npz").stdout
    learned, rng = open_model(tmp_path / "learned.npz"), np.random.default_rng(1)
    assert learned.codebook.id == open_model("default").codebook.id
    labels = ["highway", "road"] * 20
    assert (classify([texture(label, rng) for label in labels], learned).labels == labels).mean() >= 0.9

    again = CliRunner().invoke(
        app, [*driven, "--model", str(tmp_path / "learned.npz"), "--out", str(tmp_path / "again")]
    )
    assert "no better" in str(again.exception) and not (tmp_path / "again").exists()

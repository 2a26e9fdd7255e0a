import re
import shutil

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from tests.support.fleet import PHOTOS, run
from whichroad.api import classify, describe
from whichroad.errors import InputError
from whichroad.models.files import open_model
from whichroad.stages.classifier.svm import on_grid
from whichroad.training.dataset import read_examples
from whichroad.training.scorers import SvmSettings, forest_as_arrays
from whichroad.training.splits import folds


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ([], 48),
        (["--classifier", "forest", "--bytes", 32], 32),
        (["--bytes", 8], 8),
        (["--descriptor", "window-vlad"], 48),
    ],
)
def test_a_trained_model_names_new_images(labelled, tmp_path, options, size):
    run("train", labelled / "known", "--out", tmp_path / "model.npz", *options)
    report = run("evaluate", labelled / "unseen", "--model", tmp_path / "model.npz", "--out", tmp_path).stdout
    assert float(re.search(r"accuracy ([\d.]+)%", report)[1]) >= 75
    assert (tmp_path / "confusion.png").exists()
    assert describe(PHOTOS, tmp_path / "model.npz").codes.shape == (len(PHOTOS), size)


def test_a_seed_repeats_and_a_bad_or_blank_image_is_skipped(labelled, tmp_path):
    data = shutil.copytree(labelled / "unseen", tmp_path / "data")
    (data / "road/bad.jpg").write_bytes(b"no image")
    for name in "ab":
        assert "bad.jpg" in run("train", data, "--out", tmp_path / name).stderr
    assert open_model(tmp_path / "a").id == open_model(tmp_path / "b").id
    strange = [np.zeros((99, 99), np.uint8), np.full((99, 99), 255, np.uint8), PHOTOS[0]]
    assert classify(strange, tmp_path / "a").labels.tolist() == ["unknown"] * 3


def test_the_scorers_as_arrays_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(200, 16)).astype(np.float32)
    labels = vectors[:, :3].argmax(axis=1)
    svm = SvmSettings(1, 10).fit(vectors[:150], np.eye(3, dtype=bool)[labels[:150]], 0)
    points = on_grid(vectors, svm.grid_step).astype(float)
    peer = SVC(C=10, gamma=svm.gamma).fit(points[:150], labels[:150] == 0)
    assert svm(vectors[150:])[:, 0] == pytest.approx(peer.decision_function(points[150:]), abs=2e-3)
    forest = RandomForestClassifier(20, random_state=0).fit(vectors[:150], labels[:150])
    assert (
        forest_as_arrays(forest, 3)(vectors[150:]).argmax(axis=1) == forest.predict(vectors[150:])
    ).mean() > 0.95


def test_no_drive_falls_on_both_sides(labelled):
    examples = read_examples(labelled / "known")
    drives = np.array([example.group for example in examples])
    pairs = folds([example.label for example in examples], drives, seed=1)
    assert len(pairs) == 4 and not any(set(drives[known]) & set(drives[held]) for known, held in pairs)


def test_a_table_of_labels_may_give_several(tmp_path):
    (tmp_path / "labels.csv").write_text(
        "Path;Label;also\na.jpg;Toll booth;highway\nb.jpg;\uff54oll-booth.;\n", "utf-8"
    )
    assert [it.labels for it in read_examples(tmp_path / "labels.csv")] == [
        ("Toll booth", "highway"),
        ("Toll booth",),
    ]
    with pytest.raises(InputError, match="no row is left"):
        read_examples(tmp_path / "labels.csv", ["label=road"])


@pytest.mark.parametrize(
    ("study", "row"),
    [
        (["scenes", "--out", "."], r"gist64\+sfv64 .*\| ([\d.]+) +\|\n"),
        (["sizes", "--out", ".", "--descriptors", "gist-sfv"], r"paper +\| 48 +\| ([\d.]+)"),
        (["objects"], r"with VLAD: ([\d.]+)"),
    ],
    ids=["scenes", "sizes", "objects"],
)
def test_the_studies_run_on_any_folder(labelled, tmp_path, monkeypatch, study, row):
    monkeypatch.chdir(tmp_path)
    assert float(re.search(row, run("study", *study, labelled / "unseen", "--seeds", 1).stdout)[1]) > 60

import cv2
import numpy as np
import pytest

from tests.support.fleet import run, write_csv
from tests.support.textures import texture
from whichroad.api import classify
from whichroad.errors import InputError
from whichroad.models.files import open_model

LABELS = ["highway", "road", "tunnel"]


@pytest.fixture(scope="module")
def teacher(labelled, tmp_path_factory):
    run("train", labelled / "known", "--out", path := tmp_path_factory.mktemp("teacher") / "teacher.npz")
    return path


def test_a_teacher_labels_video_and_photos_for_a_codebook_that_vehicles_have(teacher, tmp_path):
    (footage := tmp_path / "footage").mkdir()
    rng = np.random.default_rng(2)
    video = cv2.VideoWriter(
        str(footage / "drive.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 0.5, (160, 120), False
    )
    for label in LABELS[:2] * 35:
        video.write(texture(label, rng))
    video.release()
    for k in range(30):
        cv2.imwrite(str(footage / f"{k}.png"), texture("tunnel", rng))
    cv2.imwrite(str(footage / "black.png"), np.zeros((99, 99), np.uint8))
    done = run("train", footage, "--teacher", teacher, "--codebook", "paper", "--out", tmp_path / "small.npz")
    assert "unknown to the teacher" in done.stderr
    small = open_model(tmp_path / "small.npz")
    assert small.codebook.id == open_model("paper").codebook.id
    assert (
        classify([texture(label, rng) for label in LABELS * 10], small).labels == LABELS * 10
    ).mean() >= 0.8


def test_a_table_needs_no_labels_and_those_it_has_are_not_read(teacher, labelled, tmp_path):
    paths = sorted((labelled / "unseen").rglob("*.png"))
    for name, more in (("bare", {}), ("wrong", {"label": "unknown"})):
        table = write_csv(tmp_path / f"{name}.csv", [{"path": path} | more for path in paths])
        run("train", table, "--teacher", teacher, "--out", tmp_path / name)
    assert open_model(tmp_path / "bare").id == open_model(tmp_path / "wrong").id
    with pytest.raises(InputError, match="sees only highway"):
        run("train", labelled / "known/highway", "--teacher", teacher, "--out", tmp_path / "none")

import shutil

import pytest
from typer.testing import CliRunner

from tests.models.test_shipped import demo_views
from tests.support.fleet import PHOTOS, run
from whichroad.api import classify
from whichroad.cli.app import app
from whichroad.errors import InputError
from whichroad.models.files import open_model
from whichroad.training.words import read_sentences


def test_sentences_and_images_add_classes_to_the_shipped_ones(tmp_path):
    """The rocket has only a sentence, and the man only images."""
    (tmp_path / "words.txt").write_text("Launch pad: a rocket on its launch pad\ncoffee: a cup of coffee\n")
    (tmp_path / "images/man").mkdir(parents=True)
    shutil.copy(PHOTOS[0], tmp_path / "images/man")
    words = ["--words", "default", "--words", tmp_path / "words.txt"]
    run("train", tmp_path / "images", *words, "--out", tmp_path / "mine.npz")
    model = open_model(tmp_path / "mine.npz")
    assert model.classes == (*open_model("default").classes, "launch_pad", "coffee", "man")
    assert model.classifier.examples == (0,) * 10 + (1,)
    assert classify(PHOTOS[1:], model).labels.tolist() == ["coffee", "launch_pad"]


def test_the_shipped_classes_survive_a_new_code_and_need_no_image(tmp_path):
    run("train", "--words", "default", "--bytes", 24, "--out", tmp_path / "small.npz")
    small, default, codes = open_model(tmp_path / "small.npz"), open_model("default"), demo_views()[0].codes
    projection = default.codebook.projection
    embeddings = (
        default.codebook.decode(codes)[:, :-1] @ projection.components + projection.standardisation.mean
    )
    recoded = small.codebook.encode(small.codebook.projection(embeddings))
    assert recoded.shape == (len(codes), 24)
    assert (small.classify(recoded).argmax(axis=1) == default.classify(codes).argmax(axis=1)).mean() > 0.97


def test_a_file_of_sentences_as_people_type_it(tmp_path):
    (path := tmp_path / "words.txt").write_bytes(b"\xef\xbb\xbf# mine\r\n\r\n  Ferry :a ferry: on deck  \r\n")
    assert read_sentences(path) == [("Ferry", "a ferry: on deck")]
    for text, cause in (
        (b"a: b\nno colon", "line 2"),
        (b"a: ...", "line 1"),
        (b"", "0 lines"),
        (b"\xff", "UTF-8"),
    ):
        path.write_bytes(text)
        with pytest.raises(InputError, match=cause):
            read_sentences(path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "give DATA"),
        (["--words", "missing.txt"], "cannot read"),
        (["--words", "default", "--descriptor", "mobilenet"], "drop --descriptor"),
        (["--words", "default", "--bytes", "8"], "need at least 20"),
        ([".", "--codebook", "paper", "--bytes", "8"], "settles the code"),
    ],
)
def test_options_that_cannot_work_are_refused(options, cause, tmp_path):
    done = CliRunner().invoke(app, ["train", "--out", str(tmp_path / "model.npz"), *options])
    assert cause in str(done.exception) and not list(tmp_path.iterdir())

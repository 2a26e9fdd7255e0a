"""The shipped models: what they answer, what they refuse, and how descriptors find them."""

import os
import tracemalloc

import numpy as np
import pytest

from tests.support.fleet import PHOTOS, read_csv, run, write_csv
from tests.support.textures import texture
from tests.support.useless_views import covered_lens, noise
from whichroad.api import Descriptors, classify, describe
from whichroad.errors import InputError
from whichroad.messages.observations import SCENES
from whichroad.models.files import SHIPPED, open_model
from whichroad.training.shipped import DEMO_VIEWS


def demo_views():
    rows = read_csv(DEMO_VIEWS)
    codes = np.array([list(bytes.fromhex(row["descriptor"])) for row in rows], np.uint8)
    return Descriptors(codes, rows[0]["codebook"]), np.array([row["label"] for row in rows])


def test_default_has_every_scene_and_tells_highway_on_a_drive_that_it_never_saw():
    views, labels = demo_views()
    scenes = classify(views)
    assert sorted(scenes.classes) == sorted(SCENES) and "unknown" not in scenes.labels
    plain = np.isin(labels, ["highway", "road", "settlement"])
    assert ((scenes.labels == "highway") == (labels == "highway"))[plain].mean() > 0.95


def test_a_descriptors_answer_does_not_depend_on_its_batch():
    codes, model = demo_views()[0].codes, open_model("default")
    alone = np.vstack([model.classify(code[None]) for code in codes])
    assert model.classify(codes) == pytest.approx(alone, abs=1e-10)


def test_many_descriptors_take_little_more_memory_than_their_answers():
    codes, model = demo_views()[0].codes, open_model("default")
    expected, many = (np.tile(it, (50_000 // len(codes), 1)) for it in (model.classify(codes), codes))
    tracemalloc.start()
    answers = model.classify(many)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(answers, expected, atol=1e-10)
    assert peak_bytes < 3 * answers.nbytes


@pytest.mark.parametrize("name", SHIPPED)
def test_noise_and_a_covered_lens_are_unknown(name):
    rng = np.random.default_rng(5)
    views = describe([make(rng) for make in (noise, covered_lens) for _ in range(3)], name)
    assert views.codes.any(axis=1).all()  # none is merely blank
    assert set(classify(views, name).labels) == {"unknown"}


def test_default_knows_what_is_no_road():
    assert set(classify(PHOTOS).labels) == {"unknown"}


def test_descriptors_find_their_shipped_model_unless_another_is_named(world, tmp_path, no_model_set):
    old = describe([texture("road", np.random.default_rng(0))], "paper")
    assert classify(old).classes == open_model("paper").classes
    with pytest.raises(InputError, match="give the model that made them"):
        classify(old, "default-mobilenet")

    rows = [row for row in read_csv(world / "track.csv") if row["lat"] and row["descriptor"]][:20]
    for row in rows[::2]:
        row.update(descriptor=old.codes[0].tobytes().hex(), codebook=old.codebook)
    run("match", world / "map.osm", write_csv(tmp_path / "mixed.csv", rows), "--out", tmp_path / "out")
    assert [bool(row["scene"]) for row in read_csv(tmp_path / "out/fixes.csv")] == [True] * 20


def test_a_model_that_no_longer_ships_says_so():
    with pytest.raises(InputError, match="no longer ships"):
        open_model("research")


@pytest.mark.slow
@pytest.mark.skipif("WHICHROAD_BENCH_DATA" not in os.environ, reason="needs the benchmarks' data")
def test_default_on_a_camera_that_it_never_saw():
    from benchmarks.models import scores_of

    _, error, accuracy, mean_precision, tunnels, unknown, _ = scores_of("default", open_model("default"))[0]
    # The int8 network rounds otherwise on each kind of CPU, which moves the error by half a point.
    assert error <= 3.5 and accuracy >= 78 and mean_precision >= 82 and tunnels >= 70 and unknown < 0.5

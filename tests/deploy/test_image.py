"""The image by itself, as the compose file runs it. test_compose_running.py runs all the services in it."""

import pytest

from tests.support.compose import compose_services
from tests.support.fleet import read_csv

pytestmark = pytest.mark.slow


@pytest.fixture
def in_image(podman):
    flags = podman.flags_of(compose_services()["reconciler"])

    def run(program, *arguments, more=()):
        return podman(*flags, *more, "--entrypoint", program, "whichroad", *arguments)

    return run


def test_it_runs_as_its_own_user_on_a_root_that_is_read_only(in_image):
    assert in_image("id", "--user", "--name") == "whichroad\n"
    assert in_image("findmnt", "--noheadings", "--output=OPTIONS", "/").startswith("ro,")


def test_no_library_is_missing(in_image):
    """By ldd, since a stand-in's Python would lend a module its own libraries as it imports it."""
    folder = in_image("python", "-c", "import sysconfig; print(sysconfig.get_path('platlib'))").strip()
    linked = in_image("find", folder, "-name", "*.cpython-*.so", "-o", "-name", "*.abi3.so")
    optional = ("tbbpool", "omppool")  # numba's thread pools
    modules = [it for it in linked.split() if not any(name in it for name in optional)]
    assert any("osmium" in it for it in modules)
    assert {line for line in in_image("ldd", *modules).splitlines() if "not found" in line} == set()


def roads_in(results):
    return [(it["vehicle"], it["time"], it["status"], it["way_id"]) for it in read_csv(results / "fixes.csv")]


@pytest.mark.parametrize("cpu", ["the builder's", "another"])
def test_match_gives_the_same_routes_and_needs_no_compilation(cpu, in_image, fleets, tmp_path):
    tmp_path.chmod(0o777)
    for number, fleet in enumerate(fleets):
        images = [fleet.track.parent / row["image"] for row in read_csv(fleet.track) if row["image"]]
        folders = {it.parent for it in (fleet.map, fleet.track, *images)}
        fleet.track.parent.chmod(0o755)  # for the image's user
        more = [f"--volume={it}:{it}:ro" for it in folders] + [f"--volume={tmp_path}:/out"]
        more += ["--env=NUMBA_CPU_FEATURES=-fma"] * (cpu == "another")
        in_image(
            "whichroad", "match", fleet.map, fleet.track, "--out", f"/out/{number}", "-m", "paper", more=more
        )
        # On the image's system libraries, a few frames get a slightly different code and so other odds.
        assert roads_in(tmp_path / str(number)) == roads_in(fleet.matched)
    fleets[0].assert_same_results(tmp_path / "0")  # the simulated one has no such frame
    compiled = in_image("find", "/cache", "-name", "*.bin")
    assert "take_turns" not in compiled and bool(compiled) == (cpu == "another")

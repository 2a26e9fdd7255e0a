"""Clean installs on each Python that the README names, with the newest libraries and with the oldest."""

import os
import sys

import polars as pl
import pytest

from tests.support.fleet import PHOTOS, read_csv, run
from tests.support.installs import conda_environment, uv
from tests.support.processes import ROOT, output_of
from tests.support.site import Site, batches_of

# The least version that pyproject.toml allows of each library, among those built for that Python.
OLDEST = ["--resolution", "lowest-direct", "--only-binary", ":all:", "-r", "pyproject.toml"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("python", "libraries"),
    [
        ("3.11", "oldest"),
        slow("3.11", "newest"),
        slow("3.12", "newest"),
        slow("3.13", "newest"),
        slow("3.14", "oldest"),
    ],
)
def test_demo_classify_match_and_serve(python, libraries, wheel, new_environment, fleets, tmp_path):
    installs = [OLDEST, ["--no-deps", wheel]] if libraries == "oldest" else [[wheel]]
    interpreter = conda_environment(f"python={python}") / "bin/python"
    whichroad = new_environment(*installs, python=interpreter) / "whichroad"

    assert "With camera" in output_of(whichroad, "demo", cwd=tmp_path)
    assert "Usage" in output_of(whichroad, "service", "archive", "--help")
    assert output_of(whichroad, "classify", *PHOTOS) == run("classify", *PHOTOS).stdout
    assert output_of(whichroad, "classify", *PHOTOS, "--model", "default").count(",unknown,") == len(PHOTOS)
    for fleet in fleets:
        output_of(whichroad, "match", fleet.map, fleet.track, "--out", tmp_path / "out")
        fleet.assert_same_results(tmp_path / "out")

    output_of(whichroad, "simulate", "--vehicles", 3, "--out", tmp_path)
    # A batch carries six decimals, and the seventh can tip a fix that lies at a junction.
    track = pl.read_csv(tmp_path / "track.csv", infer_schema=False)
    track.with_columns(pl.col("lat", "lon").cast(float).round(6)).write_csv(tmp_path / "track.csv")
    run("match", tmp_path / "map.osm", tmp_path / "track.csv", "--out", tmp_path / "out")
    with Site(tmp_path, tmp_path / "map.osm", command=[whichroad]) as site:
        for batch in batches_of(tmp_path / "track.csv", 60):
            site.api.upload(batch).raise_for_status()
        site.wait_for_fixes(len(read_csv(tmp_path / "track.csv")))
        ways = [(row["vehicle"], row["way_id"]) for row in read_csv(tmp_path / "out/fixes.csv")]
        assert [(row["vehicle"], str(row["way_id"] or "")) for row in site.api.rows("fixes")] == ways
        for table in ("vehicles", "trips", "stretches", "mileage"):
            assert site.api.rows(table, timezone="Europe/Lisbon")
        for page in ("/", "/docs", "/openapi.json"):
            site.api.get(page).raise_for_status()
        assert site.stop() == 0


@pytest.mark.slow
def test_all_other_tests_pass_on_the_oldest_libraries(new_environment, tmp_path):
    tools = ["hypothesis", "jsonschema", "playwright", "pytest", "pytest-xdist", "pyyaml", "uv"]
    python = conda_environment("python=3.11") / "bin/python"
    installs = OLDEST, tools, ["--no-deps", "--editable", "."]
    pytest_there = [new_environment(*installs, python=python) / "pytest", f"--basetemp={tmp_path}/tests"]
    output_of(*pytest_there, "--quiet", "--numprocesses=2", "--dist=loadfile", "--ignore=tests/install")
    output_of(*pytest_there, "--quiet", "-m", "slow", "tests/libdescriptor")


@pytest.mark.slow  # it compiles the matcher twice
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_is_not_written_to_and_outlives_a_damaged_cache(source, wheel, new_environment, tmp_path):
    programs = new_environment([wheel if source == "wheel" else f"git+{ROOT.as_uri()}"])
    installed, cache = set(programs.parent.rglob("*")), tmp_path / "cache"
    settings = {"WHICHROAD_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}

    def work():
        commands = (["demo"], ["classify", *PHOTOS])
        return [output_of(programs / "whichroad", *it, cwd=tmp_path, env=settings) for it in commands]

    first = work()
    assert (tmp_path / "whichroad-demo/report.html").exists()
    assert set(programs.parent.rglob("*")) == installed
    sizes = {path: path.stat().st_size for path in cache.rglob("*") if path.is_file()}
    assert {path.suffix for path in sizes} >= {".bin", ".roads"}
    for path, size in sizes.items():
        os.truncate(path, size // 2)
    assert work() == first
    assert all(path.stat().st_size > size // 2 for path, size in sizes.items() if size)


@pytest.mark.parametrize("system", ["windows", "macos", "aarch64-manylinux_2_28"])
@pytest.mark.parametrize("python", ["3.11", "3.14"])
def test_every_dependency_has_a_wheel_on_other_systems(system, python, monkeypatch):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "15.0")
    target = ["--python", sys.executable, "--python-platform", system, "--python-version", python]
    assert "numba==" in uv("pip", "compile", *target, "--only-binary", ":all:", "pyproject.toml")


def test_the_vehicles_requirements_are_the_projects():
    thin = (ROOT / "deploy/requirements-vehicle.txt").read_text().splitlines()[1:]
    assert thin and not [it for it in thin if f'"{it}"' not in (ROOT / "pyproject.toml").read_text()]

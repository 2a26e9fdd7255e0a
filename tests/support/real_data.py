"""Public drives and maps, which may not be copied into the repository. docs/benchmarks.md lists them."""

import os
from pathlib import Path

import pytest

from tests.support.processes import ROOT


def pytest_addoption(parser):
    parser.addoption("--update-references", action="store_true", help="rewrite the reference routes")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("WHICHROAD_BENCH_DATA") or ROOT.parent / "shared") / "data"
    if not folder.is_dir():
        pytest.skip("the public data is not at hand")
    return folder

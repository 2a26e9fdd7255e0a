"""The project as users get it: a wheel, and clean environments."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def pip(python, *arguments):
    subprocess.run([python, "-m", "pip", *map(str, arguments), "--quiet"], cwd=ROOT, check=True)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    pip(sys.executable, "wheel", "--no-deps", "--wheel-dir", folder := tmp_path_factory.mktemp("wheel"), ".")
    return next(folder.iterdir())


@pytest.fixture
def new_environment(tmp_path):
    """Takes the arguments of each `pip install`, and gives the folder of programs."""

    def make(*installs):
        subprocess.run([sys.executable, "-m", "venv", tmp_path / "environment"], check=True)
        for arguments in installs:
            pip(tmp_path / "environment/bin/python", "install", *arguments)
        return tmp_path / "environment/bin"

    return make

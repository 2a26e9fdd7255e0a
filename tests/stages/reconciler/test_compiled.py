"""The compiled kernels: what their cache rests on, and that they keep within their buffers."""

import os
import subprocess
import sys
from pathlib import Path
from types import FunctionType

import whichroad
from tests.support.processes import ROOT
from whichroad.stages.reconciler.compiled import SOURCES
from whichroad.stages.reconciler.stream.driver import drive_vehicles

PACKAGE, HERE = Path(whichroad.__file__).parent, Path(__file__).parent


def test_the_cache_is_keyed_on_every_file_that_a_kernel_takes_code_or_an_enum_from():
    seen, waiting = set(), [drive_vehicles]
    while waiting:
        seen.add(used := waiting.pop())
        if isinstance(used, FunctionType):
            named = (used.__globals__.get(name) for name in used.__code__.co_names)
            waiting += [
                it for it in named if getattr(it, "__module__", "").startswith("whichroad") and it not in seen
            ]
    files = {Path(sys.modules[it.__module__].__file__) for it in seen}
    assert len(files) > 20
    assert files <= {path for pattern in SOURCES for path in PACKAGE.glob(pattern)}


def run_tests(*arguments, **variables):
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]


def test_no_index_leaves_its_array(tmp_path):
    """The matcher's other tests once more, on kernels that are compiled afresh to check every index."""
    run_tests(HERE, "--ignore", __file__, NUMBA_BOUNDSCHECK="1", WHICHROAD_CACHE=str(tmp_path))


def test_the_kernels_also_run_as_plain_python_for_a_debugger():
    wanted = "a_long_tunnel and 0 or picks_between and highway"
    run_tests(HERE / "test_driving.py", HERE / "test_scenes.py", "-k", wanted, NUMBA_DISABLE_JIT="1")

"""Compiled code and its cache. Each `start()` stands for a new process: it knows only what is on disk."""

import os
import sys

import numpy as np
import pytest
from numba.core.codegen import CPUCodeLibrary, JitEngine

from libdescriptor.compiling import callee, compiled
from tests.support.processes import output_of

pytestmark = pytest.mark.usefixtures("cache")


def doubled(values):
    return 2 * values


def start(sources=()):
    """Whether it had to compile."""
    function = compiled(sources)(doubled)
    assert function(np.arange(3)).tolist() == [0, 2, 4]
    return bool(function.stats.cache_misses)


def test_damaged_code_is_compiled_again_and_then_kept(cache, damage):
    assert (start(), start()) == (True, False)
    [path] = cache.glob("kernels/*")
    damage(path)
    assert (start(), start()) == (True, False)


def test_a_change_in_a_callees_file_is_noticed(tmp_path):
    (callee := tmp_path / "callee.py").write_text("LIMIT = 1")
    assert (start([callee]), start([callee])) == (True, False)
    callee.write_text("LIMIT = 2")
    assert start([callee])


def test_a_cache_that_cannot_be_written_only_costs_time(cache):
    cache.write_text("a file is in the way")
    assert (start(), start()) == (True, True)


@pytest.mark.parametrize(("features", "fits"), [("", True), ("-fma", False)])
def test_precompiled_code_is_used_only_if_it_is_for_this_cpu_or_any(features, fits, tmp_path, monkeypatch):
    folder = str(tmp_path / "precompiled")
    builder = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features, "WHICHROAD_CACHE": folder}
    output_of(sys.executable, "-c", f"from {__name__} import start; start()", env=os.environ | builder)
    monkeypatch.setenv("WHICHROAD_PRECOMPILED", folder)
    assert start() != fits


def new_call_tree():
    """Nothing in it has been compiled."""

    @callee
    def inverse(value):
        return 1 / value

    @callee
    def sum_of_inverses(first, second):
        return inverse(first) + inverse(second)

    def top(first, second):
        return sum_of_inverses(first, second)

    return compiled()(top)


def test_only_the_top_of_a_call_tree_gets_machine_code_and_that_is_whole(monkeypatch):
    assembled, add_module = [], JitEngine.add_module

    def note(engine, module):
        assembled.append(module.name.rpartition(".")[2])
        add_module(engine, module)

    monkeypatch.setattr(JitEngine, "add_module", note)
    for top in (new_call_tree(), new_call_tree()):  # the second comes from the cache
        assert top(2, 4) == 0.75
        with pytest.raises(ZeroDivisionError):
            top(2, 0)
    assert top.stats.cache_hits and "top" in assembled
    assert not {"inverse", "sum_of_inverses"} & set(assembled)


def test_llvm_is_told_that_nothing_else_calls_the_callees(monkeypatch):
    linkages, optimise = [], CPUCodeLibrary._optimize_final_module

    def note(library):
        linkages.extend(it.linkage.name for it in library._final_module.functions if "inverse" in it.name)
        optimise(library)

    monkeypatch.setattr(CPUCodeLibrary, "_optimize_final_module", note)
    new_call_tree()(1, 1)
    assert linkages == ["internal", "internal"]


def test_progress_is_logged_while_callees_are_compiled_and_not_for_what_is_cached(caplog):
    new_call_tree()(1, 1)
    assert len(caplog.messages) > 1 and caplog.messages[-1] == "Compiling the matcher, once: 100%"
    caplog.clear()
    new_call_tree()(1, 1)
    assert start() and not caplog.messages

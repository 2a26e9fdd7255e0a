import re

import pytest

from tests.support.fleet import run
from tests.support.processes import ROOT
from whichroad.runtime.metrics import CATALOGUE

PAGES = [ROOT / "README.md", ROOT / "libdescriptor/README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("simulate", "--out", "drives")
    exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)), {})
    assert (tmp_path / "results/report.html").exists()


def test_the_worked_answers_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/answers.md").read_text()
    for name, content in re.findall(r"`(\S+)`:\n\n```(?:csv|json)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(content)
    for command in re.findall(r"^whichroad (.*)", page, re.MULTILINE):
        run(*command.split())
    tables = {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), tables)
    assert min(len(tables[name]) for name in ("passages", "toll_km", "alerts")) > 0
    assert set(tables["by_state"]["region"]) == {"East", "West"}


def test_the_table_of_metrics_is_the_catalogue():
    rows = [f"| `{it.name}` | {it.kind} | {', '.join(it.labels)} | {it.meaning} |" for it in CATALOGUE]
    assert (ROOT / "docs/metrics.md").read_text().partition("|---|\n")[2].splitlines() == rows


def test_the_columns_are_those_written(fleet):
    for name in ("fixes.csv", "stretches.csv", "mileage.csv", "events.csv"):
        header = (fleet.matched / name).read_text().partition("\n")[0]
        assert f"`{header}`" in (ROOT / "docs/matching.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / path).exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in (page.parent / path).read_text().lower()

import re
from dataclasses import dataclass

import numpy as np
import pytest

from tests.support.processes import ROOT
from whichroad.messages import layouts, observations, routes
from whichroad.messages.rows import Layout
from whichroad.messages.table import Column, Table, column

LAYOUTS = {name.lower(): it for name, it in vars(layouts).items() if isinstance(it, Layout)}
PAGE = (ROOT / "docs/formats.md").read_text()


@dataclass(frozen=True, eq=False)
class Grown(Table):
    added: Column = column(np.float32, 7.5)  # the order of the fields means nothing
    first: Column = column(np.int64)


def test_rows_and_blobs_of_an_earlier_version_get_the_blank_of_a_new_column():
    layout = Layout(Grown, v1="first:int64", v2="added:float32")
    assert layout.to_rows(Grown.of(1, first=3, added=1)) == [(3, 1.0)]
    assert layout.from_rows([(3,), (4, 1.0)]).added.tolist() == [7.5, 1.0]
    old = layout.unpack((3).to_bytes(8, "little"), 1)
    assert (old.first.tolist(), old.added.tolist()) == ([3], [7.5])


def test_a_column_with_no_place_in_the_layout_is_refused():
    with pytest.raises(TypeError, match="must name each of its columns"):
        Layout(Grown, v1="first:int64")


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_has_its_tables_types_and_is_in_the_docs(name):
    layout = LAYOUTS[name]
    for cell, values in vars(layout.table.of()).items():
        assert values.dtype.hasobject or values.dtype == layout.record(layout.version)[cell].base
    documented = {
        int(version): cells for version, cells in re.findall(rf"\| {name} \| (\d+) \| (.*) \|", PAGE)
    }
    assert documented == {
        version: ", ".join(f"`{cell}` {kind}" for cell, kind in cells.items())
        for version, cells in layout.added.items()
    }


@pytest.mark.parametrize(
    "enum",
    [observations.Kind, observations.View, routes.Status, routes.RoadClass, routes.Evidence, routes.Camera],
)
def test_each_enum_is_in_the_docs(enum):
    assert f"| {', '.join(f'{it.value} {it.name.lower()}' for it in enum)} |" in PAGE


def test_the_scenes_are_in_the_docs():
    assert ", ".join(f"{k} {name or 'no view'}" for k, name in enumerate(observations.SCENE_LABELS)) in PAGE

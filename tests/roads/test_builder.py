import random
import re

import pytest

from tests.roads.test_maps import contents
from tests.support.ascii_map import STREET, AsciiMap
from tests.support.outcome import Outcome
from whichroad.roads.builder import grid, ways
from whichroad.roads.store import save_map

DRAWING = """
A---B---C---D

E---F---G---H

I---J---K---L
"""
NAMES = ["ABCD", "EF", "FG", "GH", "IJKL", "AEI", "BFJ", "CGK", "DHL"]


def test_batches_and_the_order_of_the_file_change_nothing(tmp_path, monkeypatch):
    limits = {name: STREET | {"maxspeed": str(30 + 10 * len(name))} for name in NAMES}
    paths = {name: {"highway": "footway"} for name in ("AF", "FK", "BG", "GL")}
    restrictions = [("no_left_turn", "EF", "F", "BFJ"), ("no_left_turn", "EF", ["FG"], "CGK")]
    nodes = {"J": {"barrier": "toll_booth"}}
    town = AsciiMap(tmp_path, DRAWING, paths | limits, restrictions=restrictions, nodes=nodes)
    whole = town.open()
    monkeypatch.setattr(ways, "BATCH_BYTES", 150)
    monkeypatch.setattr(grid, "BATCH_POINTS", 5)
    lines = town.path.read_text().splitlines()
    for body in (lines[2:-1], random.Random(1).sample(lines[2:-1] * 2, 2 * len(lines) - 6)):
        town.path.write_text("\n".join([*lines[:2], *body, lines[-1]]))
        parts = save_map(town.path, tmp_path / "parts.roads", lambda *_: None)
        assert contents(parts)[1:9] == contents(whole)[1:9]
        assert parts.names(parts.arrays.ways["name"]).tolist() == NAMES
        limits = parts.arrays.rules["limit_kmh"][parts.arrays.ways["backward_rule"], 0]
        assert limits.tolist() == [30 + 10 * len(name) for name in NAMES]
        del parts


@pytest.mark.parametrize("name", ["a,name=b @ 100%20%", "東京 🚚\tN1x2y3", '"quoted"\nline', "%", " "])
def test_a_name_may_hold_anything(tmp_path, name):
    town = AsciiMap(tmp_path, "A----B", {"AB": STREET | {"name": name, "note": "x,maxspeed=5"}})
    stretches = Outcome(town, town.drive("AB")).stretches
    assert (stretches.name.item(), stretches.speed_limit_kmh.item()) == (name, 0)


def test_an_editors_drafts_and_deletions(tmp_path):
    town = AsciiMap(tmp_path, "A----B----C", {"AB": STREET, "BC": STREET, "AC": STREET, "": STREET})
    text = re.sub(r'(id|ref)="(66|100)"', r'\1="-\2"', town.path.read_text())
    town.path.write_text(text.replace('<way id="102"', '<way id="102" visible="false"'))
    assert Outcome(town, town.drive("AC")).stretches.way_id.tolist() == [-100, 101]


def test_a_folder_with_a_comma_in_its_name(tmp_path):
    town = AsciiMap(tmp_path, "A----B", {"AB": STREET})
    assert save_map(town.path, tmp_path / "Łódź, 東京" / "map.roads", lambda *_: None).graph.road_count == 1

"""Reads an OSM file with osmium, which hands no ordinary way or node to Python: that would take most time.

The ways go to a file in osmium's text format, OPL, each with the places of its nodes. `ways.py` parses that.
"""

import locale
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import osmium
from osmium.filter import KeyFilter, TagFilter
from osmium.osm import NODE, RELATION, WAY

from whichroad.errors import InputError
from whichroad.roads.builder.scratch import Progress
from whichroad.roads.graph import Records

_FORMATS = ((b"\x1f\x8b", "osm.gz"), (b"BZh", "osm.bz2"), (b"\x00\x00", "pbf"))
_BOOTH, _GANTRY = ("barrier", "toll_booth"), ("highway", "toll_gantry")
_RESTRICTION_KEYS = ("restriction:motorcar", "restriction")
# osmium holds the interpreter until it yields, so these are let through for progress and for Ctrl-C.
_NOW_AND_THEN = (("highway", "traffic_signals"), ("junction", "roundabout"))


class TollPoint(NamedTuple):
    node: int
    lat: int
    lon: int
    is_booth: bool
    direction: str  # along its way, if it is `forward` or `backward`
    name: str


class Restriction(NamedTuple):
    from_way: int
    via_node: int | None
    via_ways: tuple[int, ...]
    to_ways: frozenset[int]
    only: bool

    def bans(self, onward_ways: list[int]) -> Records:
        """Which of the turns onto these ways, at the end of the `via`, are forbidden."""
        named = np.array([way in self.to_ways for way in onward_ways], bool)
        # A rule whose target was clipped off says nothing, nor does a ban on U-turns about going on.
        is_u_turn = not self.only and not self.via_ways and self.from_way in self.to_ways
        return np.asarray((named != self.only) & named.any() & (not is_u_turn))


class Extract:
    """An OSM file, whose format is told from its first bytes."""

    def __init__(self, path: Path) -> None:
        self.path, self.date = path, ""
        self.toll_points: dict[int, TollPoint] = {}
        self.restrictions: list[Restriction] = []
        with path.open("rb") as file:
            start = file.read(3)
        form = next((name for magic, name in _FORMATS if start.startswith(magic)), "osm")
        self._file = osmium.io.File(str(path.resolve()), form)

    def read(self, text: Path, index: Path, progress: Progress) -> None:
        """Writes the ways to `text`. A first pass puts the nodes in `index`, so the file's order is free."""
        with self._blamed():  # a comma would end the name; with none, osmium takes a temporary file
            places = osmium.index.create_map("sparse_file_array" + f",{index}" * ("," not in str(index)))
        locations = osmium.NodeLocationsForWays(places)
        locations.ignore_errors()
        progress("Reading nodes", 0, 0)
        for node in self._objects(NODE, locations, TagFilter(_BOOTH, _GANTRY, *_NOW_AND_THEN)):
            self._note_toll_point(node)
        progress("Reading ways", 0, 0)
        with self._blamed():
            form = "opl,locations_on_ways=true,add_metadata=timestamp"
            writer = osmium.SimpleWriter(osmium.io.File(str(text), form))
        try:
            for item in self._objects(
                WAY | RELATION,
                _only_for(WAY, KeyFilter("highway", "route")),
                _only_for(RELATION, KeyFilter(*_RESTRICTION_KEYS)),
                locations,
                writer,
                _only_for(WAY, TagFilter(*_NOW_AND_THEN)),
            ):
                if item.is_relation():
                    self._note_restriction(item)
        finally:
            with self._blamed():
                writer.close()

    @cached_property
    def drafts(self) -> Records:
        """(n, 3): id, lat and lon. An editor gives new nodes negative ids, which osmium's index lacks."""
        nodes = (node for node in self._objects(NODE) if node.id < 0 and node.location.valid())
        rows = sorted((node.id, node.location.y, node.location.x) for node in nodes)
        return np.array(rows, np.int64).reshape(-1, 3)

    def _note_toll_point(self, node: Any) -> None:
        tags, place = self._tags(node), node.location
        if place.valid() and (_BOOTH in tags.items() or _GANTRY in tags.items()):
            name = tags.get("name") or tags.get("ref", "")
            self.toll_points[node.id] = TollPoint(
                node.id, place.y, place.x, _BOOTH in tags.items(), tags.get("direction", ""), name
            )

    def _note_restriction(self, relation: Any) -> None:
        tags = self._tags(relation)
        rule = next(filter(None, map(tags.get, _RESTRICTION_KEYS)), "")
        if not rule.startswith(("no_", "only_")) or "motorcar" in tags.get("except", ""):
            return
        with self._blamed():
            members = [(member.role, member.type, member.ref) for member in relation.members]
        sources, nodes, ways, targets = (
            [ref for *what, ref in members if what == wanted]
            for wanted in (["from", "w"], ["via", "n"], ["via", "w"], ["to", "w"])
        )
        if len(nodes) + bool(ways) == 1 and targets:
            rest = nodes[0] if nodes else None, tuple(ways), frozenset(targets), rule.startswith("only_")
            self.restrictions += [Restriction(way, *rest) for way in sources]

    def _tags(self, item: Any) -> dict[str, str]:
        try:
            return dict(item.tags)
        except UnicodeDecodeError as error:  # osmium decodes a tag only when it is asked for
            raise self._damaged(error) from error

    def _objects(self, kinds: Any, *handlers: Any) -> Iterator[Any]:
        """Those that pass osmium's `handlers`. An error in the caller's loop is not blamed on the file."""
        with self._blamed(), osmium.io.Reader(self._file, kinds) as reader:
            self.date = reader.header().get("osmosis_replication_timestamp")
            yield from osmium.OsmFileIterator(reader, *handlers)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        """For calls of osmium. It gives the C library UTF-8 paths, which Windows reads by the locale."""
        usual = locale.setlocale(locale.LC_CTYPE)
        try:
            locale.setlocale(locale.LC_CTYPE, ".UTF8" if os.name == "nt" else usual)
            yield
        except (RuntimeError, ValueError, IndexError, osmium.InvalidLocationError) as error:
            if str(error).startswith(("Write failed", "Could not resize file")):
                raise OSError(None, str(error)) from error
            raise self._damaged(error) from error
        finally:
            locale.setlocale(locale.LC_CTYPE, usual)

    def _damaged(self, error: Exception) -> InputError:
        cause = " ".join(str(error).split())
        return InputError(
            f"{self.path}: not a complete .osm.pbf, .osm or .osm.gz file ({cause}); "
            "check that it is the map, or download it again"
        )


def _only_for(kinds: Any, handler: Any) -> Any:
    handler.enable_for(kinds)
    return handler

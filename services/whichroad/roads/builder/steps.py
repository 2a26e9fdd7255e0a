"""The steps of a build, in order."""

import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from whichroad.errors import InputError
from whichroad.roads import graph
from whichroad.roads.builder import ways as way_text
from whichroad.roads.builder.grid import add_grid
from whichroad.roads.builder.osm import Extract
from whichroad.roads.builder.roads import Roads, cut_roads
from whichroad.roads.builder.scratch import Progress, Scratch, Shuffle, records
from whichroad.roads.builder.turns import EXIT, LOOSE_TURN, Junctions
from whichroad.roads.builder.via_ways import ViaWays
from whichroad.roads.graph import Records
from whichroad.roads.map_file import write_map
from whichroad.roads.rules import Week

_USE = np.dtype([("node", "i8"), ("batch", "i4"), ("row", "i4")])
_MOST_ROWS = 2**31 - 1
_NO_DATE = "1970"  # how a file without times reads
_ONE_WAY_ONLY = {"forward": graph.NO_BACKWARD, "backward": graph.NO_FORWARD}


def build_map(source: Path, map_id: str, target: Path, progress: Progress) -> None:
    """`target` is replaced at once when the map is whole. Its folder holds the scratch files meanwhile."""
    with tempfile.TemporaryDirectory(
        dir=target.parent, prefix=f"{target.name}.building-", ignore_cleanup_errors=True
    ) as name:
        folder, extract = Path(name), Extract(source)
        extract.read(folder / "ways.opl", folder / "places", progress)
        with suppress(OSError):  # Windows may still have it mapped
            (folder / "places").unlink()
        while True:
            with Scratch(folder, progress) as scratch:
                build = _Build(extract, scratch)
                if build.add_ways(folder / "ways.opl"):
                    build.add_graph()
                    break
            way_text.sort_ways(folder / "ways.opl")
        date = extract.date or (build.newest if not build.newest.startswith(_NO_DATE) else "")
        parts = {name: file.path for name, file in build.files.items()}
        write_map(folder / "map", map_id, date, parts, partial(progress, "Writing"))
        (folder / "map").replace(target)


class _Build:
    def __init__(self, extract: Extract, scratch: Scratch) -> None:
        self.files = {name: scratch.array(name, dtype) for name, dtype in graph.DTYPES.items()}
        self.newest = ""
        self._extract, self._scratch = extract, scratch
        self._nodes = scratch.array("nodes", way_text.NODE)
        self._batches: list[tuple[tuple[int, int], tuple[int, int]]] = []  # the ranges of ways and of nodes
        self._rule_rows: dict[Week, int] = {}
        self.files["name_starts"].append(np.zeros(1))
        self._add_texts([""])
        self.files["rules"].append(np.zeros(1, graph.RULE))

    def add_ways(self, text: Path) -> bool:
        """Fills `ways`, with their texts and rules. False if they are not in the order of their ids."""
        count, last_id = -(-text.stat().st_size // way_text.BATCH_BYTES), np.zeros(0, np.int64)
        parse = partial(way_text.parse_ways, self._extract)
        for batch in self._scratch.map("Reading tags", parse, way_text.batches(text), count):
            ways, ids = batch.ways, np.append(last_id, batch.ways["id"])
            if (np.diff(ids) <= 0).any():
                return False
            last_id, self.newest = ids[-1:], max(self.newest, batch.newest)
            texts, rows = self._add_texts(batch.texts), np.array(list(map(self._rule_row, batch.weeks)))
            for field in ("name", "ref", "zone"):
                ways[field] = texts[ways[field]]
            for field in ("forward_rule", "backward_rule"):
                ways[field] = rows[ways[field]]
            way, node = self.files["ways"].append(ways), self._nodes.append(batch.nodes)
            if len(batch.nodes):
                self._batches.append(((way, way + len(ways)), (node, node + len(batch.nodes))))
        text.unlink()
        return True

    def add_graph(self) -> None:
        if not self._batches:
            raise InputError(
                f"{self._extract.path}: it holds no drivable road with its nodes; "
                "give an OpenStreetMap extract (.osm.pbf, .osm or .osm.gz) that has highways"
            )
        files, via_ways = self.files, ViaWays(self._extract.restrictions)
        self._add_turns(*self._add_roads(self._find_junctions(), via_ways))
        via_ways.add_copies(files)
        ends = {"first_turn": [files["turns"].count] * 2, "first_point": files["points"].count}
        files["edges"].append(records(graph.EDGE, **ends))
        add_grid(self._scratch, files)
        self._check_size()

    def _check_size(self) -> None:
        if any(self.files[name].count > _MOST_ROWS for name in graph.Graph._fields):
            raise InputError(f"{self._extract.path}: too many roads for one map; cut the extract in parts")

    def _add_texts(self, texts: list[str]) -> Records:
        """Returns their numbers."""
        encoded = [text.encode() for text in texts]
        start = self.files["name_bytes"].append(np.frombuffer(b"".join(encoded), np.uint8))
        first = self.files["name_starts"].append(start + np.cumsum(list(map(len, encoded)))) - 1
        return first + np.arange(len(texts))

    def _rule_row(self, week: Week) -> int:
        if week not in self._rule_rows:
            limits = np.array([rule.limits for rule in week])
            rules = records(
                graph.RULE,
                key=[self.files["rules"].count * graph.WEEK_MINUTES + rule.minute for rule in week],
                limit_kmh=limits[..., 0],
                limit_source=limits[..., 1],
                toll=[rule.tolls for rule in week],
                closed_to=[rule.closed_to for rule in week],
                is_timed=len(week) > 1,
            )
            self._rule_rows[week] = self.files["rules"].append(rules)
        return self._rule_rows[week]

    def _add_toll_points(self) -> Records:
        points = sorted(self._extract.toll_points.values())
        table = records(
            graph.TOLL_POINT,
            node=[point.node for point in points],
            lat=[point.lat for point in points],
            lon=[point.lon for point in points],
            name=self._add_texts([point.name for point in points]),
            flags=[graph.TOLL_BOOTH * it.is_booth | _ONE_WAY_ONLY.get(it.direction, 0) for it in points],
        )
        self.files["toll_points"].append(table)
        return table

    def _find_junctions(self) -> Shuffle:
        """For each batch, the rows of its nodes that are used more than once."""
        count = len(self._batches)
        by_node = self._scratch.shuffle("uses", _USE, count)
        by_batch = self._scratch.shuffle("junctions", np.int32, count)

        def deal(batch: int) -> None:
            node = self._nodes.read(self._batches[batch][1])["id"]
            by_node.add(records(_USE, node=node, batch=batch, row=np.arange(len(node))), node % count)

        def find(bucket: int) -> None:
            uses = by_node.read(bucket)
            order = np.argsort(uses["node"])
            repeats = np.flatnonzero(np.diff(uses["node"][order]) == 0)
            shared = order[np.append(repeats, repeats + 1)]
            by_batch.add(uses["row"][shared], uses["batch"][shared])

        self._scratch.each("Sorting nodes", deal, count)
        self._scratch.each("Finding junctions", find, count)
        by_node.delete()
        return by_batch

    def _add_roads(self, junctions: Shuffle, via_ways: ViaWays) -> tuple[Shuffle, list[int]]:
        """Fills `edges`, `points` and `node_ids`. Returns the exits by node, and the batches' first edges."""
        files, count, toll_points = self.files, len(self._batches), self._add_toll_points()
        by_node, first_edges = self._scratch.shuffle("exits", EXIT, count), [0]

        def cut(batch: int) -> Roads:
            ways, nodes = self._batches[batch]
            is_junction = np.zeros(nodes[1] - nodes[0], bool)
            is_junction[junctions.read(batch)] = True
            roads = cut_roads(files["ways"].read(ways), self._nodes.read(nodes), is_junction, toll_points)
            roads.edges["way"] += ways[0]
            return roads

        for edges, exits, points, node_ids in self._scratch.map("Cutting roads", cut, range(count), count):
            points["road"] += files["edges"].count // 2
            edges["first_point"] += files["points"].append(points)
            exits["edge"] += files["edges"].append(edges)
            files["node_ids"].append(node_ids)
            by_node.add(exits, exits["node"] % count)
            via_ways.note(exits)
            first_edges.append(files["edges"].count)
            self._check_size()
        junctions.delete()
        self._nodes.delete()
        return by_node, first_edges

    def _add_turns(self, exits: Shuffle, first_edges: list[int]) -> None:
        """Fills `turns`, and the edges' `first_turn`."""
        files, count, junctions = self.files, len(self._batches), Junctions(self._extract.restrictions)
        by_batch = self._scratch.shuffle("loose_turns", LOOSE_TURN, count)

        def join(bucket: int) -> None:
            turns = junctions.turns(exits.read(bucket))
            by_batch.add(turns, np.searchsorted(first_edges[1:], turns["source"], "right"))

        def order(batch: int) -> tuple[int, Records, Records]:
            loose, (first, stop) = by_batch.read(batch), first_edges[batch : batch + 2]
            loose = loose.take(np.argsort(loose["source"].astype(np.int64) << 32 | loose["edge"]))
            edges, counts = (
                files["edges"].read((first, stop)),
                np.bincount(loose["source"] - first, minlength=stop - first),
            )
            edges["first_turn"] = np.cumsum(counts) - counts
            return first, edges, records(graph.TURN, edge=loose["edge"], kind=loose["kind"])

        self._scratch.each("Joining roads", join, count)
        exits.delete()
        for first, edges, turns in self._scratch.map("Sorting turns", order, range(count), count):
            edges["first_turn"] += files["turns"].append(turns)
            files["edges"].write(first, edges)
            self._check_size()
        by_batch.delete()

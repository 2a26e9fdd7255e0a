"""Turn restrictions that run along ways, such as a ban on U-turns through a gap in a dual carriageway.

Whether the last turn is banned depends on where the vehicle came from. So each road on the way gets a copy,
which is entered only from there and has the ban among its turns. The matcher then needs no memory of its own.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from whichroad.roads import graph
from whichroad.roads.builder.osm import Restriction
from whichroad.roads.builder.scratch import ArrayFile
from whichroad.roads.graph import Records

Route = tuple[int, ...]  # of edges


class ViaWays:
    def __init__(self, restrictions: Sequence[Restriction]) -> None:
        self._rules = [rule for rule in restrictions if rule.via_ways]
        self._way_ids = np.array([way for rule in self._rules for way in (rule.from_way, *rule.via_ways)])
        self._edges: dict[int, list[int]] = {}  # of each way, in rising order
        self._start: dict[int, int] = {}  # the node of each of those edges

    def note(self, exits: Records) -> None:
        """To be called with all the exits, in the order of their edges."""
        named = exits[np.isin(exits["way_id"], self._way_ids)]
        for way_id, edge, node in named[["way_id", "edge", "node"]].tolist():
            self._edges.setdefault(way_id, []).append(edge)
            self._start[edge] = node

    def add_copies(self, files: Mapping[str, ArrayFile]) -> None:
        """Appends to the arrays of a graph that lacks only its closing edges and its grid."""
        rules: dict[Route, list[Restriction]] = {}
        for rule in self._rules:
            for route in self._routes(rule):
                rules.setdefault(route, []).append(rule)
        # A copy stands for the last edges driven, as far back as they begin some restriction.
        histories = sorted({route[:stop] for route in rules for stop in range(2, len(route) + 1)})
        copies = {route: files["edges"].count + 2 * k + route[-1] % 2 for k, route in enumerate(histories)}
        source = _Graph(files)

        def turns_after(route: Route) -> Records:
            turns = source.turns(route[-1])
            onward, tails = turns["edge"].tolist(), [route[start:] for start in range(len(route))]
            for rule in (rule for tail in tails for rule in rules.get(tail, ())):
                turns["kind"][rule.bans(list(map(source.way_id, onward)))] |= graph.FORBIDDEN
            for k, edge in enumerate(onward):
                turns["edge"][k] = next(
                    (copies[*tail, edge] for tail in tails if (*tail, edge) in copies), edge
                )
            return turns

        for route in histories:
            along, against = turns_after(route), turns_after((route[-1] ^ 1,))
            source.copy_road(route[-1] // 2, (against, along) if route[-1] % 2 else (along, against))
        for edge in sorted({route[0] for route in rules}):
            files["turns"].write(source.edge(edge)["first_turn"].item(), turns_after((edge,)))

    def _routes(self, rule: Restriction) -> Iterator[Route]:
        """From the last edge of `from` to the end of the `via` ways, whatever order those are listed in."""
        for first in self._edges.get(rule.from_way, ()):
            route, left = [first], set(rule.via_ways)
            while onward := [(way, run) for way in sorted(left) for run in self._runs(way, route[-1])]:
                left.remove(onward[0][0])
                route += onward[0][1]
            if not left:
                yield tuple(route)

    def _runs(self, way_id: int, after: int) -> Iterator[list[int]]:
        """The whole of a way in each direction that goes on from an edge."""
        edges = self._edges.get(way_id, [])
        for run in (edges[::2], edges[:0:-2]):
            steps = zip([after, *run], run, strict=False)
            if run and all(self._start[before ^ 1] == self._start[edge] for before, edge in steps):
                yield run


class _Graph:
    """The graph on disk, as it was before any copy."""

    def __init__(self, files: Mapping[str, ArrayFile]) -> None:
        self._files = files
        self._edge_count = files["edges"].count
        self._ends = {"first_turn": files["turns"].count, "first_point": files["points"].count}

    def edge(self, edge: int) -> Records:
        return self._files["edges"].read((edge, edge + 1))

    def way_id(self, edge: int) -> int:
        way = self.edge(edge)["way"].item()
        return int(self._files["ways"].read((way, way + 1))["id"].item())

    def turns(self, edge: int) -> Records:
        return self._files["turns"].read((self._at(edge, "first_turn"), self._at(edge + 1, "first_turn")))

    def copy_road(self, road: int, turns: tuple[Records, Records]) -> None:
        files, span = self._files, (self._at(2 * road, "first_point"), self._at(2 * road + 2, "first_point"))
        edges, points = files["edges"].read((2 * road, 2 * road + 2)), files["points"].read(span)
        points["road"] = files["edges"].count // 2
        edges["first_point"] = files["points"].append(points)
        edges["first_turn"] = [files["turns"].append(part) for part in turns]
        files["edges"].append(edges)
        files["node_ids"].append(files["node_ids"].read(span))
        files["originals"].append(np.array([road]))

    def _at(self, edge: int, field: str) -> int:
        return int(self.edge(edge)[field].item()) if edge < self._edge_count else self._ends[field]

"""The turns at junctions, and what kind each is."""

from collections.abc import Iterable

import numpy as np

from whichroad.messages.routes import RoadClass
from whichroad.roads import graph
from whichroad.roads.builder.osm import Restriction
from whichroad.roads.builder.scratch import records
from whichroad.roads.graph import Records
from whichroad.roads.ragged import ranges

# An edge as seen from the node that it leaves. Its reverse, with `back_flags`, arrives there.
EXIT = np.dtype(
    [
        ("node", "i8"),
        ("way_id", "i8"),
        ("bearing", "f8"),
        ("edge", "i4"),
        ("flags", "u2"),
        ("back_flags", "u2"),
        ("road_class", "u1"),
    ],
    align=True,
)
LOOSE_TURN = np.dtype([("source", "i4"), ("edge", "i4"), ("kind", "i4")])

_BEND_STEPS = np.radians([25, 55, 145])


def angle(radians: Records) -> Records:
    """The size of a change of direction, from 0 to pi."""
    return np.asarray(np.abs(radians - 2 * np.pi * np.rint(radians / (2 * np.pi))))


class Junctions:
    def __init__(self, restrictions: Iterable[Restriction]) -> None:
        self._rules: dict[tuple[int, int], list[Restriction]] = {}
        for rule in restrictions:
            if rule.via_node is not None:
                self._rules.setdefault((rule.from_way, rule.via_node), []).append(rule)
        self._via_nodes = np.array([node for _, node in self._rules], np.int64)

    def turns(self, exits: Records) -> Records:
        """From every arriving edge onto every exit but its own reverse, given all the exits of some nodes."""
        exits = exits.take(np.argsort(exits["node"]))
        node, way_id, edge = exits["node"], exits["way_id"], exits["edge"]
        first = np.flatnonzero(np.diff(node, prepend=node[:1] - 1))
        degree = np.diff(first, append=len(node))
        first, degree = np.repeat(first, degree), np.repeat(degree, degree)
        source, target = np.repeat(np.arange(len(node)), degree), ranges(first, degree)
        source, target = source[source != target], target[source != target]
        kind, first_turn = _kinds(exits, source, target), np.append(0, np.cumsum(degree - 1))
        for row in np.flatnonzero(np.isin(node, self._via_nodes)).tolist():
            for rule in self._rules.get((int(way_id[row]), int(node[row])), ()):
                its = slice(first_turn[row], first_turn[row + 1])
                kind[its][rule.bans(way_id[target[its]].tolist())] |= graph.FORBIDDEN
        return records(LOOSE_TURN, source=edge[source] ^ 1, edge=edge[target], kind=kind)


def _kinds(exits: Records, source: Records, target: Records) -> Records:
    before, after = exits["back_flags"][source], exits["flags"][target]
    gained = after & ~before
    # Where a road merely bends, the driver has chosen nothing.
    choices = np.bincount(source, after & (graph.WRONG_WAY | graph.RESTRICTED) == 0)[source]
    bend = np.searchsorted(_BEND_STEPS, angle(exits["bearing"][target] - exits["bearing"][source] - np.pi))
    free = ((choices <= 1) & (bend < graph.HAIRPIN)) | (np.bincount(source)[source] == 1)
    rank = np.minimum(exits["road_class"], RoadClass.SERVICE_OTHER)
    return np.asarray(
        np.where(free, graph.STRAIGHT, bend)
        | graph.FORBIDDEN * (gained & graph.WRONG_WAY != 0)
        | graph.CROSSES_MOTORWAY_EDGE * ((before ^ after) & graph.MOTORWAY != 0)
        | graph.ENTERS_RESTRICTED * (gained & graph.RESTRICTED != 0)
        | graph.CHANGES_RANK * (rank[source] != rank[target])
        | graph.CHANGES_WAY * ((exits["way_id"][source] != exits["way_id"][target]) & (choices > 1))
    )

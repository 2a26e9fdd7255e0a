"""Notes that the kernels keep on edges and roads, in hash tables whose size does not depend on the map.

A mark counts only while its stamp is the current one. Stamps rise for ever, so nothing has to be cleared.
"""

from typing import Annotated, Any

from whichroad.stages.reconciler.compiled import Float32, Int32, Record, kernel

# Powers of two, and at least four times what one stamp can fill: MAX_LABELS, MAX_CANDIDATES and MAX_PIECES.
EDGE_SLOTS, CANDIDATE_SLOTS, PATH_SLOTS = 1 << 18, 1 << 12, 1 << 17

_SCATTER = 0x9E3779B1


class EdgeMark(Record):
    """What the route searches of one leg have noted on an edge."""

    stamp: int
    owner: Int32
    label: Int32  # the best of the last search that reached it
    key: Float32  # of that label
    least_nats: Annotated[list[Float32], 2]  # at which a route has passed: from other roads, from motorways


class RoadMark(Record):
    """That a road is a candidate of a leg, or lies on a decoded path."""

    stamp: int
    owner: Int32
    candidate: Int32


@kernel
def slot_of(marks: list[Any], owner: int, stamp: int) -> int:
    """Where the mark of an edge or a road is, or else a free slot for it, which has an older stamp.

    The first try keeps the ways' order, and so their locality. Later tries are scattered.
    """
    last = (len(marks) - 1) & 0x7FFFFFFF  # shows the compiler that no slot is negative
    slot = int(owner) & last
    while (marks[slot].stamp == stamp) & (marks[slot].owner != owner):  # one branch, which is seldom taken
        slot = (slot + (int(owner) * _SCATTER >> 16 | 1)) & last
    return slot

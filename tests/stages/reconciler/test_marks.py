import numpy as np

from whichroad.stages.reconciler import marks
from whichroad.stages.reconciler.emit.records import MAX_PIECES
from whichroad.stages.reconciler.hmm.records import MAX_CANDIDATES, MAX_LABELS


def test_no_table_can_fill_up():
    """A search for a free slot would never end."""
    slots = marks.EDGE_SLOTS, marks.CANDIDATE_SLOTS, marks.PATH_SLOTS
    for size, most in zip(slots, (MAX_LABELS, MAX_CANDIDATES, MAX_PIECES), strict=True):
        assert size.bit_count() == 1 and size >= 4 * most


def test_owners_that_collide_keep_marks_of_their_own_until_the_stamp_changes():
    table = np.zeros(16, marks.RoadMark.dtype).view(np.recarray)
    owners = [5 + 16 * k for k in (0, 1, 2, 7, 1000, 2**26)] + [6, 7]
    for number, owner in enumerate(owners):
        slot = marks.slot_of(table, owner, 1)
        assert table[slot].stamp != 1
        table[slot] = 1, owner, number
    assert [table[marks.slot_of(table, owner, 1)].candidate for owner in owners] == list(range(8))
    assert marks.slot_of(table, owners[3], 2) == 5

"""Lists of lists, kept as one flat array and the length of each list."""

import numpy as np

from whichroad.roads.graph import Records


def ranks_within(counts: Records) -> Records:
    """0, 1, ... counts[0] - 1, then 0, 1, ... counts[1] - 1, and so on."""
    return np.asarray(np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts))


def ranges(starts: Records, counts: Records) -> Records:
    """`counts[k]` numbers from each `starts[k]`."""
    return np.asarray(np.repeat(starts, counts) + ranks_within(counts))

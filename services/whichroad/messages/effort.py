"""The most that rows can cost to match, for those who must hand them over in bounded slices.

The matcher searches as far as a vehicle could have driven since its last fix, up to a limit of 10 to 20 ms.
"""

import numpy as np

from whichroad.messages.observations import Observations
from whichroad.messages.table import Column

SLICE_EFFORT = 128  # about half a second, at worst
_GAP_MS_PER_EFFORT = 30_000
_MOST_EFFORT = 16


def effort(rows: Observations) -> Column:
    """Of each row: from 1 to 16, by the time since the row before it, if that is of the same vehicle."""
    gaps_ms = np.abs(np.diff(rows.time_ms, prepend=rows.time_ms[:1]))
    gaps_ms[1:] *= rows.vehicle[1:] == rows.vehicle[:-1]
    return np.clip(gaps_ms / _GAP_MS_PER_EFFORT, 1, _MOST_EFFORT)


def cuts(efforts: Column) -> list[int]:
    """The rows at which each slice after the first begins."""
    numbers = np.maximum(np.cumsum(efforts) - 1, 0) // SLICE_EFFORT
    return list((np.flatnonzero(np.diff(numbers)) + 1).tolist())

"""The fixes of tracks that no route can use, for a command that does not see the matcher's answers."""

from collections import Counter

import numpy as np

from whichroad.messages.observations import Observations
from whichroad.messages.row_order import is_valid


class Unused:
    """Give it the batches of `read_tracks`, in order. The reasons are the statuses that `match` gives."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._last_fix = Observations.of()

    def count(self, batch: Observations) -> Observations:
        valid = is_valid(batch.lat, batch.lon)
        fixes = Observations.concat([self._last_fix, batch[valid]])
        repeats = (np.diff(fixes.time_ms) == 0) & (fixes.vehicle[1:] == fixes.vehicle[:-1])
        self.counts["duplicate"] += int(repeats.sum())
        self.counts["invalid_position"] += int((~valid & ~(np.isnan(batch.lat) & np.isnan(batch.lon))).sum())
        self._last_fix = fixes[-1:]
        return batch

"""The fixes of tracks that no route can use, for a command that does not see the matcher's answers."""

from collections import Counter

import numpy as np

from whichroad.messages.observations import Observations
from whichroad.messages.row_order import is_valid


class Unused:
    """Give it the batches of `read_tracks`, in order. The reasons are the statuses that `match` gives."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._last_fix = Observations.of()

    def count(self, batch: Observations) -> Observations:
        valid = is_valid(batch.lat, batch.lon)
        fixes = Observations.concat([self._last_fix, batch[valid]])
        repeats = (np.diff(fixes.time_ms) == 0) & (fixes.vehicle[1:] == fixes.vehicle[:-1])
        self._counts["duplicate"] += int(repeats.sum())
        self._counts["invalid_position"] += int((~valid & ~(np.isnan(batch.lat) & np.isnan(batch.lon))).sum())
        self._last_fix = fixes[-1:]
        return batch

    def lines(self) -> list[str]:
        return [f"No route can use {count:,} of the fixes: {why}" for why, count in (+self._counts).items()]

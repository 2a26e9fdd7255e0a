"""Tells a bad deployment, which must stop a service, from bad vehicles, which must not."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

MAX_FAILING = 0.95
LEAST_FAILING_VEHICLES = 10
_RECENT_VEHICLES = 200


@dataclass
class Breaker:
    """Each recent vehicle has one vote, however much it sends: the failed share of its latest records."""

    max_failing: float = MAX_FAILING
    _shares: dict[str, float] = field(default_factory=dict)  # the latest first

    def admits(self, senders: Iterable[str], failed: Iterable[str]) -> bool:
        """Given the vehicle of each record of a batch, and of each that failed. A refusal changes nothing."""
        failures = Counter(failed)
        counts = Counter(senders)
        shares = dict.fromkeys(counts, 0.0) | {
            it: min(failures[it] / counts[it], 1) for it in failures if it in counts
        }
        earlier = (it for it in self._shares.items() if it[0] not in shares)
        shares |= dict(islice(earlier, max(_RECENT_VEHICLES - len(shares), 0)))
        failing = sum(shares.values())
        if failures and failing >= LEAST_FAILING_VEHICLES and failing > self.max_failing * len(shares):
            return False
        self._shares = shares
        return True

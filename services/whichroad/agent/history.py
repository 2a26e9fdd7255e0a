"""Loading tracks through a gateway."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

import msgspec

from whichroad.agent.uplink import FIRST_PAUSE_S, Receipt, UndeliveredError, Uplink
from whichroad.errors import InputError
from whichroad.messages import wire
from whichroad.messages.observations import Observations

_REQUEST_BYTES = 2**18
_LONGEST_PAUSE_S = 16  # pauses double while the server is away; Retry-After is obeyed without end


@dataclass
class Loader:
    """Counts what the gateway says that it kept. `on_wait` hears why a request will be sent again."""

    uplink: Uplink
    on_wait: Callable[[str], object]
    stored: int = 0
    repeated: int = 0
    unusable: Counter[str] = field(default_factory=Counter)

    def send(self, batch: Observations) -> None:
        for _, rows in groupby(zip(*wire.OBSERVATIONS.encode(batch), strict=True), itemgetter(0)):
            records = [record for _, record in rows]
            count = max(_REQUEST_BYTES // max(map(len, records)), 1)
            for first in range(0, len(records), count):
                receipt = self._deliver(msgspec.msgpack.encode(records[first : first + count]))
                self.repeated += receipt.stored * receipt.repeated
                self.stored += receipt.stored * (not receipt.repeated)
                self.unusable.update(receipt.unusable)

    def _deliver(self, body: bytes) -> Receipt:
        pause_s = FIRST_PAUSE_S
        while True:
            try:
                return self.uplink.post("v1/observations", body)
            except UndeliveredError as error:
                if error.lasting or pause_s > _LONGEST_PAUSE_S:
                    raise InputError(
                        f"--gateway: {error}; it kept {self.stored:,} observations, which may be sent again"
                    ) from error
                self.on_wait(str(error))
                time.sleep(error.retry_after_s or pause_s)
                pause_s = pause_s if error.retry_after_s else 2 * pause_s

"""The wall clock, with which gateways and commands stamp what comes in. Stages never read it."""

import time

import numpy as np

from whichroad.messages.observations import Kind, Observations
from whichroad.messages.times import ROLLOVER_MS, is_rolled_over
from whichroad.runtime import metrics

TICK_S = 5.0


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def received_now(batch: Observations) -> Observations:
    return batch.with_columns(received_ms=np.full(len(batch), now_ms()))


def with_rollover_mended(live: Observations) -> Observations:
    """For what a receiver has just sent, and never for a file, which may really be 1,024 weeks old."""
    early = is_rolled_over(live.time_ms, now_ms())
    if not early.any():
        return live
    metrics.ROLLOVERS.inc(int(early.sum()))
    return live.with_columns(time_ms=live.time_ms + ROLLOVER_MS * early)


def until_next_tick_s() -> float:
    """All gateways tick together, since a batch with any tick makes the reconciler look at every vehicle."""
    return TICK_S - time.time() % TICK_S


def tick() -> Observations:
    return Observations.of(1, kind=Kind.TICK, received_ms=now_ms())

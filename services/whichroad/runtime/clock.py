"""The wall clock, with which gateways and commands stamp what comes in. Stages never read it."""

import time

import numpy as np

from whichroad.messages.observations import Kind, Observations

TICK_S = 5.0


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def received_now(batch: Observations) -> Observations:
    return batch.with_columns(received_ms=np.full(len(batch), now_ms()))


def tick() -> Observations:
    return Observations.of(1, kind=Kind.TICK, received_ms=now_ms())

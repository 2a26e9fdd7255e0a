"""Between a vehicle's state as the kernel has it and as it is stored: a checksum, and upgrades.

The kernel trusts every count and edge number that it is given, so nothing reaches it unchecked.
"""

import zlib

import numpy as np

from whichroad.errors import InputError
from whichroad.stages.reconciler.stream.records import Vehicle
from whichroad.stages.reconciler.stream.state import VERSION
from whichroad.stages.reconciler.stream.state_v1 import upgrade_v1

_CHECKSUM_BYTES = 4
_SOUND = zlib.crc32(bytes(_CHECKSUM_BYTES))  # the CRC of any bytes that end in their own CRC
_HEAD = np.dtype([(name, Vehicle.dtype[name]) for name in ("version", "due_ms")])


def sealed(state: bytes) -> bytes:
    return state + zlib.crc32(state).to_bytes(_CHECKSUM_BYTES, "little")


def opened(stored: bytes) -> bytes | None:
    """State of this version, for the kernel; or None if it is damaged."""
    if zlib.crc32(stored) != _SOUND:
        return upgrade_v1(stored)  # the one version with no checksum
    if stored[0] > VERSION:
        raise InputError(f"a vehicle's state is of version {stored[0]}; run the release that wrote it")
    return stored if stored[0] == VERSION else None


def are_due(states: list[bytes], now_ms: int) -> list[bool]:
    """Whether a tick has work to do for each. It reads their heads alone, since most are not."""
    size = _HEAD.itemsize
    heads = np.frombuffer(b"".join([state[:size].ljust(size, b"\0") for state in states]), _HEAD)
    return list((heads["due_ms"] <= now_ms).tolist())

"""Counts of what a vehicle sent and nothing could use."""

from typing import Literal, NamedTuple

import msgspec

What = Literal["observation", "request"]

_decode = msgspec.msgpack.Decoder(tuple[Literal[1], str, What, str, int, int, int, int, int]).decode


class Refusal(NamedTuple):
    """`source` and `serial` tell a record that comes again from a new one: each source's serials rise."""

    vehicle: str
    what: What
    reason: str
    times: int
    first_ms: int  # this and the next by the edge's clock
    last_ms: int
    source: int
    serial: int

    @classmethod
    def from_bytes(cls, data: bytes) -> "Refusal":
        """Raises msgspec.DecodeError."""
        return cls(*_decode(data)[1:])

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode((1, *self))

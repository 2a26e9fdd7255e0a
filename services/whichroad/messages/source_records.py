"""A record of a user's own topic, as a dead letter keeps it and as it is given to its source again."""

from typing import Literal, NamedTuple

import msgspec

_decode = msgspec.msgpack.Decoder(tuple[Literal[1], bytes, int, bytes]).decode


class SourceRecord(NamedTuple):
    key: bytes
    time_ms: int  # Kafka's timestamp
    value: bytes

    @classmethod
    def from_bytes(cls, data: bytes) -> "SourceRecord":
        """Raises msgspec.DecodeError."""
        return cls(*_decode(data)[1:])

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode((1, *self))

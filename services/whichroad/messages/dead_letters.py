"""What a service could not use, kept whole with the reason."""

from typing import Literal, NamedTuple

import msgspec

from whichroad.messages import wire
from whichroad.messages.stage import Reject

_decode = msgspec.msgpack.Decoder(tuple[Literal[1], int, str, str, str, str, bytes]).decode


class DeadLetter(NamedTuple):
    time_ms: int
    service: str
    vehicle: str  # empty if the record did not decode
    reason: str
    detail: str
    record: bytes  # as the service's input topic takes it

    @classmethod
    def of(cls, now_ms: int, service: str, reject: Reject) -> "DeadLetter":
        if isinstance(reject.record, bytes):
            return cls(now_ms, service, "", reject.reason, reject.detail, reject.record)
        [vehicle], [record] = wire.OBSERVATIONS.encode(reject.record)
        return cls(now_ms, service, vehicle, reject.reason, reject.detail, record)

    @classmethod
    def from_bytes(cls, data: bytes) -> "DeadLetter":
        """Raises msgspec.DecodeError."""
        return cls(*_decode(data)[1:])

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode((1, *self))

"""What a service could not use, kept whole with the reason."""

from collections.abc import Iterable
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


class Pile(msgspec.Struct):
    """The letters of one service and reason."""

    service: str
    reason: str
    records: int = 0
    latest: str = ""  # the last one's detail


def piles_of(letters: Iterable[DeadLetter]) -> list[Pile]:
    piles: dict[tuple[str, str], Pile] = {}
    for letter in letters:
        key = letter.service, letter.reason
        pile = piles.get(key) or piles.setdefault(key, Pile(*key))
        pile.records += 1
        pile.latest = letter.detail
    return [piles[key] for key in sorted(piles)]

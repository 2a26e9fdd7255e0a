"""What the archive and the reconciler say to each other to match a vehicle's past again.

Both messages travel as the payload of an observation of kind REPAIR: a `Piece` on `scenes`, and a `Progress`
on `routes`. Any may be lost or repeated. docs/architecture.md describes the exchange.
"""

from typing import Literal, TypeVar

import msgspec

from whichroad.messages.observations import Kind, Observations

PRESENT_MS = 2**62  # as the end of a range: it has none


class Job(msgspec.Struct, frozen=True, array_like=True):
    """Replace the vehicle's routes in [from_ms, until_ms), by matching from `run_in_ms` with no state."""

    id: int  # when it was made, in ms; a vehicle's later job has a greater one
    run_in_ms: int
    from_ms: int  # 0 if the vehicle has no earlier route
    until_ms: int


class Piece(msgspec.Struct, frozen=True, array_like=True):
    """Every stored observation with a time in [start_ms, end_ms), as records in order of time."""

    version: Literal[1]
    job: Job
    ticket: int  # from the last Progress that the archive had stored before it read the records
    start_ms: int
    end_ms: int
    records: list[bytes]
    wants_progress: bool


class Progress(msgspec.Struct, frozen=True, array_like=True):
    version: Literal[1]
    job: Job  # the newest that the reconciler has heard of
    ticket: int
    next_ms: int | None  # where the next piece must start; None once the job is done


Message = TypeVar("Message", Piece, Progress)


def as_rows(vehicle: str, sent_ms: int, messages: list[Piece] | list[Progress]) -> Observations:
    payloads = list(map(msgspec.msgpack.encode, messages))
    return Observations.of(
        len(payloads), vehicle=[vehicle], kind=Kind.REPAIR, received_ms=sent_ms, payload=payloads
    )


def messages_in(rows: Observations, kind: type[Message]) -> list[tuple[str, int, Message]]:
    """Each one's vehicle, when it was sent, and the message. One that does not decode counts as lost."""
    rows, found = rows[rows.kind == Kind.REPAIR], []
    for vehicle, sent_ms, payload in zip(rows.vehicle, rows.received_ms.tolist(), rows.payload, strict=True):
        try:
            found.append((vehicle, sent_ms, msgspec.msgpack.decode(payload or b"", type=kind)))
        except (msgspec.DecodeError, ValueError):
            continue
    return found

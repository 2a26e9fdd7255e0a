"""Reading the dead letters, and sending them again.

Once letters are sent, a note on the same partition says up to where, so that none is counted or sent twice.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from whichroad.messages.dead_letters import DeadLetter
from whichroad.messages.topics import DEAD_LETTERS, input_of
from whichroad.runtime.kafka.cluster import Cluster
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.kafka.reader import read

_NOTE = "sent"
_decode_note = msgspec.msgpack.Decoder(tuple[str, str | None, int]).decode


def unsent_letters(cluster: Cluster, reason: str | None, resend: bool) -> Iterator[DeadLetter]:
    sent_to: dict[tuple[int, str | None], int] = defaultdict(lambda: -1)
    for records in read(cluster, [DEAD_LETTERS]):
        for record in records:
            with suppress(msgspec.DecodeError):
                _, its_reason, offset = _decode_note(record.value)
                sent_to[record.partition, its_reason] = offset
    with Publisher(cluster, tick_s=None) as publisher:
        for records in read(cluster, [DEAD_LETTERS]):
            letters = []
            for record in records:
                with suppress(msgspec.DecodeError):
                    letter = DeadLetter.from_bytes(record.value)
                    last = max(sent_to[record.partition, None], sent_to[record.partition, letter.reason])
                    if record.offset > last and reason in (None, letter.reason):
                        letters.append((record, letter))
            if resend:
                receipts = [
                    publisher.submit_to(input_of(it.service), record.partition, [(record.key, it.record)])
                    for record, it in letters
                ]
                for receipt in receipts:
                    receipt.result()
                for partition, offset in {record.partition: record.offset for record, _ in letters}.items():
                    note = msgspec.msgpack.encode((_NOTE, reason, offset))
                    publisher.submit_to(DEAD_LETTERS, partition, [(b"", note)]).result()
            yield from (letter for _, letter in letters)

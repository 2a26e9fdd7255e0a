"""The bus of `serve`: every topic, each stage's state and the dead letters in one SQLite file.

A topic has one reader, so a commit deletes what it consumed. The log holds only work in progress, and a
frame is gone as soon as its features exist.
"""

import logging
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any, Generic, TypeVar

import msgspec

from whichroad.errors import InputError
from whichroad.messages import wire
from whichroad.messages.dead_letters import DeadLetter
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.stage import Reject, Step
from whichroad.messages.times import HOUR_MS
from whichroad.messages.topics import DEAD_LETTERS, EXTRACTOR, FRAMES, INPUTS, Topic
from whichroad.runtime import clock
from whichroad.runtime.bus import QUEUE_START, Delivery
from whichroad.runtime.database import open_database, transaction

In = TypeVar("In")
Out = TypeVar("Out")

BATCH_RECORDS = 4000
BUSY_RECORDS = 1000  # with this many waiting, the stages do not pause for more, and history waits outside
MAX_DEAD_LETTERS = 100_000
_LETTERS_PER_PAGE = 500

log = logging.getLogger(__name__)

_decode_chunk = msgspec.msgpack.Decoder(list[bytes]).decode


class Log:
    """Safe to share between threads. Writes are on disk when they return, and raise sqlite3.Error if not."""

    def __init__(self, path: Path, batch_records: int = BATCH_RECORDS) -> None:
        from whichroad.runtime.migrations import Migrations  # a gateway on Kafka needs no Alembic

        self.batch_records = batch_records
        self._lock = Lock()
        migrations = Migrations(Path(__file__).with_name("log_migrations"))
        self._database = open_database(path, "log", migrations.latest, migrations.sqlite_script)
        self.waiting_records: Counter[str] = Counter()  # by topic
        self.taken_records: Counter[str] = Counter()  # since it was opened
        self.waiting_bytes = 0
        for topic, count, size in self._database.execute(
            "SELECT topic, sum(count), sum(length(records)) FROM chunks GROUP BY topic"
        ):
            self.waiting_records[topic] = count
            self.waiting_bytes += size

    def write(
        self,
        owner: str,
        sink: Topic | None,
        step: Step[Any],
        *,
        consumed: tuple[Topic, int] | None = None,
        erased: Sequence[str] = (),
    ) -> None:
        """In one transaction: append the output, change `owner`'s state and drop a topic up to a position."""
        records = sink.codec.encode(step.output)[1] if sink and sink.codec else []
        chunks = (
            [(len(chunk), msgspec.msgpack.encode(chunk)) for chunk in self._chunked(records, sink)]
            if sink
            else []
        )
        with self._lock:
            with transaction(self._database) as database:
                trimmed = self._trim(*consumed) if consumed else []
                if sink:
                    database.executemany(
                        "INSERT INTO chunks VALUES (NULL, ?, ?, ?)", [(sink.name, *chunk) for chunk in chunks]
                    )
                self._write_state(owner, step.state)
                if step.rejects or erased:
                    self._write_dead_letters(owner, step.rejects, erased)
            if sink:
                self.waiting_records[sink.name] += len(records)
            if consumed:
                taken = sum(count for count, _ in trimmed)
                self.waiting_records[consumed[0].name] -= taken
                self.taken_records[consumed[0].name] += taken
            self.waiting_bytes += sum(len(data) for _, data in chunks) - sum(size for _, size in trimmed)

    def read(self, topic: Topic) -> tuple[list[bytes], int]:
        """The topic's oldest records, a batch at most, and the position after them."""
        records: list[bytes] = []
        position = size = 0
        query = "SELECT id, count, records FROM chunks WHERE topic = ? ORDER BY id"
        with self._reading(query, topic.name) as chunks:
            for chunk_id, count, data in chunks:
                size += len(data)
                if records and (len(records) + count > self.batch_records or size > topic.batch_bytes):
                    break
                records += _decode_chunk(data)
                position = chunk_id
        return records, position

    def waiting_vehicles(self, topic: Topic) -> set[str]:
        """Those with a record in a topic of observations. It reads the whole topic."""
        with self._reading("SELECT records FROM chunks WHERE topic = ?", topic.name) as chunks:
            batches = (wire.OBSERVATIONS.decode(_decode_chunk(data))[0] for (data,) in chunks)
            return {vehicle for batch in batches for vehicle in batch.vehicle.tolist() if vehicle}

    def state(self, owner: str) -> dict[str, bytes]:
        with self._reading("SELECT key, value FROM state WHERE owner = ?", owner) as rows:
            return dict(rows)

    def dead_letters(self, reason: str | None = None, *, resend: bool = False) -> Iterator[DeadLetter]:
        """Those that are there now, oldest first. `resend` moves each back to its stage's topic."""
        with self._reading("SELECT max(id) FROM dead_letters") as rows:
            [newest], last = rows.fetchone(), 0
        query = "SELECT * FROM dead_letters WHERE id > ? AND id <= ? AND reason = coalesce(?, reason)"
        query += " ORDER BY id LIMIT ?"
        while True:
            with self._lock:
                page = self._database.execute(query, [last, newest, reason, _LETTERS_PER_PAGE]).fetchall()
                letters = {row[0]: DeadLetter(*row[1:]) for row in page}
                if resend and letters:
                    self._resend(letters)
            if not letters:
                return
            last = max(letters)
            yield from letters.values()

    def tidy(self, now_ms: int) -> None:
        """Expire dead letters, give free pages back, and empty the write-ahead file of deleted data."""
        with self._lock:
            self._database.execute(
                "DELETE FROM dead_letters WHERE time_ms < CASE stage WHEN ? THEN ? ELSE ? END",
                [
                    EXTRACTOR.name,
                    *(now_ms - (it.retention_h or 0) * HOUR_MS for it in (FRAMES, DEAD_LETTERS)),
                ],
            )  # the extractor's hold frames
            self._cap_dead_letters()
            self._database.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def _reading(self, query: str, *values: object) -> Iterator[sqlite3.Cursor]:
        with self._lock:
            cursor = self._database.execute(query, values)
            try:
                yield cursor
            finally:
                cursor.close()

    def _chunked(self, records: list[bytes], topic: Topic) -> Iterator[list[bytes]]:
        start = size = 0
        for k, record in enumerate(records):
            if k - start >= self.batch_records or size >= topic.batch_bytes:
                yield records[start:k]
                start, size = k, 0
            size += len(record)
        if records:
            yield records[start:]

    def _trim(self, topic: Topic, position: int) -> list[tuple[int, int]]:
        where, values = "FROM chunks WHERE topic = ? AND id <= ?", (topic.name, position)
        trimmed = self._database.execute(f"SELECT count, length(records) {where}", values).fetchall()
        self._database.execute(f"DELETE {where}", values)
        return trimmed

    def _write_state(self, owner: str, changes: Mapping[str, bytes | None]) -> None:
        kept = [(owner, key, value) for key, value in changes.items() if value is not None]
        self._database.executemany(
            "INSERT INTO state VALUES (?, ?, ?) "
            "ON CONFLICT (owner, key) DO UPDATE SET value = excluded.value",
            kept,
        )
        if gone := [(owner, key) for key, value in changes.items() if value is None]:
            self._database.executemany("DELETE FROM state WHERE owner = ? AND key = ?", gone)

    def _write_dead_letters(self, stage: str, rejects: Sequence[Reject], erased: Sequence[str]) -> None:
        now_ms = clock.now_ms()
        self._database.executemany(
            "INSERT INTO dead_letters VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            [DeadLetter.of(now_ms, stage, reject) for reject in rejects],
        )
        self._database.executemany("DELETE FROM dead_letters WHERE vehicle = ?", [[name] for name in erased])

    def _resend(self, letters: Mapping[int, DeadLetter]) -> None:
        records: dict[str, list[bytes]] = defaultdict(list)
        for letter in letters.values():
            records[INPUTS[letter.service].name].append(letter.record)
        chunks = [(topic, len(its), msgspec.msgpack.encode(its)) for topic, its in records.items()]
        with transaction(self._database) as database:
            database.executemany("INSERT INTO chunks VALUES (NULL, ?, ?, ?)", chunks)
            database.executemany("DELETE FROM dead_letters WHERE id = ?", [[number] for number in letters])
        for topic, count, data in chunks:
            self.waiting_records[topic] += count
            self.waiting_bytes += len(data)

    def _cap_dead_letters(self) -> None:
        """The oldest of the vehicles with the most go first, so that one cannot push out another's."""
        [total] = self._database.execute("SELECT count(*) FROM dead_letters").fetchone()
        if total > MAX_DEAD_LETTERS:
            log.warning(
                "Dropping %d dead letters, as %d are kept", total - MAX_DEAD_LETTERS, MAX_DEAD_LETTERS
            )
            self._database.execute(
                "DELETE FROM dead_letters WHERE id IN (SELECT id FROM dead_letters "
                "ORDER BY row_number() OVER (PARTITION BY vehicle ORDER BY id DESC) DESC LIMIT ?)",
                [total - MAX_DEAD_LETTERS],
            )


class LogBus(Generic[In, Out]):
    """One stage's end of the log. `poll` never waits."""

    def __init__(self, log: Log, stage: str, source: Topic, sink: Topic | None) -> None:
        if source.codec is None:
            raise InputError(f"the topic {source.name} holds no batches")
        self._log, self._stage, self._source, self._sink = log, stage, source, sink
        self._decode = source.codec.decode
        self._state = log.state(stage)

    @property
    def has_queue(self) -> bool:
        return QUEUE_START in self._state

    def poll(self) -> list[Delivery[In]]:
        if not (self._log.waiting_records[self._source.name] or self.has_queue):
            return []
        records, position = self._log.read(self._source)
        batch, undecodable = self._decode(records)
        return [Delivery(batch, self._state, position, undecodable=undecodable, start=position)]

    def commit(self, delivery: Delivery[In], step: Step[Out]) -> None:
        batch = delivery.batch
        self._log.write(
            self._stage,
            self._sink,
            Step(step.output, step.state, [*delivery.undecodable, *step.rejects]),
            consumed=(self._source, delivery.position),
            erased=batch.vehicle[batch.kind == Kind.ERASE].tolist()
            if isinstance(batch, Observations)
            else (),
        )
        step.apply_to(self._state)

"""What the vehicle has yet to deliver, on disk and within a bound."""

import logging
import sqlite3
import time
from pathlib import Path
from threading import Lock
from typing import Any

from libdescriptor import framing
from libdescriptor.errors import DescriptorError
from whichroad.ingest.tracks.nmea import NmeaFix
from whichroad.runtime.database import open_database, transaction

VERSION = 1
BATCH_ROWS = 60
_WAL_PAGES = 32
_OVERHEAD_BYTES = 2**18  # the write-ahead file, and the batch that is being written
_WARN_EVERY_S = 600

_SCHEMA = """
CREATE TABLE batches (sequence INTEGER PRIMARY KEY AUTOINCREMENT, batch BLOB NOT NULL);
CREATE TABLE progress (recording TEXT PRIMARY KEY, moments INTEGER NOT NULL);
"""

log = logging.getLogger(__name__)


class Spool:
    """Each observation is on disk when `add` returns, in a batch that grows until it is full or taken.

    A batch that has been taken never changes, so the gateway knows it when it comes twice.
    """

    def __init__(self, path: Path, codebook: str, limit_bytes: int) -> None:
        self.dropped = 0  # batches
        self._codebook, self._limit_bytes = codebook, limit_bytes
        self._lock = Lock()
        self._database = open_database(path, "spool", VERSION, lambda _: _SCHEMA)
        self._database.execute(f"PRAGMA wal_autocheckpoint = {_WAL_PAGES}")
        self._open_rows: list[tuple[NmeaFix, bytes | None]] = []
        self._open_sequence: int | None = None
        self._warned_s = -float("inf")

    def add(self, fix: NmeaFix, code: bytes | None, progress: tuple[str, int] | None = None) -> None:
        """The oldest batches make way if need be. `progress` through a recording is stored with the row."""
        with self._lock:
            if len(self._open_rows) >= BATCH_ROWS:
                self._close_batch()
            rows = [*self._open_rows, (fix, code)]
            self._open_sequence, self._open_rows = self._write(rows, None, progress), rows

    def end_trip(self, time_ms: int, progress: tuple[str, int] | None = None) -> None:
        with self._lock:
            self._write(self._open_rows, time_ms, progress)
            self._close_batch()

    def oldest(self) -> tuple[int, framing.Batch] | None:
        with self._lock:
            while row := self._one("SELECT sequence, batch FROM batches ORDER BY sequence LIMIT 1"):
                if row[0] == self._open_sequence:
                    self._close_batch()
                try:
                    return row[0], framing.unpack(row[1])
                except DescriptorError as error:
                    self._drop_oldest(f"is damaged ({error})")
            return None

    def remove(self, sequence: int) -> None:
        with self._lock:
            self._database.execute("DELETE FROM batches WHERE sequence = ?", [sequence])

    def progress(self, recording: str) -> int:
        with self._lock:
            return int((self._one("SELECT moments FROM progress WHERE recording = ?", recording) or [0])[0])

    def waiting(self) -> int:
        """How many batches. They leave oldest first, so their numbers have no gap."""
        with self._lock:
            query = "SELECT (SELECT max(sequence) FROM batches) - (SELECT min(sequence) FROM batches) + 1"
            return int(self._one(query)[0] or 0)

    def is_full(self) -> bool:
        """Whether the next `add` would drop a batch."""
        with self._lock:
            return self._room_bytes() < 0

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _write(
        self, rows: list[tuple[NmeaFix, bytes | None]], end_ms: int | None, progress: tuple[str, int] | None
    ) -> int | None:
        columns = {name: [getattr(fix, name) for fix, _ in rows] for name in NmeaFix._fields}
        codes = [code for _, code in rows]
        # The vehicle's name is added on sending, so that correcting it does not strand what is waiting.
        batch = framing.pack(
            framing.Batch("", 0, **columns, codebook=self._codebook, codes=codes, end_ms=end_ms)
        )
        while self._room_bytes() < 0 and self._drop_oldest("is full"):
            pass
        try:
            return self._store(batch, progress)
        except sqlite3.OperationalError as error:
            # The pages that a batch frees are used again, so a full disk acts as a smaller bound.
            if progress or not self._drop_oldest(f"cannot grow ({error})"):
                raise
            return self._store(batch, progress)

    def _store(self, batch: bytes, progress: tuple[str, int] | None) -> int | None:
        with transaction(self._database) as database:
            if progress:
                database.execute("REPLACE INTO progress VALUES (?, ?)", progress)
            return database.execute(
                "REPLACE INTO batches VALUES (?, ?)", (self._open_sequence, batch)
            ).lastrowid

    def _drop_oldest(self, why: str) -> bool:
        dropped = self._database.execute(
            "DELETE FROM batches WHERE sequence = (SELECT min(sequence) FROM batches) AND sequence IS NOT ?",
            [self._open_sequence],
        ).rowcount
        self.dropped += dropped
        if dropped and time.monotonic() - self._warned_s >= _WARN_EVERY_S:
            self._warned_s = time.monotonic()
            log.warning("The spool %s: dropping its oldest batches, %d so far", why, self.dropped)
        return bool(dropped)

    def _room_bytes(self) -> int:
        pages, free, size = (
            self._one(f"PRAGMA {x}")[0] for x in ("page_count", "freelist_count", "page_size")
        )
        return int(self._limit_bytes - _OVERHEAD_BYTES - (pages - free) * size)

    def _close_batch(self) -> None:
        self._open_rows, self._open_sequence = [], None

    def _one(self, query: str, *values: object) -> Any:
        return next(iter(self._database.execute(query, values).fetchall()), None)

"""A SQLite file that one process owns and that survives a power cut: the log's and the spool's."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from whichroad.errors import InputError

_SETTINGS = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
"""


def open_database(path: Path, kind: str, version: int, sql_from: Callable[[int], str]) -> sqlite3.Connection:
    """Open, create or upgrade the file, readable by its owner alone. Threads that share it must take turns.

    `sql_from(found)` is the script that brings the schema to `version`; a new file has version 0.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():  # closing any descriptor of an open file would drop SQLite's lock on it
        path.touch(0o600)
    database = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        database.executescript(_SETTINGS)
        [found] = database.execute("PRAGMA user_version").fetchone()
        if found < version:
            database.executescript(f"BEGIN; {sql_from(found)}; PRAGMA user_version = {version}; COMMIT")
    except sqlite3.Error as error:
        database.close()
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InputError(
                f"{path}: another process is using it; stop that, or use another folder"
            ) from error
        raise InputError(
            f"{path}: cannot open it as a {kind} ({error}); "
            "it may hold data that is stored nowhere else, so keep it, with its -wal file; "
            "make room on the disk and check the permissions, or restore it from a backup"
        ) from error
    if found > version:
        database.close()
        raise InputError(
            f"{path}: a {kind} of version {found}, and this build reads {version}; upgrade whichroad"
        )
    return database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield database

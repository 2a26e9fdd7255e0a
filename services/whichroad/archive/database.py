"""Opening SQLite or PostgreSQL: all that differs between the two, and the upgrade of an older schema."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event, func, insert, inspect, make_url, select
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError

from whichroad.archive import schema, views
from whichroad.archive.bulk import PARAMSTYLES
from whichroad.errors import InputError, Unavailable
from whichroad.runtime.migrations import Migrations

# PostgreSQL's advisory locks: any numbers that all replicas agree on.
_CREATION_LOCK, _RULES_LOCK, _OUTBOX_LOCK = range(0x7768696368, 0x7768696368 + 3)
_CONNECT_TIMEOUT_S = 5
_BUSY_TIMEOUT_S = 60
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # the caller forgets a batch once it is written
    "secure_delete = ON",  # or erased rows would linger in free pages
    "cache_size = -32768",  # KiB
    "wal_autocheckpoint = 16384",  # pages; a batch of 2,000 vehicles alone changes several thousand
    "journal_size_limit = 134217728",
)
# A plan that scans a table because it is empty is kept while the table fills. And compiling a statement
# takes longer than running it.
_PLANNER_SETTINGS = "SET enable_seqscan = off; SET jit = off"

MIGRATIONS = Migrations(Path(__file__).with_name("migrations"))

log = logging.getLogger(__name__)


class Database:
    """`location` is a PostgreSQL URL or the path of an SQLite file. It is created or upgraded."""

    def __init__(self, location: str | Path) -> None:
        url = _url(location)
        self._is_file = url.get_backend_name() == "sqlite"
        self.name = str(url.database if self._is_file else url.set(drivername="postgresql", query={}))
        open_engine = _sqlite if self._is_file else _postgresql
        # Writers take turns at one connection. SQLite empties a connection's cache when another has written,
        # and a connection that has written keeps the memory of a full one.
        self._reading_engine, self._writing_engine = open_engine(url), open_engine(url)
        self._writer = Lock()
        try:
            self._create_or_upgrade()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._translating_errors(), self._reading_engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._writer, self._translating_errors(), self._writing_engine.begin() as connection:
            if self._is_file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def holding_outbox(self) -> Iterator[None]:
        """One replica at a time, until it leaves the block or dies. No writer waits for it."""
        if self._is_file:
            with FileLock(f"{self.name}-outbox.lock"):
                yield
        else:
            with self.reading() as connection:
                connection.execute(select(func.pg_advisory_xact_lock(_OUTBOX_LOCK)))
                yield

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, which holds old copies of deleted rows."""
        if self._is_file:
            with self._writer, self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._reading_engine.dispose()
        self._writing_engine.dispose()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (OperationalError, InterfaceError) as error:
            raise Unavailable(f"{self.name}: the archive is unavailable ({_cause(error)})") from None

    def _create_or_upgrade(self) -> None:
        """In one transaction, so that an upgrade that is cut short leaves the archive as it was."""
        try:
            with self.writing() as connection:
                if not self._is_file:
                    connection.execute(select(func.pg_advisory_xact_lock(_CREATION_LOCK)))
                found = inspect(connection)
                ours = {*schema.metadata.tables, *views.NAMES}
                present = ours & {*found.get_table_names(), *found.get_view_names()}
                if not present:
                    schema.metadata.create_all(connection)
                    connection.execute(insert(schema.versions).values(version=MIGRATIONS.latest))
                    views.create(connection)
                elif schema.versions.name not in present:
                    raise InputError(
                        f"{self.name}: another program's table `{min(present)}` is in the way; "
                        "give the archive a database of its own"
                    )
                version = connection.execute(select(schema.versions.c.version)).scalar_one()
                if version > MIGRATIONS.latest:
                    raise InputError(
                        f"{self.name}: archive schema {version} is newer than this build's, "
                        f"{MIGRATIONS.latest}; upgrade whichroad"
                    )
                if version < MIGRATIONS.latest:
                    log.info("Upgrading %s from schema %d to %d", self.name, version, MIGRATIONS.latest)
                    MIGRATIONS.run(connection, version)
                    connection.execute(schema.versions.update().values(version=MIGRATIONS.latest))
                    views.create(connection)
        except DBAPIError as error:
            raise InputError(
                f"{self.name}: cannot be used as an archive ({_cause(error)}); name another database"
            ) from None


def lock_rules(connection: Connection, *, to_change: bool) -> None:
    """Until the transaction ends, and before any vehicle. SQLite has only one writer at a time anyway."""
    if connection.dialect.name == "postgresql":
        lock = func.pg_advisory_xact_lock if to_change else func.pg_advisory_xact_lock_shared
        connection.execute(select(lock(_RULES_LOCK)))


def _cause(error: DBAPIError) -> str:
    """The driver's own words, without the statement and its values."""
    return str(error.orig).strip().partition("\n")[0]


def _url(location: str | Path) -> URL:
    if isinstance(location, Path) or "://" not in location:
        return URL.create("sqlite", database=str(Path(location).expanduser().absolute()))
    try:
        url = make_url(location)
        if url.get_backend_name() in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite" and url.database:
            return _url(Path(url.database))
    except (ArgumentError, ValueError):
        pass
    raise InputError(
        "WHICHROAD_DATABASE: not understood; give a file's path or postgresql://USER:PASSWORD@HOST/DATABASE"
    )


def _sqlite(url: URL) -> Engine:
    path = Path(url.database or "")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)  # positions are personal data; SQLite gives its side files the same mode
    engine = create_engine(
        url, hide_parameters=True, connect_args={"timeout": _BUSY_TIMEOUT_S, "isolation_level": None}
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql(url: URL) -> Engine:
    engine = create_engine(
        url.set(query={"connect_timeout": str(_CONNECT_TIMEOUT_S), **url.query}),
        paramstyle=PARAMSTYLES["postgresql"],
        hide_parameters=True,
        pool_pre_ping=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: DBAPIConnection, _: object) -> None:
        connection.cursor().execute(_PLANNER_SETTINGS)
        connection.commit()

    return engine

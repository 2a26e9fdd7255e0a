"""Changes of events on their way to Kafka. docs/events.schema.json describes the records.

A change is stored in the transaction that makes it, and deleted once Kafka has it.
"""

import logging
from collections.abc import Callable, Sequence
from threading import Event

import msgspec
from sqlalchemy import Connection, delete, insert, select

from whichroad.archive import schema
from whichroad.archive.bulk import Bulk, delete_keys
from whichroad.archive.database import Database
from whichroad.errors import Unavailable
from whichroad.runtime import clock

NEW, REVISED, RETRACTED = "new", "revised", "retracted"
VERSION = 1

Change = tuple[bytes, str, str, bytes | None]  # the vehicle, one of the three above, the id, and JSON
Publish = Callable[[list[tuple[bytes, bytes]]], object]  # keys and values; returns once they are durable

_RECORDS_PER_SEND = 2000
_POLL_S, _RETRY_S = 0.5, 2

_table = schema.outbox
_GIVEN = [_table.c[name] for name in ("vehicle", "change", "id", "event", "made_ms")]
_INSERT = Bulk(_GIVEN, lambda given, _: insert(_table).from_select(_GIVEN, select(given)))
_DELETE = delete_keys(_table)

log = logging.getLogger(__name__)


def add(connection: Connection, changes: Sequence[Change]) -> None:
    """The caller has locked the vehicles, so each one's serials rise in the order of its changes."""
    now_ms = clock.now_ms()
    _INSERT.execute(connection, [(*change, now_ms) for change in changes])


def withdraw(connection: Connection, vehicle: bytes, announces: bool) -> None:
    """Before an erasure. Of what still waits, only retractions are sent: they tell of no place or time."""
    connection.execute(delete(_table).where(_table.c.vehicle == vehicle, _table.c.change != RETRACTED))
    if announces:
        ids = connection.scalars(select(schema.events.c.id).filter_by(vehicle=vehicle))
        add(connection, [(vehicle, RETRACTED, event_id, None) for event_id in ids])


def send(database: Database, publish: Publish) -> int:
    """Publish the oldest changes, and count them. A crash in between sends them again, in the same order."""
    oldest = select(_table).order_by(_table.c.serial).limit(_RECORDS_PER_SEND)
    with database.holding_outbox():
        with database.reading() as connection:
            rows = connection.execute(oldest).all()
        if rows:
            publish([(row.vehicle, _record(*row)) for row in rows])
            with database.writing() as connection:
                # By name, since another replica may yet commit a smaller serial.
                _DELETE.execute(connection, [(row.serial,) for row in rows])
    return len(rows)


def keep_sending(database: Database, publish: Publish, stop: Event) -> None:
    trouble, pause_s = "", 0.0
    while not stop.wait(pause_s):
        try:
            pause_s, trouble = 0 if send(database, publish) == _RECORDS_PER_SEND else _POLL_S, ""
        except (Unavailable, ConnectionError) as error:
            if str(error) != trouble:
                log.warning("Events wait in the archive: %s", error)
            pause_s, trouble = _RETRY_S, str(error)


def _record(serial: int, vehicle: bytes, _: int, change: str, event_id: str, event: bytes | None) -> bytes:
    return msgspec.json.encode(
        {
            "version": VERSION,
            "serial": serial,
            "change": change,
            "vehicle": vehicle.decode(),
            "id": event_id,
            "event": event and msgspec.Raw(event),
        }
    )

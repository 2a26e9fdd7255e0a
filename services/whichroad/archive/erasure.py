"""Erasing a vehicle, and the tombstones that keep a replay from bringing it back."""

from collections.abc import Iterable
from hashlib import sha256

from sqlalchemy import Connection, delete, func, select

from whichroad.archive import outbox, schema
from whichroad.archive.bulk import find_keys, upsert

_COUNTED = {
    "vehicles": schema.vehicles,
    "trips": schema.trips,
    "spans": schema.spans,
    "mileage": schema.mileage,
    "observations": schema.observations,
    "events": schema.events,
}
_UNCOUNTED = (
    schema.history,
    schema.marks,
    schema.repairs,
    schema.refusals,
    schema.outdated,
    schema.lines,
    schema.episode_bundles,
    schema.merged_days,
    schema.mileage_bundles,
    schema.event_bundles,
    schema.event_csv_bundles,
)
_table = schema.erasures
_UPSERT = upsert(_table, lambda _, new: {"erased_ms": new.erased_ms, "marker_ms": new.marker_ms})
_FIND_ANY = select(_table.c.erased_ms).limit(1)
_FIND = find_keys([_table.c.vehicle_sha256], _table)


def erased_ms(connection: Connection, vehicles: Iterable[str]) -> dict[str, int]:
    """For those that were ever erased, the time up to which what was received must not be stored."""
    if connection.scalar(_FIND_ANY) is None:
        return {}
    by_digest = {_digest(vehicle): vehicle for vehicle in vehicles}
    found = _FIND.fetch(connection, [(digest,) for digest in by_digest])
    return {by_digest[row.vehicle_sha256]: row.erased_ms for row in found}


def erase(
    connection: Connection, vehicle: str, through_ms: int, announces: bool, marker_ms: int = -1
) -> dict[str, int]:
    """Delete the vehicle's rows and count them by table. If it `announces`, its events are retracted.

    `marker_ms` is the time of the ERASE row that asks for it. If that row is delivered again it deletes
    nothing, since what is stored by then came after it.
    """
    name, digest = vehicle.encode(), _digest(vehicle)
    known = connection.execute(select(_table).where(_table.c.vehicle_sha256 == digest)).first()
    if known and 0 <= marker_ms <= known.marker_ms:
        return {}
    # The clock of the gateway that stamped the stored rows may run ahead of the one that stamped the erasure.
    stamps = [
        connection.scalar(select(func.max(table.c.received_ms)).where(table.c.vehicle == name)) or 0
        for table in (schema.vehicles, schema.trips)
    ]
    if known:
        stamps.append(known.erased_ms)
        marker_ms = max(marker_ms, known.marker_ms)
    connection.execute(select(schema.vehicles.c.vehicle).filter_by(vehicle=name).with_for_update())
    outbox.withdraw(connection, name, announces)
    deleted = {
        what: connection.execute(delete(table).where(table.c.vehicle == name)).rowcount
        for what, table in _COUNTED.items()
    }
    deleted[schema.observations.name] += sum(
        connection.scalars(select(schema.history.c.count).filter_by(vehicle=name))
    )
    for table in _UNCOUNTED:
        connection.execute(delete(table).where(table.c.vehicle == name))
    # A line of the fleet file is a setting of the operator's, and holds if the vehicle reports again.
    its_class = delete(schema.classes).filter_by(vehicle=name, is_live=True)
    connection.execute(its_class.where(schema.classes.c.set_ms <= through_ms))
    _UPSERT.execute(connection, [(digest, max(through_ms, *stamps), marker_ms)])
    return deleted


def _digest(vehicle: str) -> bytes:
    return sha256(vehicle.encode()).digest()

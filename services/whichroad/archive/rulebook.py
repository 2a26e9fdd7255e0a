"""The rules in force, kept in the database so that every replica derives the same answers."""

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING

import polars as pl
from sqlalchemy import Connection, delete, insert, select

from whichroad.archive import outdated, schema
from whichroad.archive.bulk import delete_keys, find_keys, upsert
from whichroad.archive.database import Database, lock_rules
from whichroad.messages.observations import spellings
from whichroad.messages.routes import VehicleClass
from whichroad.results.fleet import Fleet
from whichroad.results.rules import Rules
from whichroad.runtime import clock

if TYPE_CHECKING:
    from whichroad.results.regions import Regions

_classes = schema.classes
_FIND_CLASSES = find_keys([_classes.c.vehicle], _classes)
_PUT_CLASSES = upsert(_classes, lambda _, new: {"vehicle_class": new.vehicle_class, "set_ms": new.set_ms})
_DELETE_CLASSES = delete_keys(_classes)
_PUT_REGIONS = upsert(schema.regions)
_NAMES_PER_STATEMENT = 500

log = logging.getLogger(__name__)


class Rulebook:
    """A change marks the answers that it affects as outdated, in the same transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._regions: tuple[str, Regions | None] = "", None  # by digest, as they are slow to prepare

    def in_force(self, connection: Connection, vehicles: Iterable[bytes] = ()) -> Rules:
        """Its fleet knows the classes of these vehicles only."""
        stored = connection.execute(select(schema.rules)).first()
        default, tolerance_kmh, least_speeding_s, digest = stored or _settings(Rules())
        found = _FIND_CLASSES.fetch(connection, [(vehicle,) for vehicle in vehicles])
        classes = {
            row.vehicle.decode(): VehicleClass(row.vehicle_class)
            for row in sorted(found, key=lambda row: row.is_live)
        }
        known_digest, regions = self._regions
        if digest != known_digest:
            regions = _read_regions(connection)
            self._regions = (regions.digest if regions else ""), regions
        return Rules(Fleet(VehicleClass(default), classes), regions, tolerance_kmh, least_speeding_s)

    def for_rows(self, rows: pl.DataFrame | None = None) -> Rules:
        vehicles = () if rows is None else rows["vehicle"].unique().cast(pl.Binary)
        with self._database.reading() as connection:
            return self.in_force(connection, vehicles)

    def adopt(self, rules: Rules) -> None:
        """Those of the options and files. Classes that were set live stay."""
        listed = {
            name.encode(): int(it) for given, it in rules.fleet.classes.items() for name in spellings(given)
        }
        with self._database.writing() as connection:
            lock_rules(connection, to_change=True)
            before = _settings(self.in_force(connection))
            from_file = select(_classes.c.vehicle, _classes.c.vehicle_class).where(~_classes.c.is_live)
            was_listed = {name: it for name, it in connection.execute(from_file)}  # noqa: C416
            changed = sorted({name for name, _ in listed.items() ^ was_listed.items()})
            _DELETE_CLASSES.execute(connection, [(name, False) for name in changed])
            now_ms = clock.now_ms()
            _PUT_CLASSES.execute(
                connection, [(it, False, listed[it], now_ms) for it in changed if it in listed]
            )
            if _settings(rules) != before:
                log.info("The rules have changed, so stored mileage and events will be revised")
                _store_settings(connection, rules)
                outdated.add_all_time(connection)
            else:
                for first in range(0, len(changed), _NAMES_PER_STATEMENT):
                    names = changed[first : first + _NAMES_PER_STATEMENT]
                    outdated.add_all_time(connection, schema.vehicles.c.vehicle.in_(names))

    def set_class(self, vehicle: str, wanted: VehicleClass | None) -> VehicleClass:
        """None leaves it to the fleet file and the default again. Returns the class now in force."""
        names = [name.encode() for name in spellings(vehicle)]
        with self._database.writing() as connection:
            lock_rules(connection, to_change=True)
            before = self._class_of(connection, vehicle)
            if wanted is None:
                _DELETE_CLASSES.execute(connection, [(name, True) for name in names])
            else:
                _PUT_CLASSES.execute(
                    connection, [(name, True, int(wanted), clock.now_ms()) for name in names]
                )
            if (after := self._class_of(connection, vehicle)) != before:
                outdated.add_all_time(connection, schema.vehicles.c.vehicle.in_(names))
        return after

    def _class_of(self, connection: Connection, vehicle: str) -> VehicleClass:
        return self.in_force(connection, [vehicle.encode()]).fleet.class_of(vehicle)


def _settings(rules: Rules) -> tuple[int, float, float, str]:
    """A row of the table `rules`."""
    digest = rules.regions.digest if rules.regions else ""
    return int(rules.fleet.default), rules.tolerance_kmh, rules.least_speeding_s, digest


def _store_settings(connection: Connection, rules: Rules) -> None:
    for table in (schema.rules, schema.regions):
        connection.execute(delete(table))
    connection.execute(insert(schema.rules).values(_settings(rules)))
    if rules.regions:
        polygons = [(k, name.encode(), wkb) for k, (name, wkb) in enumerate(rules.regions.as_wkb())]
        _PUT_REGIONS.execute(connection, polygons)


def _read_regions(connection: Connection) -> "Regions | None":
    rows = connection.execute(select(schema.regions).order_by(schema.regions.c.position)).all()
    if not rows:
        return None
    from whichroad.results.regions import Regions  # which alone needs shapely

    return Regions.of_wkb([(row.name.decode(), row.wkb) for row in rows])

"""The views that docs/sql.md promises: the API's columns, with text as text and times as times."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection

from whichroad.messages.observations import SCENE_LABELS
from whichroad.messages.routes import Camera, RoadClass, Status, VehicleClass
from whichroad.results.text import names_of

NAMES = ("vehicles", "trips", "mileage", "events", "regions", "revising")


@dataclass(frozen=True)
class _Dialect:
    """Templates, each of one expression."""

    text: str
    time: str
    rounded: str  # and the number of decimals
    line: str  # of the rows of `trip_lines` that a condition selects
    replace_view: tuple[str, ...]  # the name and the query
    indexes: tuple[str, ...] = ()


_DIALECTS = {
    "sqlite": _Dialect(
        text="CAST({0} AS TEXT)",
        time="strftime('%Y-%m-%dT%H:%M:%fZ', {0} / 1000.0, 'unixepoch')",
        rounded="round({0}, {1})",
        line="SELECT group_concat(points, ',') "
        "FROM (SELECT points FROM trip_lines WHERE {0} ORDER BY quarter_ms)",
        replace_view=("DROP VIEW IF EXISTS {0}", "CREATE VIEW {0} AS {1}"),
        # It has no hash join, so two views that are joined by name would compare each row with each vehicle.
        indexes=("CREATE INDEX IF NOT EXISTS vehicles_by_name ON stored_vehicles (CAST(vehicle AS TEXT))",),
    ),
    "postgresql": _Dialect(
        # Its text cannot hold a NUL, and one such name must not fail the queries of all.
        text="CASE position(decode('00', 'hex') IN {0}) WHEN 0 THEN convert_from({0}, 'UTF8') "
        "ELSE encode({0}, 'escape') END",
        time="to_timestamp({0} / 1000.0)",
        rounded="round(({0})::numeric, {1})::float8",
        line="SELECT string_agg(points, ',' ORDER BY quarter_ms) FROM trip_lines WHERE {0}",
        replace_view=("CREATE OR REPLACE VIEW {0} AS {1}",),  # which keeps what was granted on it
    ),
}


def create(connection: Connection) -> None:
    """Or bring up to date, after a migration. A new column must go last."""
    dialect = _DIALECTS[connection.dialect.name]
    for statement in dialect.indexes:
        connection.exec_driver_sql(statement)
    for name, (columns, source) in _queries(dialect).items():
        cells = ", ".join(f'{value} AS "{column}"' for column, value in columns.items())
        for statement in dialect.replace_view:
            connection.exec_driver_sql(statement.format(name, f"SELECT {cells} FROM {source}"))


def _queries(dialect: _Dialect) -> dict[str, tuple[dict[str, str], str]]:
    text, time, rounded = dialect.text.format, dialect.time.format, dialect.rounded.format
    # Taken from the small table, so that a condition on the name leads to the large one's index.
    vehicle = {"vehicle": text("v.vehicle")}
    of_vehicle = "stored_vehicles v JOIN {} r ON r.vehicle = v.vehicle".format

    def km(mm: str) -> str:
        return f"CAST({mm} AS DOUBLE PRECISION) / 1000000"

    vehicle_class = (
        "coalesce((SELECT vehicle_class FROM classes c WHERE c.vehicle = v.vehicle "
        "ORDER BY is_live DESC LIMIT 1), (SELECT vehicle_class FROM rules), 0)"
    )
    vehicles = {
        "time": time("time_ms"),
        **_plain("lat", "lon"),
        "speed_mps": rounded("speed_mps", 2),
        "heading": rounded("heading_deg", 1),
        "status": _label("status", names_of(Status)),
        "way_id": "nullif(way_id, 0)",
        "name": text("name"),
        "road_class": _label("road_class", names_of(RoadClass)),
        "scene": _label("scene", SCENE_LABELS),
        "camera": _label("coalesce(camera, 0)", names_of(Camera)),
        "received": time("received_ms"),
        "class": _label(vehicle_class, names_of(VehicleClass)),
    }
    if_moved = "CASE WHEN departed_ms <= arrived_ms THEN {} ELSE {} END".format
    its_lines = (
        "vehicle = r.vehicle AND trip = r.trip AND quarter_ms BETWEEN r.start_ms - 900000 AND r.end_ms"
    )
    trips = {
        "trip": "trip",
        "start": time(if_moved("departed_ms", "trip")),
        "end": time(if_moved("arrived_ms", "end_ms")),
        "distance_km": km("distance_mm"),
        "motorway_km": km("motorway_mm"),
        "fixes": "fix_count",
        "camera": _label("r.camera", names_of(Camera)),
        "map": f"nullif({text('map')}, '')",
        "model": f"nullif({text('model')}, '')",
        "wkt": f"'LINESTRING(' || ({dialect.line.format(its_lines)}) || ')'",
    }
    on_road, off_road = (
        f"CASE WHEN r.road_class {operator} {RoadClass.UNMATCHED.value} THEN {{}} ELSE 0 END".format
        for operator in ("<>", "=")
    )
    mileage = {
        "trip": "trip",
        "start": time("quarter_ms"),
        "road_class": _label("r.road_class", names_of(RoadClass)),
        "toll": "toll",
        "region": f"nullif({text('region')}, '')",
        "distance_km": km("distance_mm"),
        "certain_km": km(on_road("distance_mm - uncertain_mm")),
        "uncertain_km": km(on_road("uncertain_mm")),
        "unmatched_km": km(off_road("distance_mm - uncertain_mm")),
        "gap_km": km(off_road("uncertain_mm")),
    }
    events = {
        **_plain("trip", "kind"),
        "start": time("start_ms"),
        "end": time("end_ms"),
        "lat": "r.lat",
        "lon": "r.lon",
        "name": text("r.name"),
        "way_id": "r.way_id",
        **_plain("node_id", "distance_m", "speed_kmh", "limit_kmh", "confidence", "evidence", "id"),
    }
    return {
        "vehicles": (vehicle | vehicles, "stored_vehicles v"),
        "trips": (vehicle | trips, of_vehicle("stored_trips") + " WHERE fix_count + distance_mm > 0"),
        "mileage": (vehicle | mileage, of_vehicle("stored_mileage")),
        "events": (vehicle | events, of_vehicle("stored_events")),
        "regions": ({"name": text("name"), "wkb": "wkb"}, "stored_regions"),
        "revising": (vehicle, "(SELECT DISTINCT vehicle FROM outdated) v"),
    }


def _plain(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _label(code: str, labels: Iterable[str]) -> str:
    return (
        f"CASE {code} {' '.join(f'WHEN {k} THEN {label!r}' for k, label in enumerate(labels) if label)} END"
    )

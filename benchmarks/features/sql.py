"""The archive's views, in either database."""

from collections.abc import Iterator
from functools import partial

from benchmarks.features.inputs import VETERAN
from benchmarks.features.table import Row
from benchmarks.measure import cost_in

QUERIES = {
    "trips with their lines": "SELECT vehicle, trip, distance_km, wkt FROM trips",
    "cars' mileage by region": "SELECT region, sum(distance_km) FROM mileage JOIN vehicles USING (vehicle) "
    "WHERE class = 'car' GROUP BY region",
    "all events": "SELECT * FROM events",
    "a vehicle's day of events": f"SELECT * FROM events WHERE vehicle = '{VETERAN}' "
    "AND start >= '2026-03-03' AND start < '2026-03-04'",
}


def view_costs(connection, database: str, pid: int, size: str) -> Iterator[Row]:
    """`pid` is the process that does the database's work."""

    def read(query: str) -> None:
        assert connection.execute(query).fetchall()

    for feature, query in QUERIES.items():
        yield feature, f"SQL, {database}", size, cost_in([pid], partial(read, query))

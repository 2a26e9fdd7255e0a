"""The views show what the API does, and the queries of docs/sql.md give what it says."""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import datetime

import numpy as np
import pytest
import shapely

from tests.support.answers import HAULIER, POLYGONS, write_spans
from tests.support.archive import HOSTILE_NAMES, heard, revised
from tests.support.processes import ROOT
from whichroad.archive import views
from whichroad.archive.packing import pack
from whichroad.archive.selection import Selection
from whichroad.archive.store import Archive
from whichroad.messages.routes import Routes

PAGE = (ROOT / "docs/sql.md").read_text()


def queries_under(heading):
    return re.findall(
        r"```sql\n(.*?)```", PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0], re.DOTALL
    )


def select(archive, query):
    with archive.database.reading() as connection:
        return [dict(row) for row in connection.exec_driver_sql(query).mappings()]


def as_in_json(value):
    return (
        value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        if isinstance(value, datetime)
        else value
    )


def to_the_metre(value, column):
    return pytest.approx(value, abs=0.00051) if column.endswith("_km") else value


@pytest.fixture
def filled(archive, routes):
    archive.rulebook.adopt(HAULIER)
    write_spans(archive, pack(routes), 0)
    archive.write(Routes.concat([heard("van", 1), heard("bus", 2)]))
    archive.answers.catch_up(Selection())
    return archive


def total_km(rows):
    return pytest.approx(sum(row["distance_km"] for row in rows), abs=0.0005 * len(rows))


def test_the_views_and_the_documented_queries_agree_with_the_api(filled, api, location):
    for name in views.NAMES:
        with filled.database.reading() as connection:
            columns = ",".join(connection.exec_driver_sql(f"SELECT * FROM {name}").keys())
        assert re.search(rf"^\| `{name}` \|.*\| `{columns}` \|$", PAGE, re.MULTILINE)
    for name, order in {"vehicles": "", "trips": ", trip", "events": ", id"}.items():
        given = sorted(api.rows(name), key=lambda row: (row["vehicle"], row.get("id") or row.get("trip")))
        found = select(filled, f"SELECT * FROM {name} ORDER BY vehicle{order}")
        for row, expected in zip(found, given, strict=True):
            shown = {column: as_in_json(value) for column, value in row.items() if column != "wkt"}
            assert shown == {column: to_the_metre(expected[column], column) for column in shown}
    mileage = api.rows("mileage")
    for part in ("distance_km", "certain_km", "uncertain_km", "unmatched_km", "gap_km"):
        [found] = select(filled, f"SELECT sum({part}) AS km FROM mileage")
        assert found["km"] == total_km([{"distance_km": row[part]} for row in mileage])
    lines = [row["wkt"] for row in select(filled, "SELECT wkt FROM trips ORDER BY vehicle, trip")]
    for wkt, feature in zip(lines, api.ok("trips", format="geojson").json()["features"], strict=True):
        points = shapely.get_coordinates(shapely.remove_repeated_points(shapely.from_wkt(wkt)))
        assert np.array_equal(points, feature["geometry"]["coordinates"])

    gantries, by_state = (select(filled, query) for query in queries_under("In either database"))
    assert [row["node_id"] for row in gantries] == [
        row["node_id"] for row in api.rows("events", vehicle="van", kind="toll_point")
    ]
    assert len(by_state) > 2 and gantries
    for row in by_state:
        its = [it for it in mileage if (it["vehicle"], it["region"]) == ("van", row["region"] or "")]
        assert (row["km"], row["toll_km"]) == (total_km(its), total_km([it for it in its if it["toll"]]))
    if str(location).startswith("postgres"):
        local = api.rows("mileage", timezone="America/Los_Angeles")
        for row in select(filled, *queries_under("In PostgreSQL")):
            assert row["km"] == total_km(
                [it for it in local if (it["vehicle"], it["day"]) == (row["vehicle"], str(row["day"]))]
            )


def test_any_name_is_text(archive, location):
    for name in HOSTILE_NAMES:
        archive.write(revised(1, name, (0, 60), [1], name=name, toll=True))
    archive.answers.catch_up(Selection())
    is_escaped = str(location).startswith("postgres")
    expected = {name.replace("\0", r"\000") if is_escaped else name for name in HOSTILE_NAMES}
    for view, column in (
        ("vehicles", "vehicle"),
        ("trips", "vehicle"),
        ("mileage", "vehicle"),
        ("events", "name"),
    ):
        assert {row[column] for row in select(archive, f"SELECT {column} FROM {view}")} == expected


@pytest.mark.slow
@pytest.mark.parametrize("location", ["postgresql"], indirect=True)
def test_postgis_reads_lines_places_and_regions(filled, api):
    if not select(filled, "SELECT name FROM pg_available_extensions WHERE name = 'postgis'"):
        pytest.skip("PostGIS is not installed")
    with filled.database.writing() as connection:
        connection.exec_driver_sql("CREATE EXTENSION postgis")
    trips, stops = queries_under("With PostGIS")
    measured = select(
        filled, f"SELECT *, ST_Length(line::geography) AS m FROM ({trips.rstrip().rstrip(';')}) AS trips"
    )
    assert len(measured) == len(api.rows("trips"))
    assert [row["m"] / 1000 for row in measured] == pytest.approx(
        [row["distance_km"] for row in measured], rel=0.005
    )
    places = [shapely.Point(row["lon"], row["lat"]) for row in api.rows("events", kind="stop")]
    expected = Counter(
        name for name, polygon in POLYGONS.items() for place in places if polygon.contains(place)
    )
    assert {row["name"]: row["stops"] for row in select(filled, stops)} == expected != {}


@pytest.mark.parametrize(
    "source",
    [
        "mileage JOIN vehicles USING (vehicle) WHERE class = 'car'",
        "vehicles LEFT JOIN events USING (vehicle)",
        "events JOIN trips USING (vehicle, trip)",
        "trips JOIN mileage USING (vehicle, trip)",
    ],
)
def test_a_join_in_sqlite_takes_steps_in_proportion_to_the_fleet(tmp_path, source):
    def steps(vehicles):
        with closing(Archive(path := tmp_path / f"{vehicles}.sqlite")) as archive:
            trips = [revised(1, f"van-{k}", (0, 6), [1, 2, 3], toll=True) for k in range(vehicles)]
            archive.write(Routes.concat(trips))
            archive.answers.catch_up(Selection())
        with closing(sqlite3.connect(path)) as database:
            taken = []
            database.set_progress_handler(lambda: taken.append(1), 10)
            assert database.execute(f"SELECT count(*) FROM {source}").fetchone()[0] >= vehicles
        return len(taken)

    assert steps(200) < 12 * steps(20)

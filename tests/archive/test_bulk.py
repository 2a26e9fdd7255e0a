from contextlib import closing

import pytest
from sqlalchemy import select

from whichroad.archive import schema
from whichroad.archive.bulk import delete_keys, delete_ranges, find_ranges, upsert
from whichroad.archive.database import Database

LINES = schema.lines
ROWS_READ = """
    SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = 'trip_lines'::regclass
"""


def lines_of(vehicles, quarters):
    return [(b"van\0%d" % k, quarter, 1, "1 2") for k in range(vehicles) for quarter in range(quarters)]


def test_more_rows_than_one_statement_takes_are_all_written_found_and_deleted(archive):
    rows, ranges = lines_of(1067, 3), [(b"van\0%d" % k, 1, 2) for k in range(1067)]
    with archive.database.writing() as connection:
        upsert(LINES).execute(connection, [*rows, *rows[:5]])
        found = find_ranges(LINES.c.quarter_ms).fetch(connection, ranges)
        delete_ranges(connection, LINES.c.quarter_ms, ranges)
        left = connection.execute(select(LINES)).all()
    assert sorted(found) == sorted(row for row in rows if row[1] == 1)
    assert sorted(left) == sorted(row for row in rows if row[1] != 1)


@pytest.mark.parametrize("analysed", ["never", "while empty", "after a purge", "when full"])
def test_postgresql_reads_only_the_rows_wanted_whatever_its_statistics(analysed, postgres_url):
    rows, ranges = lines_of(30, 30), [(b"van\0%d" % k, 29, 30) for k in range(30)]
    finding, deleting = find_ranges(LINES.c.quarter_ms), delete_keys(LINES)
    with closing(Database(postgres_url)) as database, database.writing() as connection:
        run = connection.exec_driver_sql
        run("SET statement_timeout = 60000")

        def rows_read():
            before = run(ROWS_READ).scalar_one()
            finding.fetch(connection, ranges)
            delete_ranges(connection, LINES.c.quarter_ms, ranges)
            deleting.execute(connection, [row[:3] for row in rows[::30]])
            return run(ROWS_READ).scalar_one() - before

        if analysed == "after a purge":
            upsert(LINES).execute(connection, rows)
            run("DELETE FROM trip_lines")
        if analysed in ("while empty", "after a purge"):
            run("ANALYZE trip_lines")
        for _ in range(12):  # after which it keeps its plans
            rows_read()
        upsert(LINES).execute(connection, rows)
        if analysed == "when full":
            run("ANALYZE trip_lines")
        assert 3 * len(ranges) <= rows_read() <= 5 * len(ranges)


def test_sqlite_deletes_observations_without_reading_their_neighbours(tmp_path):
    rows, steps = [(0, b"van", 0, time_ms, 0, b"") for time_ms in range(20_000)], []
    with closing(Database(tmp_path / "archive.sqlite")) as database, database.writing() as connection:
        upsert(schema.observations).execute(connection, rows)
        connection.connection.set_progress_handler(lambda: steps.append(100), 100)
        delete_keys(schema.observations).execute(connection, [row[:-1] for row in rows[:64]])
        assert 0 < sum(steps) < len(rows)
        assert len(connection.execute(select(schema.observations)).all()) == len(rows) - 64

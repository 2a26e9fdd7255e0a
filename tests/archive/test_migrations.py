"""An archive of release 0.1.0 becomes one of today, on either database."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, create_engine, make_url

from tests.support.archive import Client, revised
from tests.support.processes import ROOT
from whichroad.archive import schema
from whichroad.archive.database import MIGRATIONS
from whichroad.archive.store import Archive
from whichroad.errors import InputError
from whichroad.runtime.migrations import Migrations

# That index belongs to the views, which are no part of the schema either.
pytestmark = pytest.mark.filterwarnings("ignore:.*expression-based index vehicles_by_name")


@pytest.fixture
def old(location, tmp_path):
    """For PostgreSQL, the frozen file's own tables and rows are copied over."""
    frozen = shutil.copy(ROOT / "tests/frozen/v1/archive.sqlite", tmp_path / "archive.sqlite")
    if not isinstance(location, Path):
        source = create_engine(f"sqlite:///{frozen}")
        target = create_engine(make_url(location).set(drivername="postgresql+psycopg"))
        (tables := MetaData()).reflect(source)
        with source.connect() as reading, target.begin() as writing:
            for table in tables.sorted_tables:
                for column in table.c:
                    column.type, column.autoincrement = column.type.as_generic(), False
                table.create(writing)
                for row in reading.execute(table.select()).mappings():
                    writing.execute(table.insert(), dict(row))
        source.dispose()
        target.dispose()
    return location


def test_the_migrations_lead_to_the_schema(old):
    with closing(Archive(old)) as archive, archive.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_old_spans_are_read_beside_new_ones(old, tmp_path):
    with closing(Archive(old)) as archive:
        archive.write(revised(1, "bus", (0, 10), [7], name="new"))
    with closing(Archive(old)) as archive, Client(archive, tmp_path) as api:
        assert [row["name"] for row in api.rows("stretches")] == ["new", "AB", "BC"]
        assert len(api.rows("fixes", vehicle="van")) == 8


def test_old_mileage_is_kept_at_once_and_is_the_same_when_derived_again(old, tmp_path):
    sums = "SELECT vehicle, quarter_ms, trip, road_class, toll, distance_mm, uncertain_mm FROM {}"
    with closing(sqlite3.connect(tmp_path / "archive.sqlite")) as frozen:
        before = frozen.execute(sums.format("mileage")).fetchall()
    with closing(Archive(old)) as archive, Client(archive, tmp_path) as api:
        for waiting in (1, 0):
            with archive.database.reading() as connection:
                assert sorted(
                    map(tuple, connection.exec_driver_sql(sums.format("stored_mileage")))
                ) == sorted(before)
                assert connection.exec_driver_sql("SELECT count(*) FROM revising").scalar() == waiting
            assert sum(row["distance_km"] for row in api.rows("mileage")) == pytest.approx(
                sum(row[5] for row in before) / 1e6, abs=0.001
            )
    assert before


def test_an_upgrade_that_is_cut_short_is_done_again(old, monkeypatch):
    def run_and_fail(*arguments, run=Migrations.run):
        run(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Migrations, "run", run_and_fail)
        Archive(old)
    test_the_migrations_lead_to_the_schema(old)


def test_a_later_schema_is_refused(archive, location):
    with archive.database.writing() as connection:
        connection.execute(schema.versions.update().values(version=MIGRATIONS.latest + 1))
    with pytest.raises(InputError, match="upgrade whichroad"):
        Archive(location)

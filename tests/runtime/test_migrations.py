import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.processes import ROOT
from whichroad.errors import InputError
from whichroad.runtime import log_migrations
from whichroad.runtime.database import open_database
from whichroad.runtime.log import Log
from whichroad.runtime.migrations import Migrations

NEXT_SCRIPT = """
from alembic import op
from sqlalchemy import Column, Integer

revision, down_revision = "{next}", "{latest}"

def upgrade():
    op.add_column("chunks", Column("later", Integer, server_default="7"))
"""


def test_a_new_script_upgrades_a_log_of_release_1_which_this_build_then_refuses(tmp_path):
    path = Path(shutil.copy(ROOT / "tests/frozen/v1/log.sqlite", tmp_path))
    scripts = shutil.copytree(Path(log_migrations.__file__).parent, tmp_path / "scripts")
    latest = Migrations(scripts).latest
    (scripts / "later.py").write_text(NEXT_SCRIPT.format(next=latest + 1, latest=latest))
    later = Migrations(scripts)
    with closing(open_database(path, "log", later.latest, later.sqlite_script)) as database:
        assert database.execute("SELECT count, later FROM chunks").fetchall() == [(8, 7)]
    with pytest.raises(InputError, match="upgrade whichroad"):
        Log(path)

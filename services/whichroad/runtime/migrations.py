"""Upgrading a schema with Alembic."""

from io import StringIO
from pathlib import Path

from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory
from sqlalchemy import Connection


class Migrations:
    """A folder of scripts whose revisions are "1", "2" and so on.

    The caller keeps the version, in the place where every release looks, so an older one refuses the store.
    """

    def __init__(self, folder: Path) -> None:
        self._scripts = ScriptDirectory(str(folder), version_locations=[str(folder)])
        self.latest = int(self._scripts.get_current_head() or 0)

    def run(self, connection: Connection, found: int) -> None:
        self._run(MigrationContext.configure(connection), found)

    def sqlite_script(self, found: int) -> str:
        options = {"as_sql": True, "literal_binds": True, "output_buffer": (script := StringIO())}
        self._run(MigrationContext.configure(dialect_name="sqlite", opts=options), found)
        return script.getvalue()

    def _run(self, context: MigrationContext, found: int) -> None:
        with Operations.context(context):
            for version in range(found + 1, self.latest + 1):
                self._scripts.get_revision(str(version)).module.upgrade()

"""The log as release 0.1.0 made it."""

from alembic import op

revision, down_revision = "1", None

_SCHEMA = """
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT NOT NULL, count INTEGER NOT NULL, records BLOB NOT NULL
);
CREATE INDEX chunks_by_topic ON chunks (topic, id);
CREATE TABLE state (owner TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (owner, key));
CREATE TABLE dead_letters (
    id INTEGER PRIMARY KEY, time_ms INTEGER, stage TEXT, vehicle TEXT, reason TEXT, detail TEXT, record BLOB
);
"""


def upgrade() -> None:
    op.execute(_SCHEMA)

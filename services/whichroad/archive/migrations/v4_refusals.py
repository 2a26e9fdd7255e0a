"""Each vehicle's counts of unused observations and refused requests."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary

revision, down_revision = "4", "3"


def upgrade() -> None:
    op.create_table(
        "refusals",
        Column("vehicle", LargeBinary, primary_key=True),
        Column("day_ms", BigInteger, primary_key=True, autoincrement=False),
        Column("what", LargeBinary, primary_key=True),
        Column("reason", LargeBinary, primary_key=True),
        Column("source", BigInteger, primary_key=True, autoincrement=False),
        *(Column(name, BigInteger, nullable=False) for name in ("serial", "times", "first_ms", "last_ms")),
        sqlite_with_rowid=False,
    )

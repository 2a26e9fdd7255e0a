"""Each span says which version of the layouts packed it, so that a new column rewrites none."""

from alembic import op
from sqlalchemy import Column, SmallInteger

revision, down_revision = "2", "1"


def upgrade() -> None:
    op.add_column("spans", Column("layout", SmallInteger, nullable=False, server_default="1"))

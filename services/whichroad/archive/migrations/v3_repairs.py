"""Observations can be read by vehicle and time, outlive their descriptors, and be matched again."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary

revision, down_revision = "3", "2"


def _table(name: str, keys: dict[str, Any], *numbers: str, **others: Any) -> None:
    op.create_table(
        name,
        *(Column(key, kind, primary_key=True, autoincrement=False) for key, kind in keys.items()),
        *(
            Column(column, kind, nullable=False)
            for column, kind in (dict.fromkeys(numbers, BigInteger) | others).items()
        ),
    )


def upgrade() -> None:
    op.create_index("observations_by_time", "observations", ["vehicle", "time_ms"])
    keys = {"vehicle": LargeBinary, "quarter_ms": BigInteger, "digest": LargeBinary}
    _table("history", keys, "received_ms", "count", records=LargeBinary)
    op.create_index("history_by_arrival", "history", ["received_ms"])
    keys = {"vehicle": LargeBinary, "day_ms": BigInteger, "asked": Boolean}
    _table("marks", keys, "first_ms", "last_ms", "made_ms", "changed_ms")
    numbers = "id", "run_in_ms", "from_ms", "until_ms", "next_ms", "ticket", "sent_ms", "rows_out"
    _table("repairs", {"vehicle": LargeBinary}, *numbers)
    for name in ("departed_ms", "arrived_ms", "moving_fixes"):
        op.add_column("trips", Column(name, BigInteger, nullable=False, server_default="0"))
    op.execute("UPDATE trips SET departed_ms = start_ms, arrived_ms = end_ms")
    op.execute("UPDATE trips SET moving_fixes = fix_count WHERE distance_mm > 5000 * fix_count")

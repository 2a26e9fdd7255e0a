"""Rules, events and lines are kept, mileage has regions, and views take the plain names of three tables."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, SmallInteger, Text, text

revision, down_revision = "5", "4"

_ALL_TIME = "-4611686018427900000, 4611686018427387904"


def _keys(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, primary_key=True, autoincrement=False) for name, kind in kinds.items()]


def _required(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in kinds.items()]


def upgrade() -> None:
    for name in ("vehicles", "trips"):
        op.rename_table(name, f"stored_{name}")
    _add_rules()
    _move_mileage()
    _add_answers()
    op.create_table(
        "outdated",
        *_keys(vehicle=LargeBinary, from_ms=BigInteger),
        *_required(to_ms=BigInteger),
        sqlite_with_rowid=False,
    )
    op.execute(f"INSERT INTO outdated SELECT vehicle, {_ALL_TIME} FROM stored_vehicles")


def _add_rules() -> None:
    op.create_table(
        "rules",
        *_keys(vehicle_class=SmallInteger),
        *_required(tolerance_kmh=Double, least_speeding_s=Double, regions_digest=Text),
    )
    op.create_table("stored_regions", *_keys(position=Integer), *_required(name=LargeBinary, wkb=LargeBinary))
    op.create_table(
        "classes",
        *_keys(vehicle=LargeBinary, is_live=Boolean),
        *_required(vehicle_class=SmallInteger, set_ms=BigInteger),
    )


def _move_mileage() -> None:
    op.create_table(
        "stored_mileage",
        *_required(vehicle=LargeBinary, quarter_ms=BigInteger, trip=BigInteger, road_class=SmallInteger),
        *_required(toll=Boolean, region=LargeBinary, distance_mm=BigInteger, uncertain_mm=BigInteger),
    )
    copy = text(
        "INSERT INTO stored_mileage SELECT vehicle, quarter_ms, trip, road_class, toll, :region, "
        "distance_mm, uncertain_mm FROM mileage WHERE distance_mm > 0"
    )
    op.execute(copy.bindparams(region=b""))
    op.create_index("mileage_by_time", "stored_mileage", ["vehicle", "quarter_ms"])
    op.drop_table("mileage")


def _add_answers() -> None:
    op.create_table(
        "stored_events",
        *_keys(vehicle=LargeBinary, start_ms=BigInteger, id=Text),
        *_required(end_ms=BigInteger, trip=BigInteger, kind=Text),
        *_optional(lat=Double, lon=Double, name=LargeBinary, way_id=BigInteger, node_id=BigInteger),
        *_optional(distance_m=Double, speed_kmh=Double, limit_kmh=Integer, confidence=Double, evidence=Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "trip_lines",
        *_keys(vehicle=LargeBinary, quarter_ms=BigInteger, trip=BigInteger),
        *_required(points=Text),
    )
    for name in ("episode_bundles", "merged_days", "mileage_bundles", "event_bundles", "event_csv_bundles"):
        op.create_table(
            name,
            *_keys(vehicle=LargeBinary, period_ms=BigInteger),
            *_required(records=LargeBinary, texts=LargeBinary),
        )
    op.create_table(
        "outbox",
        Column("serial", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        *_required(vehicle=LargeBinary, made_ms=BigInteger, change=Text, id=Text),
        *_optional(event=LargeBinary),
        sqlite_autoincrement=True,
    )

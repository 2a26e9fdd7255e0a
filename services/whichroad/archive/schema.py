"""The archive's tables. A change here needs a script in migrations/, which a test checks.

Names are UTF-8 bytes, which both databases sort alike and which may hold the NUL that PostgreSQL's text
refuses. Enums are the numbers of `whichroad.messages`.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
)

metadata = MetaData()


def _key(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, nullable=False)


versions = Table("whichroad_schema", metadata, _key("version", Integer))

# The latest that is known of each vehicle. Its position and its scene may come from different observations.
vehicles = Table(
    "vehicles",
    metadata,
    _key("vehicle", LargeBinary),
    _required("seen_ms"),  # orders updates: the observation's time, but no later than it was received
    _required("received_ms"),
    Column("time_ms", BigInteger),
    Column("lat", Double),
    Column("lon", Double),
    Column("speed_mps", Double),
    Column("heading_deg", Double),
    Column("status", SmallInteger),
    Column("way_id", BigInteger),
    Column("name", LargeBinary),
    Column("road_class", SmallInteger),
    Column("p_motorway", Double),
    Column("road_lat", Double),
    Column("road_lon", Double),
    Column("scene_ms", BigInteger),
    Column("scene", SmallInteger),
    Column("camera", SmallInteger),
    sqlite_with_rowid=False,
)

trips = Table(
    "trips",
    metadata,
    _key("vehicle", LargeBinary),
    _key("trip"),
    _required("revision"),
    _required("received_ms"),
    _required("start_ms"),
    _required("end_ms"),
    _required("camera", SmallInteger),
    _required("map", LargeBinary),
    _required("model", LargeBinary),
    _required("fix_count"),
    _required("distance_mm"),
    _required("motorway_mm"),
    # `start_ms` and `end_ms` take in the gap before the trip and the fixes of its parking. These do not.
    Column("departed_ms", BigInteger, nullable=False, server_default="0"),
    Column("arrived_ms", BigInteger, nullable=False, server_default="0"),
    Column("moving_fixes", BigInteger, nullable=False, server_default="0"),  # roughly; it sizes repairs
)

# A vehicle's spans never overlap: a newer one has been cut out of those that it replaced.
spans = Table(
    "spans",
    metadata,
    _key("vehicle", LargeBinary),
    _key("start_ms"),
    _required("end_ms"),
    _required("trip"),
    _required("final", Boolean),
    _required("camera", SmallInteger),
    _required("stretches", LargeBinary),  # this and the rest are laid out in packing.py
    _required("names", LargeBinary),
    _required("points", LargeBinary),
    _required("fixes", LargeBinary),
    Column("layout", SmallInteger, nullable=False, server_default="1"),
)

# Running sums over `spans`, so that a fleet's month is added up without reading them.
mileage = Table(
    "mileage",
    metadata,
    _key("vehicle", LargeBinary),
    _key("quarter_ms"),
    _key("trip"),
    _key("road_class", SmallInteger),
    _key("toll", Boolean),
    _required("distance_mm"),
    _required("uncertain_mm"),
)

# Keyed by the quarter hour of arrival, so that expiry and export read ranges.
observations = Table(
    "observations",
    metadata,
    _key("quarter_ms"),
    _key("vehicle", LargeBinary),
    _key("received_ms"),
    _key("time_ms"),
    _key("part", SmallInteger),  # tells apart the records of one time; see observations.py
    _required("record", LargeBinary),  # as on the `scenes` topic
    Index("observations_by_time", "vehicle", "time_ms"),
    sqlite_with_rowid=False,
)

# Observations whose descriptors have expired, by the quarter hour of their own time.
history = Table(
    "history",
    metadata,
    _key("vehicle", LargeBinary),
    _key("quarter_ms"),
    _key("digest", LargeBinary),  # of `records`, since a quarter hour can arrive in parts
    _required("received_ms"),  # the latest
    _required("count"),
    _required("records", LargeBinary),  # a msgpack array of them, in Zstandard
    Index("history_by_arrival", "received_ms"),
)

marks = Table(
    "marks",
    metadata,
    _key("vehicle", LargeBinary),
    _key("day_ms"),
    _key("asked", Boolean),  # by `rematch`; otherwise observations came late
    _required("first_ms"),
    _required("last_ms"),
    _required("made_ms"),  # this and the next are by the archive's clock
    _required("changed_ms"),
)

# Each vehicle's job under way, as in messages/repairs.py.
repairs = Table(
    "repairs",
    metadata,
    _key("vehicle", LargeBinary),
    *map(_required, ("id", "run_in_ms", "from_ms", "until_ms", "next_ms")),
    Column("ticket", BigInteger, nullable=False, default=0),
    Column("sent_ms", BigInteger, nullable=False, default=0),  # of the last round
    Column("rows_out", BigInteger, nullable=False, default=0),  # its size, until it is answered
)

erasures = Table(
    "erasures",
    metadata,
    _key("vehicle_sha256", LargeBinary),
    _required("erased_ms"),  # what was received up to then is never stored again
    _required("marker_ms"),  # when the last ERASE row that came down the stream was sent; -1 before any
)

# Running counts, as in messages/refusals.py.
refusals = Table(
    "refusals",
    metadata,
    _key("vehicle", LargeBinary),
    _key("day_ms"),
    _key("what", LargeBinary),
    _key("reason", LargeBinary),
    _key("source"),
    _required("serial"),
    _required("times"),
    _required("first_ms"),
    _required("last_ms"),
    sqlite_with_rowid=False,
)

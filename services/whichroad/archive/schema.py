"""The archive's tables. A change here needs a script in migrations/, which a test checks.

Names are UTF-8 bytes, which both databases sort alike and which may hold the NUL that PostgreSQL's text
refuses. Enums are the numbers of `whichroad.messages`. People and their SQL read views.py's views instead.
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
    Text,
)

metadata = MetaData()


def _key(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, nullable=False)


versions = Table("whichroad_schema", metadata, _key("version", Integer))

# The latest that is known of each vehicle. Its position and its scene may come from different observations.
vehicles = Table(
    "stored_vehicles",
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
    "stored_trips",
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

# The rules that answers are derived by, so that all replicas use the same. With no row, the defaults hold.
rules = Table(
    "rules",
    metadata,
    _key("vehicle_class", SmallInteger),
    _required("tolerance_kmh", Double),
    _required("least_speeding_s", Double),
    _required("regions_digest", Text),  # empty for no regions
)

regions = Table(
    "stored_regions",
    metadata,
    _key("position", Integer),
    _required("name", LargeBinary),
    _required("wkb", LargeBinary),
)

classes = Table(
    "classes",
    metadata,
    _key("vehicle", LargeBinary),
    _key("is_live", Boolean),  # set through the API, which wins; otherwise from the fleet file
    _required("vehicle_class", SmallInteger),
    _required("set_ms"),
)

# Where spans or rules have changed since the tables below were derived from them.
outdated = Table(
    "outdated",
    metadata,
    _key("vehicle", LargeBinary),
    _key("from_ms"),  # a quarter hour's start
    _required("to_ms"),
    sqlite_with_rowid=False,
)

mileage = Table(
    "stored_mileage",
    metadata,
    _required("vehicle", LargeBinary),
    _required("quarter_ms"),
    _required("trip"),
    _required("road_class", SmallInteger),
    _required("toll", Boolean),
    _required("region", LargeBinary),
    _required("distance_mm"),
    _required("uncertain_mm"),
    Index("mileage_by_time", "vehicle", "quarter_ms"),
)

# The columns of events.csv.
events = Table(
    "stored_events",
    metadata,
    _key("vehicle", LargeBinary),
    _key("start_ms"),
    _key("id", Text),
    _required("end_ms"),
    _required("trip"),
    _required("kind", Text),
    Column("lat", Double),
    Column("lon", Double),
    Column("name", LargeBinary),
    Column("way_id", BigInteger),
    Column("node_id", BigInteger),
    Column("distance_m", Double),
    Column("speed_kmh", Double),
    Column("limit_kmh", Integer),
    Column("confidence", Double),
    Column("evidence", Text),
    sqlite_with_rowid=False,
)

# A trip's line in parts, so that a trip under way rewrites only its last.
lines = Table(
    "trip_lines",
    metadata,
    _key("vehicle", LargeBinary),
    _key("quarter_ms"),
    _key("trip"),
    _required("points", Text),  # as in WKT: "lon lat,lon lat"
)


def _bundles(name: str) -> Table:
    """Many rows in one, as bundles.py packs them."""
    records, texts = _required("records", LargeBinary), _required("texts", LargeBinary)
    return Table(name, metadata, _key("vehicle", LargeBinary), _key("period_ms"), records, texts)


episode_bundles = _bundles("episode_bundles")
merged_days = _bundles("merged_days")
# Copies of `mileage` and `events` for the API, which reads a vehicle's day at a time.
mileage_bundles = _bundles("mileage_bundles")
event_bundles = _bundles("event_bundles")
event_csv_bundles = _bundles("event_csv_bundles")  # since writing CSV takes longer than reading it

# Records for the topic `events`, until Kafka has them.
outbox = Table(
    "outbox",
    metadata,
    Column("serial", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _required("vehicle", LargeBinary),
    _required("made_ms"),
    _required("change", Text),
    _required("id", Text),
    Column("event", LargeBinary),  # JSON; none in a retraction
    sqlite_autoincrement=True,  # or serials would start again whenever the table is empty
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

"""The records that go into the kernel and come out of it. Positions are in units of 1e-7 degrees."""

from whichroad.stages.reconciler.compiled import Record, kernel, record
from whichroad.stages.reconciler.model.records import SAMPLE

USABLE = 255  # as an event's status
EVENT = record(sample=SAMPLE, vehicle="i8", received_ms="i8", model="u8", kind="u1", status="u1")
ANSWER = record(edge="i4", lat="i4", lon="i4", p_motorway="f4", status="u1", camera="u1", rolled_over="?")

SPAN = record(
    vehicle="i8",
    trip="i8",
    revision="i8",
    received_ms="i8",
    start_ms="i8",
    end_ms="i8",
    model="u8",
    fix_count="i8",
    stretch_count="i8",
    final="?",
    camera="u1",
)
FIX = record(
    time_ms="i8",
    lat="i4",
    lon="i4",
    road_lat="i4",
    road_lon="i4",
    edge="i4",
    provisional_edge="i4",
    p_motorway="f4",
    status="u1",
    scene="u1",
)
STRETCH = record(
    start_ms="i8",
    end_ms="i8",
    length_m="f8",
    edge="i4",
    p_motorway="f4",
    point_count="i4",
    rival_point_count="i4",
    continues="?",
    evidence="u1",
)
POINT = record(lat="i4", lon="i4")
DROPPED_VIEW = record(vehicle="i8", time_ms="i8")
CHECKPOINT = record(vehicle="i8", end="i8")  # in `state_bytes`; it starts where the one before ends

# The kernel cannot grow these, so it returns once any is a quarter full. One event never fills the rest.
_ROWS, _STRETCHES, _POINTS, _STATE_BYTES = 1 << 14, 1 << 17, 1 << 20, 1 << 22
TABLES = {
    "spans": (SPAN, _ROWS),
    "fixes": (FIX, _STRETCHES),
    "stretches": (STRETCH, _STRETCHES),
    "points": (POINT, _POINTS),
    "dropped_views": (DROPPED_VIEW, _ROWS),
    "checkpoints": (CHECKPOINT, _ROWS),
    "state_bytes": ("u1", _STATE_BYTES),
}
OUTPUT = record(used=record(**dict.fromkeys(TABLES, "i8")), **TABLES)


@kernel
def is_filling_up(out: Record) -> bool:
    used = out["used"]
    return bool(
        4 * max(used["spans"], used["dropped_views"], used["checkpoints"]) > _ROWS
        or 4 * max(used["fixes"], used["stretches"]) > _STRETCHES
        or 4 * used["points"] > _POINTS
        or 4 * used["state_bytes"] > _STATE_BYTES
    )


@kernel
def add_point(out: Record, lat: int, lon: int) -> None:
    if out["used"]["points"] < _POINTS:
        point = out["points"][out["used"]["points"]]
        point["lat"], point["lon"] = lat, lon
        out["used"]["points"] += 1


@kernel
def add_stretch(out: Record) -> Record:
    out["used"]["stretches"] = min(out["used"]["stretches"] + 1, _STRETCHES)
    return out["stretches"][out["used"]["stretches"] - 1]

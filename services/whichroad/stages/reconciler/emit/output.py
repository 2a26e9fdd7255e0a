"""The tables that the kernel fills. `tables.py` turns them into `Routes`, whose fields they explain."""

from typing import Annotated

from whichroad.stages.reconciler.compiled import Float32, Int32, Record, UInt8, UInt16, UInt64, kernel

# The kernel cannot grow these, so it returns to have them emptied once any is a quarter full.
_SPANS, _ROWS, _POINTS, _STATE_BYTES = 1 << 14, 1 << 17, 1 << 20, 1 << 22
_FULL = 4


class Answer(Record):
    edge: Int32
    lat: Int32
    lon: Int32
    p_motorway: Float32
    status: UInt8
    camera: UInt8
    rolled_over: bool


class Span(Record):
    vehicle: int  # its number in the batch
    trip: int
    revision: int
    received_ms: int
    start_ms: int
    end_ms: int
    model: UInt64
    fix_count: int
    stretch_count: int
    final: bool
    camera: UInt8


class Fix(Record):
    time_ms: int
    along_m: float  # from the path's start
    remaining_m: Float32
    lat: Int32
    lon: Int32
    road_lat: Int32
    road_lon: Int32
    edge: Int32
    provisional_edge: Int32
    p_motorway: Float32
    speed: UInt16
    status: UInt8
    scene: UInt8


class Stretch(Record):
    start_ms: int
    end_ms: int
    length_m: float
    end_m: float  # from the path's start
    edge: Int32
    toll_edge: Int32  # which starts at the toll point that it passes; negative for none
    p_motorway: Float32
    confidence: Float32
    point_count: Int32
    rival_point_count: Int32
    continues: bool
    evidence: UInt8


class Point(Record):
    lat: Int32
    lon: Int32


class Used(Record):
    """How many rows of each table of `Output` are filled."""

    spans: int
    fixes: int
    stretches: int
    points: int
    state_ends: int
    state_bytes: int


class Output(Record):
    used: Used
    lost_points: int  # for which one event left no room
    spans: Annotated[list[Span], _SPANS]
    fixes: Annotated[list[Fix], _ROWS]
    stretches: Annotated[list[Stretch], _ROWS]
    points: Annotated[list[Point], _POINTS]
    state_ends: Annotated[list[int], _SPANS]  # of each vehicle's new state, in `state_bytes`
    state_bytes: Annotated[list[UInt8], _STATE_BYTES]


@kernel
def is_filling_up(out: Output) -> bool:
    used = out.used
    return (
        _FULL * max(used.spans, used.state_ends) > _SPANS
        or _FULL * max(used.fixes, used.stretches) > _ROWS
        or _FULL * used.points > _POINTS
        or _FULL * used.state_bytes > _STATE_BYTES
    )


@kernel
def add_point(out: Output, lat: int, lon: int) -> None:
    if out.used.points == _POINTS:
        out.lost_points += 1
        return
    point = out.points[out.used.points]
    point.lat, point.lon = lat, lon
    out.used.points += 1


@kernel
def add_stretch(out: Output) -> Stretch:
    """There is always room: a path has fewer pieces, and a window fewer legs, than the table has to spare."""
    out.used.stretches += 1
    return out.stretches[out.used.stretches - 1]

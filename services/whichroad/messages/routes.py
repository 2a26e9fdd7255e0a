"""What the reconciler says: an answer to each observation at once, and spans of route as they settle."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Self

import numpy as np

from whichroad.messages.observations import NO_SCENE, Observations
from whichroad.messages.table import Column, Table, column, offsets
from whichroad.messages.times import ROLLOVER_MS


class RoadClass(IntEnum):
    """Exports spell this and the other enums here in lower case."""

    MOTORWAY = 0  # with its links, as for every class
    TRUNK = 1
    PRIMARY = 2
    SECONDARY = 3
    TERTIARY = 4
    UNCLASSIFIED = 5
    RESIDENTIAL = 6
    SERVICE_OTHER = 7
    FERRY = 8
    UNMATCHED = 9


class Status(IntEnum):
    MATCHED = 0
    UNMATCHED = 1  # no road explains the fix
    OFF_MAP = 2  # outside the extract
    NO_FIX = 3  # a view alone; it has a way where the route passes through it
    JUMP = 4  # too far from the route to be believed; it has a way as NO_FIX does
    # The rest take no part in a route and are listed in `Routes.set_aside`.
    DUPLICATE = 5
    INVALID_POSITION = 6
    BAD_TIME = 7
    TOO_LATE = 8


class Evidence(IntEnum):
    """What decided a stretch."""

    GPS = 0
    CAMERA = 1
    INFERRED = 2  # routed across a gap in the fixes
    GAP = 3  # a straight line across one, on no way


class Direction(IntEnum):
    """Along the order of an OSM way's nodes, or against it."""

    NONE = 0
    FORWARD = 1
    BACKWARD = 2


class VehicleClass(IntEnum):
    CAR = 0
    TRUCK = 1
    BUS = 2


class LimitSource(IntEnum):
    """Which of the map's tags gave a speed limit."""

    UNKNOWN = 0
    SIGNED = 1
    FOR_CLASS = 2  # signed for trucks or for buses
    IMPLIED = 3  # by the law for that kind of road, which the map names
    CONDITIONAL = 4  # in force at that time
    NONE = 5  # the map says that there is no limit


AS_FOR_A_CAR = 255  # in a truck's or a bus's `toll` and `limit_source`


class Camera(IntEnum):
    NONE = 0
    TRUSTED = 1
    # The rest are ignored.
    FROZEN = 2
    COVERED = 3
    WRONG = 4


@dataclass(frozen=True, eq=False)
class Answers(Table):
    """The provisional answer to an observation, from what was known when it came."""

    status: Column = column(np.uint8, Status.UNMATCHED)
    way_id: Column = column(np.int64)  # 0 for none, here and below
    name: Column = column(object, "")
    road_class: Column = column(np.uint8, RoadClass.UNMATCHED)
    p_motorway: Column = column(np.float32, np.nan)
    road_lat: Column = column(np.float64, np.nan)
    road_lon: Column = column(np.float64, np.nan)
    camera: Column = column(np.uint8, Camera.NONE)
    rolled_over: Column = column(np.bool_, False)  # the time was 1,024 weeks early; spans have the right one


@dataclass(frozen=True, eq=False)
class Spans(Table):
    """A span replaces every fix and stretch of its vehicle that starts in [start_ms, end_ms).

    It never cuts through an earlier stretch. Its rows are the next `fix_count` of `Routes.fixes` and the
    next `stretch_count` of `Routes.stretches`. Only a repair replaces a final span's rows.
    """

    vehicle: Column = column(object, "")
    trip: Column = column(np.int64)  # the time of the trip's first observation, in ms
    revision: Column = column(np.int64)  # rises with each span of the vehicle
    received_ms: Column = column(np.int64)  # when the vehicle was last heard, as the span was made
    start_ms: Column = column(np.int64)
    end_ms: Column = column(np.int64)
    final: Column = column(np.bool_, True)  # False for the tail of a vehicle that went quiet
    camera: Column = column(np.uint8, Camera.NONE)
    map: Column = column(object, "")
    model: Column = column(object, "")
    fix_count: Column = column(np.int64)
    stretch_count: Column = column(np.int64)


@dataclass(frozen=True, eq=False)
class Fixes(Table):
    time_ms: Column = column(np.int64)
    lat: Column = column(np.float64, np.nan)
    lon: Column = column(np.float64, np.nan)
    status: Column = column(np.uint8, Status.UNMATCHED)
    way_id: Column = column(np.int64)
    provisional_way_id: Column = column(np.int64)
    road_class: Column = column(np.uint8, RoadClass.UNMATCHED)
    p_motorway: Column = column(np.float32, np.nan)
    scene: Column = column(np.uint8, NO_SCENE)  # an index into SCENE_LABELS
    road_lat: Column = column(np.float64, np.nan)
    road_lon: Column = column(np.float64, np.nan)
    speed_mps: Column = column(np.float32, np.nan)  # as the receiver reported it, or UNTIMED
    remaining_m: Column = column(np.float32, np.nan)  # of the last stretch that starts at or before it


@dataclass(frozen=True, eq=False)
class Stretches(Table):
    """A run one way along one OSM way, or off every road (way 0), or a piece of such a run.

    Spans and toll points cut runs into pieces. The rules of the road are those of the direction and the time
    driven, and a car's unless named otherwise, so that answers for any class of vehicle need no map.

    Its line is the next `point_count` of `Routes.points`, followed by `rival_point_count` points of the
    runner-up route where the stretch was contested. Where the camera decided, that is GPS's own choice.
    """

    start_ms: Column = column(np.int64)
    end_ms: Column = column(np.int64)
    continues: Column = column(np.bool_, False)  # the same run as the vehicle's previous stretch
    way_id: Column = column(np.int64)
    name: Column = column(object, "")
    road_class: Column = column(np.uint8, RoadClass.UNMATCHED)
    toll: Column = column(np.bool_, False)
    tunnel: Column = column(np.bool_, False)
    speed_limit_kmh: Column = column(np.uint8)  # 0 where the map has none
    length_m: Column = column(np.float32)
    p_motorway: Column = column(np.float32, np.nan)
    evidence: Column = column(np.uint8, Evidence.GPS)
    point_count: Column = column(np.int64)
    rival_point_count: Column = column(np.int64)
    confidence: Column = column(np.float32, np.nan)  # that it is on the right road; 0 off the roads
    direction: Column = column(np.uint8, Direction.NONE)
    ref: Column = column(object, "")
    limit_source: Column = column(np.uint8, LimitSource.UNKNOWN)
    closed_to: Column = column(np.uint8)  # a bit for each VehicleClass that the map plainly forbids
    truck_toll: Column = column(np.uint8, AS_FOR_A_CAR)
    truck_limit_kmh: Column = column(np.uint8)
    truck_limit_source: Column = column(np.uint8, AS_FOR_A_CAR)
    bus_toll: Column = column(np.uint8, AS_FOR_A_CAR)
    bus_limit_kmh: Column = column(np.uint8)
    bus_limit_source: Column = column(np.uint8, AS_FOR_A_CAR)
    toll_point: Column = column(np.int64)  # the OSM node of the booth or gantry that it begins by passing
    toll_point_name: Column = column(object, "")


@dataclass(frozen=True, eq=False)
class Points(Table):
    lat: Column = column(np.float64, np.nan)
    lon: Column = column(np.float64, np.nan)


@dataclass(frozen=True, eq=False)
class SetAside(Table):
    """Fixes that take no part in a route, with the reason as their status."""

    vehicle: Column = column(object, "")
    time_ms: Column = column(np.int64)
    lat: Column = column(np.float64, np.nan)
    lon: Column = column(np.float64, np.nan)
    status: Column = column(np.uint8, Status.DUPLICATE)


@dataclass(frozen=True, eq=False)
class Routes:
    """One batch of the reconciler's output. A vehicle's spans apply in order.

    `observations` is the input less its ticks, and `answers` has a row for each. Every sample ends up in
    exactly one final span or in `set_aside`, except that a view may merge into the fix of the same time.
    No span of a vehicle is older than an ERASE of it in the same batch.
    """

    observations: Observations = field(default_factory=Observations.of)
    answers: Answers = field(default_factory=Answers.of)
    spans: Spans = field(default_factory=Spans.of)
    fixes: Fixes = field(default_factory=Fixes.of)
    stretches: Stretches = field(default_factory=Stretches.of)
    points: Points = field(default_factory=Points.of)
    set_aside: SetAside = field(default_factory=SetAside.of)

    @classmethod
    def concat(cls, batches: Sequence[Self]) -> Self:
        if len(batches) <= 1:
            return batches[0] if batches else cls()
        parts = {spec.name: [getattr(batch, spec.name) for batch in batches] for spec in fields(cls)}
        return cls(**{name: tables[0].concat(tables) for name, tables in parts.items()})

    def __len__(self) -> int:
        return len(self.observations) + len(self.spans) + len(self.set_aside)

    def observations_as_routed(self) -> Observations:
        """With the times that spans give them, which differ after a week rollover."""
        return self.observations.with_columns(
            time_ms=self.observations.time_ms + ROLLOVER_MS * self.answers.rolled_over
        )

    def span_of_fixes(self) -> Column:
        return np.repeat(np.arange(len(self.spans)), self.spans.fix_count)

    def span_of_stretches(self) -> Column:
        return np.repeat(np.arange(len(self.spans)), self.spans.stretch_count)

    def span_offsets(self) -> tuple[Column, Column, Column]:
        """The `offsets` of the spans in `fixes`, in `stretches` and in `points`."""
        stretch_at = offsets(self.spans.stretch_count)
        return offsets(self.spans.fix_count), stretch_at, offsets(self._points_per_stretch())[stretch_at]

    def within(self, start_ms: int | Column, end_ms: int | Column) -> Self:
        """With the spans cut down to what starts in [start_ms, end_ms), given for all or for each."""
        spans, of_fix, of_stretch = self.spans, self.span_of_fixes(), self.span_of_stretches()
        low, high = np.broadcast_arrays(start_ms, end_ms, spans.trip)[:2]
        fixes, stretches = (
            (low[span] <= time_ms) & (time_ms < high[span])
            for span, time_ms in ((of_fix, self.fixes.time_ms), (of_stretch, self.stretches.start_ms))
        )
        spans = spans.with_columns(
            start_ms=spans.start_ms.clip(low, high),
            end_ms=spans.end_ms.clip(low, high),
            fix_count=np.bincount(of_fix[fixes], minlength=len(spans)),
            stretch_count=np.bincount(of_stretch[stretches], minlength=len(spans)),
        )
        return replace(
            self,
            spans=spans[(spans.start_ms < spans.end_ms) | (spans.fix_count + spans.stretch_count > 0)],
            fixes=self.fixes[fixes],
            stretches=self.stretches[stretches],
            points=self.points[np.repeat(stretches, self._points_per_stretch())],
        )

    def _points_per_stretch(self) -> Column:
        return np.asarray(self.stretches.point_count + self.stretches.rival_point_count)

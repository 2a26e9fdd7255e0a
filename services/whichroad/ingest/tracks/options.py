"""What the user says about the files, where they do not say it themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, tzinfo
from enum import StrEnum
from pathlib import Path


class SpeedUnit(StrEnum):
    MPS = "mps"
    KMH = "kmh"
    MPH = "mph"
    KNOTS = "knots"

    @property
    def in_mps(self) -> float:
        return {"mps": 1.0, "kmh": 1 / 3.6, "mph": 0.44704, "knots": 1852 / 3600}[self]


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(
        default_factory=dict
    )  # role: a column's name or number, or "" for none
    timezone: tzinfo | None = None  # of times that carry none
    speed_unit: SpeedUnit | None = None
    date_order: DateOrder | None = None
    day: date | None = None  # of a track that gives only the time of day
    encoding: str | None = None
    vehicle: str | None = None  # of files that name none
    camera: bool = True
    video: Path | None = None  # footage that goes with the track
    start: str | None = None  # the time of the video's first frame
    clock_offset_s: float = 0.0  # added to the camera's clock to give GPS time
    frame_interval_s: float = 2.0

    @property
    def clock_offset_ms(self) -> int:
        return round(1000 * self.clock_offset_s)

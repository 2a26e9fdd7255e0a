"""What the user says about the files, where they do not say it themselves."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, tzinfo
from enum import StrEnum
from pathlib import Path

from whichroad.errors import InputError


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
    may_guess: bool = True  # UTC and 1970, where a file and these options leave the zone or the day open
    encoding: str | None = None
    vehicle: str | None = None  # of files that name none
    camera: bool = True
    video: Path | None = None  # footage that goes with the track
    start: str | None = None  # the time of the video's first frame
    clock_offset_s: float = 0.0  # added to the camera's clock to give GPS time
    frame_interval_s: float = 2.0

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding: {self.encoding!r} is unknown; try cp1252, latin-1 or shift-jis"
            ) from None

    @property
    def clock_offset_ms(self) -> int:
        return round(1000 * self.clock_offset_s)


def chosen_columns(lists: Iterable[str], option: str = "--columns") -> dict[str, str]:
    """Each role's name, from lists such as `lat=Y,lon=X`."""
    pairs = [pair.partition("=") for text in lists for pair in text.split(",") if pair.strip()]
    if wrong := [role for role, equals, _ in pairs if not equals]:
        raise InputError(f"{option}: {wrong[0]!r} is not ROLE=NAME; write it like lat=Y,lon=X,time=3")
    return {role.strip().lower(): name.strip() for role, _, name in pairs}

"""The choices that shape the result files."""

from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Literal

from whichroad.errors import InputError
from whichroad.results.rules import Rules

METRES_PER_UNIT = {"km": 1000.0, "mi": 1609.344}


@dataclass(frozen=True)
class ResultOptions:
    units: Literal["km", "mi"] = "km"
    day_zone: tzinfo = UTC  # where the days of the mileage begin and end
    gpx: bool = False
    notes: tuple[str, ...] = ()  # shown at the top of the report
    parquet: bool = False
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        if self.units not in METRES_PER_UNIT:
            raise InputError(f"unknown units {self.units!r}; use km or mi")

    @property
    def metres_per_unit(self) -> float:
        return METRES_PER_UNIT[self.units]

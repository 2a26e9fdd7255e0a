"""Observations one by one. Most requests have a single fix, which costs many times more as NumPy columns."""

import math
from typing import NamedTuple

from whichroad.messages.layouts import OBSERVATION
from whichroad.messages.observations import NO_SCORE, SCENES, Kind, Observations, View


class Row(NamedTuple):
    """A row of `Observations`, with the cells of its stored layout."""

    vehicle: str = ""
    kind: int = Kind.SAMPLE
    time_ms: int = 0
    received_ms: int = 0
    lat: float = math.nan
    lon: float = math.nan
    speed_mps: float = math.nan
    heading_deg: float = math.nan
    accuracy_m: float = math.nan
    view: int = View.NONE
    payload: bytes | None = None
    codebook: str = ""
    model: str = ""
    scores: bytes = NO_SCORE.to_bytes(2, "little", signed=True) * len(SCENES)


Rows = list[Row]


def rows_of(table: Observations) -> Rows:
    return list(map(Row._make, OBSERVATION.to_rows(table)))


def table_of(rows: Rows) -> Observations:
    return OBSERVATION.from_rows(rows)


def count_images(rows: Rows) -> int:
    return [row.view for row in rows].count(View.FRAME)

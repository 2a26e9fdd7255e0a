"""The API's query parameters. One that is misspelt is refused, rather than ignored."""

import base64
from contextlib import suppress
from datetime import date, timedelta, tzinfo
from functools import lru_cache
from typing import Annotated, Literal

import msgspec
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from whichroad.archive.selection import EARLIEST_MS, LATEST_MS, Cursor, Selection
from whichroad.errors import InputError
from whichroad.messages.times import DATE_ALONE, parse_time
from whichroad.messages.zones import zone_named
from whichroad.results.events import EventKind
from whichroad.results.options import ResultOptions
from whichroad.results.text import names_of

DEFAULT_JSON_ROWS = 1000
MAX_PAGE_ROWS = 100_000

_KINDS = names_of(EventKind)
_zone_named = lru_cache(64)(zone_named)
Trip = Annotated[int | None, Field(ge=EARLIEST_MS, le=LATEST_MS, description="A trip's id.")]


class Period(BaseModel):
    model_config = ConfigDict(extra="forbid")

    vehicle: str | None = Field(None, description="One vehicle's name. Default: all.")
    start: str = Field("", alias="from", description="A date, an ISO 8601 time or epoch seconds.")
    end: str = Field("", alias="to", description="The last date, or the first time that is left out.")
    timezone: str = Field("UTC", description="The zone of days, and of times that name none.")

    def zone(self) -> tzinfo:
        return _zone_named(self.timezone)

    def selection(self) -> Selection:
        from_ms = parse_time(self.start, "from", self.zone()) if self.start else EARLIEST_MS
        to_ms = _end_ms(self.end, self.zone()) if self.end else LATEST_MS
        if from_ms >= to_ms:
            raise InputError("from: must be before `to`")
        return Selection(self.vehicle, from_ms=from_ms, to_ms=to_ms)


class Paged(Period):
    format: Literal["json", "csv", "geojson"] = "json"
    limit: int | None = Field(
        None,
        ge=1,
        le=MAX_PAGE_ROWS,
        description=f"Rows. Default: {DEFAULT_JSON_ROWS} as JSON, otherwise all.",
    )
    cursor: str = Field("", description="Where to go on; follow `next` or the Link header.")

    def selection(self) -> Selection:
        period = super().selection()
        cursor = _decode_cursor(self.cursor) if self.cursor else Cursor()
        return Selection(period.vehicle, getattr(self, "trip", None), period.from_ms, period.to_ms, cursor)


class VehicleQuery(Paged):
    camera: Literal["ignored"] | None = Field(None, description="Only vehicles whose camera is ignored.")


class DistanceQuery(Paged):
    units: Literal["km", "mi"] = "km"

    def options(self) -> ResultOptions:
        return ResultOptions(self.units, self.zone())


class MileageQuery(DistanceQuery):
    per: Literal["day", "period"] = Field("day", description="`period` adds the days up.")


class TripQuery(DistanceQuery):
    trip: Trip = None


class FixQuery(Paged):
    trip: Trip = None


class StretchQuery(FixQuery):
    line: Literal["route", "runner_up"] = Field(
        "route", description="`runner_up` gives only contested stretches, drawn as the route that lost."
    )


class EventQuery(FixQuery):
    kind: str = Field("", description=f"Any of {', '.join(_KINDS)}, with commas between. Default: all.")
    min_confidence: float = Field(0, ge=0, le=1, description="Leaves out the events that are less sure.")
    id: str = Field("", description="One event's id.")

    def filters(self) -> list[pl.Expr]:
        kinds = [word.strip() for word in self.kind.split(",") if word.strip()]
        if unknown := [kind for kind in kinds if kind not in _KINDS]:
            raise InputError(f"kind: {unknown[0][:40]!r} is none of {', '.join(_KINDS)}")
        given = (
            (kinds, pl.col("kind").is_in(kinds)),
            (self.min_confidence, pl.col("confidence") >= self.min_confidence),
            (self.id, pl.col("id") == self.id),
        )
        return [condition for value, condition in given if value]


def encode_cursor(cursor: Cursor) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(cursor)).decode().rstrip("=")


def _decode_cursor(text: str) -> Cursor:
    try:
        cursor = msgspec.msgpack.decode(base64.urlsafe_b64decode(text + "=="), type=Cursor)
        if EARLIEST_MS <= cursor.key_ms <= LATEST_MS and 0 <= cursor.skip <= LATEST_MS:
            return cursor
    except (ValueError, msgspec.DecodeError):
        pass
    raise InputError("cursor: not one that this API gave; follow `next` unchanged, or leave it out")


def _end_ms(text: str, zone: tzinfo) -> int:
    """A date alone stands for the midnight that ends it."""
    end_ms = parse_time(text, "to", zone)
    if DATE_ALONE.fullmatch(text):
        with suppress(OverflowError):  # 9999-12-31 has no next day
            return parse_time(str(date.fromisoformat(text) + timedelta(1)), "to", zone)
    return end_ms

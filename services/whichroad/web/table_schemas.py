"""Each table's schema for /docs, read off what its own code makes of no rows."""

from datetime import UTC

import polars as pl

from whichroad.archive import reading, refusals, schema
from whichroad.messages.routes import Routes
from whichroad.results.events import EPISODE, event_rows
from whichroad.results.frames import fix_frame, stretch_frame
from whichroad.results.mileage import daily_sums, mileage_rows
from whichroad.results.options import ResultOptions
from whichroad.results.rules import Rules, as_driven
from whichroad.results.runs import join_runs
from whichroad.results.tables import fix_rows, stretch_rows
from whichroad.web import tables
from whichroad.web.schemas import Responses, Schema, array_of, object_of

_TIMES = ("time", "start", "end", "first", "last", "received", "scene_time", "first_change")


def row_of(*variants: pl.DataFrame) -> Schema:
    """A row of any of these frames, such as one in each unit. Every cell but the vehicle may be blank."""
    cells = {name: _cell(name, kind) for rows in variants for name, kind in rows.schema.items()}
    return object_of(cells, required=[name for name in cells if all(name in rows for rows in variants)])


def table_of(*variants: pl.DataFrame) -> Responses:
    """The answer of a route that calls `respond`."""
    row = row_of(*variants)
    following = {"type": ["string", "null"], "description": "The path and query of the next page."}
    geometry = {"type": ["object", "null"]}
    feature = object_of({"type": {"const": "Feature"}, "geometry": geometry, "properties": row})
    collection = {"type": {"const": "FeatureCollection"}, "features": array_of(feature)}
    schemas = {
        "application/json": object_of({"items": array_of(row), "next": following}),
        "text/csv": {"type": "string", "examples": [",".join(variants[0].columns)]},
        "application/geo+json": object_of(collection, additionalProperties=True),
    }
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {200: {"description": "The rows, in the `format` asked for", "content": content}}


def _cell(name: str, kind: pl.DataType) -> Schema:
    if name == "vehicle":
        return {"type": "string"}
    if kind.is_numeric():
        return {"type": ["integer" if kind.is_integer() else "number", "null"]}
    if kind == pl.Boolean:
        return {"type": ["boolean", "null"]}
    form = {"format": "date"} if kind == pl.Date else {"format": "date-time"} if name in _TIMES else {}
    return {"type": ["string", "null"], **form}


_UNITS = ResultOptions("km"), ResultOptions("mi")
_PIECES = as_driven(stretch_frame(Routes()), Rules())
_BY_DAY = [mileage_rows(daily_sums(_PIECES, UTC), options) for options in _UNITS]

RUNS = join_runs(_PIECES)

VEHICLES = table_of(tables.vehicle_rows(reading.frame_of(schema.vehicles, []), Rules().fleet))
TRIPS = table_of(*(tables.trip_rows(reading.frame_of(schema.trips, []), options) for options in _UNITS))
STRETCHES = table_of(stretch_rows(RUNS))
FIXES = table_of(fix_rows(fix_frame(Routes())))
REFUSALS = table_of(tables.refusal_rows(refusals.COUNTS.to_frame().cast({pl.Binary: pl.String})))
EVENTS = table_of(event_rows(EPISODE.to_frame()))
MILEAGE = table_of(*_BY_DAY, _BY_DAY[0].drop("day"))

"""Each trip's line as text, for SQL. The API draws its own from the spans."""

from collections.abc import Sequence

import polars as pl
from sqlalchemy import Connection

from whichroad.archive import schema
from whichroad.archive.bulk import Range, delete_ranges, insert_frame
from whichroad.archive.bundles import within
from whichroad.messages.times import quarter_of
from whichroad.results.lines import Lines


def replace(connection: Connection, ranges: Sequence[Range], pieces: pl.DataFrame) -> None:
    """The parts in the ranges, from a `stretch_frame`. A piece belongs to the quarter hour of its start."""
    delete_ranges(connection, schema.lines.c.quarter_ms, ranges)
    quarter_ms = quarter_of(pl.col("time_ms"))
    pieces = pieces.select("vehicle", "trip", "line", quarter_ms=quarter_ms)
    pieces = pieces.filter(within(pieces, "quarter_ms", ranges), pl.col("line").bin.size() > 0)
    if pieces.is_empty():
        return
    pieces = pieces.sort("vehicle", "quarter_ms", "trip", maintain_order=True)
    starts = (
        pieces.select(pl.struct(pl.exclude("line")).is_first_distinct().arg_true()).to_series().to_numpy()
    )
    points = Lines.unpack(pieces["line"]).joined(starts).as_text("{} {}")
    insert_frame(connection, schema.lines, pieces[starts].with_columns(points=points))

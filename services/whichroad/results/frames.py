"""A batch of routes as two flat frames, one of fixes and one of stretches.

Both have the columns of their table in `messages.routes`, and `vehicle`, `trip`, `camera` and `span` (the
span's row) beside them. A stretch's start is `time_ms`, and its `line` and `rival` are packed lines.
"""

import numpy as np
import polars as pl

from whichroad.messages.routes import Evidence, Fixes, Routes, Spans
from whichroad.messages.table import Column, Table
from whichroad.results.lines import Lines

IS_INFERRED = pl.col("evidence") == Evidence.INFERRED.value
IS_UNSEEN = IS_INFERRED | (pl.col("evidence") == Evidence.GAP.value)  # no fix shows the stretch


def fix_frame(routes: Routes) -> pl.DataFrame:
    return _with_spans(_frame(routes.fixes), routes.spans, routes.span_of_fixes()).drop("final")


def set_aside_frame(routes: Routes) -> pl.DataFrame:
    """The fixes that belong to no span, in the shape of `fix_frame`, with a null `span`."""
    aside = routes.set_aside
    fixes = Fixes.of(len(aside), time_ms=aside.time_ms, lat=aside.lat, lon=aside.lon, status=aside.status)
    spans = Spans.of(len(aside), vehicle=aside.vehicle, fix_count=1)
    return fix_frame(Routes(spans=spans, fixes=fixes)).with_columns(span=pl.lit(None, pl.Int64))


def stretch_frame(routes: Routes) -> pl.DataFrame:
    stretches = routes.stretches
    counts = np.column_stack([stretches.point_count, stretches.rival_point_count]).ravel()
    packed = Lines.of_degrees(routes.points.lat, routes.points.lon, counts).packed()
    frame = _frame(stretches).drop("point_count", "rival_point_count").rename({"start_ms": "time_ms"})
    frame = frame.with_columns(line=packed.gather_every(2), rival=packed.gather_every(2, offset=1))
    return _with_spans(frame, routes.spans, routes.span_of_stretches())


def _with_spans(frame: pl.DataFrame, spans: Spans, span: Column) -> pl.DataFrame:
    return frame.with_columns(
        vehicle=_series(spans.vehicle).gather(span),
        trip=spans.trip[span],
        camera=spans.camera[span],
        final=spans.final[span],
        span=span,
    )


def _frame(table: Table) -> pl.DataFrame:
    return pl.DataFrame({name: _series(values) for name, values in vars(table).items()})


def _series(values: Column) -> pl.Series:
    return pl.Series(values.tolist(), dtype=pl.String) if values.dtype == object else pl.Series(values)

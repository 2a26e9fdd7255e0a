"""The kinds of event, and the row that signs, episodes and events share."""

from enum import IntEnum

import polars as pl


class EventKind(IntEnum):
    TOLL_POINT = 0
    TOLL_ROAD = 1
    SPEEDING = 2
    FORBIDDEN = 3
    STOP = 4
    GAP = 5
    JAM = 6
    TUNNEL = 7


# What merged rows take from the first of them.
FIRSTS = pl.Schema(
    {
        "vehicle": pl.String,
        "kind": pl.UInt8,
        "quarter_ms": pl.Int64,  # the quarter hour of a piece's start, or of a leg's end
        "trip": pl.Int64,
        "start_ms": pl.Int64,
        "lat": pl.Float64,
        "lon": pl.Float64,
        "way_id": pl.Int64,
        "node_id": pl.Int64,
        "limit_kmh": pl.UInt8,
    }
)
# From the last. The place is that of a piece's end, and NaN for a leg.
LASTS = pl.Schema({"end_ms": pl.Int64, "end_lat": pl.Float64, "end_lon": pl.Float64})
SUMS = (
    "signs",
    "distance_mm",
    "shown_ms",  # the time of the signs, without the pauses between them
    "scatter_m2",  # of speeding: the mean square of the distance from each leg's recent fixes to the road
    "weight",  # mm, or ms for what a vehicle can do while it stands; the rest are parts of it
    "doubted",
    "by_camera",
    "inferred",
)
EPISODE = pl.Schema({**FIRSTS, "name": pl.String(), **LASTS, **dict.fromkeys(SUMS, pl.Int64())})

"""The signs that are in the route itself: tolls, forbidden ways and gaps."""

from collections.abc import Iterator

import polars as pl

from whichroad.results.events.kinds import EventKind
from whichroad.results.events.signs import ROAD_NAME, of_pieces
from whichroad.results.events.track import CONTEXT_MS
from whichroad.results.frames import IS_UNSEEN

_ROAD_NUMBER = pl.col("ref").replace("", None).fill_null(ROAD_NAME)
# A toll point lies between two pieces. One for trucks alone is nothing to a car, but where neither way
# says anything of tolls, it counts for all.
_FOLLOWS = (pl.col("vehicle") == pl.col("vehicle").shift()) & (
    pl.col("time_ms") - pl.col("end_ms").shift() <= CONTEXT_MS
)
_OWN_TOLL, _ANY_TOLL = (
    pl.col(name) | (pl.col(name).shift() & _FOLLOWS).fill_null(False) for name in ("toll", "tolls_any")
)

_WHERE = {
    EventKind.TOLL_POINT: (pl.col("toll_point") != 0) & (_OWN_TOLL | ~_ANY_TOLL),
    EventKind.TOLL_ROAD: pl.col("toll"),
    EventKind.FORBIDDEN: pl.col("forbidden") & ~IS_UNSEEN,
    EventKind.GAP: IS_UNSEEN,
}
_COLUMNS: dict[EventKind, dict[str, object]] = {
    EventKind.TOLL_POINT: {
        "node_id": "toll_point",
        "name": pl.col("toll_point_name").replace("", None).fill_null(_ROAD_NUMBER),
        "end_ms": "time_ms",
        "distance_mm": 0,
        "weight": 10**6,  # not the piece's length, which may be too short to carry a doubt
    },
    EventKind.TOLL_ROAD: {"name": _ROAD_NUMBER},
    EventKind.GAP: {"doubted": 0},
}


def road_signs(pieces: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Of pieces as `for_class` gives them."""
    for kind, where in _WHERE.items():
        if len(found := pieces.filter(where)):
            yield of_pieces(kind, found, **_COLUMNS.get(kind, {}))

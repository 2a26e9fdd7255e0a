"""Made-up times for a track that has none, so that it is matched by its shape."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from whichroad.ingest.tracks.fixes import HAS_FIX
from whichroad.ingest.tracks.source import Source
from whichroad.messages.steps import NOMINAL_SPEED_KMH, nominal_ms, steps_m

_BETWEEN_TRACKS_MS = 3_600_000


class ShapeClock:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._last: dict[str, tuple[int, ArrayLike]] = {}  # time; and latitude, longitude and track

    def with_times(self, rows: pl.DataFrame) -> pl.DataFrame:
        self._source.guess(
            "there are no times",
            f"the track is taken by shape, as if driven at {NOMINAL_SPEED_KMH} km/h from 1970-01-01",
        )
        rows = rows.with_columns(time_ms=pl.lit(0, pl.Int64), untimed=True)
        vehicles = rows.partition_by("vehicle")
        return pl.concat(map(self._timed, vehicles)) if vehicles else rows

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        vehicle = rows["vehicle"][0]
        tracks = rows["track"].to_numpy() if "track" in rows.columns else np.zeros(len(rows))
        last_ms, last = self._last.get(vehicle, (0, [np.nan, np.nan, tracks[0]]))
        known = rows.select(pl.when(HAS_FIX).then(pl.col("lat", "lon")).forward_fill()).to_numpy()
        points = np.vstack([last, np.column_stack([known, tracks])])
        steps_ms = nominal_ms(np.nan_to_num(steps_m(points[:, :2])))
        steps_ms[np.diff(points[:, 2]) != 0] = _BETWEEN_TRACKS_MS
        steps_ms[0] *= vehicle in self._last
        time_ms = last_ms + np.cumsum(steps_ms)
        self._last[vehicle] = int(time_ms[-1]), points[-1]
        return rows.with_columns(time_ms=time_ms)

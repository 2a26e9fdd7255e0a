"""Made-up times for a track that has none, so that it is matched by its shape."""

import numpy as np
import polars as pl

from whichroad.ingest.tracks.fixes import HAS_FIX, steps_m
from whichroad.ingest.tracks.source import Source

NOMINAL_SPEED_KMH = 50
_STEP_RANGE_S = (1, 120)  # never a duplicate, and never a gap that ends the trip
_BETWEEN_TRACKS_S = 3600


class ShapeClock:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._last: dict[str, tuple[int, float, float, float]] = {}  # time, latitude, longitude, track

    def with_times(self, rows: pl.DataFrame) -> pl.DataFrame:
        self._source.note(
            f"there are no times, so the track is taken by shape, as if driven at {NOMINAL_SPEED_KMH} km/h "
            "from 1970-01-01"
        )
        rows = rows.with_columns(time_ms=pl.lit(0, pl.Int64), untimed=True)
        vehicles = rows.partition_by("vehicle")
        return pl.concat(map(self._timed, vehicles)) if vehicles else rows

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        vehicle = rows["vehicle"][0]
        tracks = rows["track"].to_numpy() if "track" in rows.columns else np.zeros(len(rows))
        last_ms, *last = self._last.get(vehicle, (-1000 * _STEP_RANGE_S[0], np.nan, np.nan, tracks[0]))
        known = rows.select(pl.when(HAS_FIX).then(pl.col("lat", "lon")).forward_fill()).to_numpy()
        lat, lon, track = np.vstack([last, np.column_stack([known, tracks])]).T
        seconds = np.clip(np.nan_to_num(steps_m(lat, lon)) / (NOMINAL_SPEED_KMH / 3.6), *_STEP_RANGE_S)
        seconds[np.diff(track) != 0] = _BETWEEN_TRACKS_S
        time_ms = last_ms + np.cumsum(np.round(seconds * 1000).astype(np.int64))
        self._last[vehicle] = int(time_ms[-1]), lat[-1], lon[-1], track[-1]
        return rows.with_columns(time_ms=time_ms)

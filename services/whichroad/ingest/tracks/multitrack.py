"""Files that hold several tracks, each of which is a trip."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

from whichroad.ingest.tracks.cells import CellReader
from whichroad.ingest.tracks.fixes import as_fixes
from whichroad.ingest.tracks.source import Source
from whichroad.ingest.tracks.vehicles import fitted
from whichroad.results.spill import Spill, in_order

_OVERLAP_MS = 5000


def read_numbered_tracks(
    blocks: Iterable[pl.DataFrame], reader: CellReader, source: Source
) -> Iterator[pl.DataFrame]:
    """`blocks` are cells with a `track` number. Tracks driven at the same time become separate vehicles."""
    spill, extents = Spill(), []
    has_times: dict[int, bool] = {}
    for cells in blocks:
        shares = cells.group_by("track").agg(pl.col("time").is_not_null().mean() >= 0.5)
        has_times = {track: has_times.get(track, mostly) for track, mostly in shares.iter_rows()}
        is_timed = pl.col("track").replace_strict(has_times, default=False, return_dtype=pl.Boolean)
        stray = cells.filter(~is_timed).drop_nulls("time")
        source.count_rows("times left out: most points of their track have none", stray)
        for part in (cells.filter(is_timed), cells.filter(~is_timed).drop("time")):
            if len(part):
                rows = reader.read(part)
                spill.add(rows)
                extents.append(_extents(rows.with_columns(start_ms="time_ms")))
    if not extents:
        return
    tracks = _with_own_vehicles(_extents(pl.concat(extents)), source)
    for (rows,) in in_order(spill):
        known = rows.join(tracks, ["vehicle", "track"], "left", maintain_order="left")
        is_last = (pl.col("line") == pl.col("line_right")) & (pl.col("time_ms") == pl.col("time_ms_right"))
        yield as_fixes(known.with_columns(vehicle="driven_by", ends_track=is_last))


def _extents(rows: pl.DataFrame) -> pl.DataFrame:
    """Each track's `start_ms`, and the `time_ms` and `line` of its last point."""
    in_time_order = rows.sort("time_ms", maintain_order=True)
    return in_time_order.group_by("vehicle", "track").agg(pl.min("start_ms"), pl.last("time_ms", "line"))


def _with_own_vehicles(tracks: pl.DataFrame, source: Source) -> pl.DataFrame:
    tracks = tracks.sort("start_ms", "track")
    busy_until: dict[str, list[tuple[int, int]]] = defaultdict(list)
    names = []
    for vehicle, start_ms, end_ms in tracks.select("vehicle", "start_ms", "time_ms").iter_rows():
        busy = busy_until[vehicle]
        number = heapq.heappop(busy)[1] if busy and busy[0][0] <= start_ms + _OVERLAP_MS else len(busy) + 1
        heapq.heappush(busy, (end_ms, number))
        names.append(vehicle if number == 1 else fitted(f"{vehicle}#{number}"))
        if number > 1:
            source.note("some tracks were driven at the same time, so their vehicles are numbered #2 and on")
    return tracks.with_columns(driven_by=pl.Series(names, dtype=pl.String))

"""Builds the spatial index: a sparse grid whose cells list the segments that cross them."""

from collections.abc import Mapping

import numpy as np

from whichroad.roads import graph
from whichroad.roads.builder.scratch import ArrayFile, Scratch, records
from whichroad.roads.geodesy import metres_per_unit
from whichroad.roads.graph import Records
from whichroad.roads.ragged import ranks_within

BATCH_POINTS = 400_000

_CELL_M = 80
_SAMPLE_STEP = 1000
_ENTRY = np.dtype([("row", "i4"), ("column", "i4"), ("segment", "i4")])


def add_grid(scratch: Scratch, files: Mapping[str, ArrayFile]) -> None:
    """Fills `extent`, `rows`, `cells` and `segments` from `points`, a band of rows at a time."""
    count = -(-files["points"].count // BATCH_POINTS)

    def points_of(batch: int) -> Records:
        """With the next batch's first, which may end a segment."""
        first = batch * BATCH_POINTS
        return files["points"].read((first, min(first + BATCH_POINTS + 1, files["points"].count)))

    extent, sample = _survey([_outline(points_of(batch)) for batch in range(count)])
    bands = (sample[np.arange(1, count) * len(sample) // count] - extent["south"]) // extent["cell_height"]
    by_band = scratch.shuffle("by_band", _ENTRY, count)

    def deal(batch: int) -> None:
        entries = _entries(points_of(batch), extent[0])
        entries["segment"] += batch * BATCH_POINTS
        by_band.add(entries, np.searchsorted(bands, entries["row"]))

    scratch.each("Placing roads", deal, count)
    in_row = np.zeros(((extent["north"] - extent["south"]) // extent["cell_height"]).item() + 2, np.int64)
    for row, cells, segments in scratch.map(
        "Indexing", lambda k: _cells(by_band.read(k)), range(count), count
    ):
        cells["first_segment"] += files["segments"].append(segments)
        files["cells"].append(cells)
        in_row += np.bincount(row + 1, minlength=len(in_row))
    by_band.delete()
    files["cells"].append(records(graph.CELL, first_segment=[files["segments"].count]))
    files["rows"].append(np.cumsum(in_row))
    files["extent"].append(extent)


def _outline(points: Records) -> Records:
    """A sample of the points that has the outermost."""
    outermost = [find(points[axis]) for axis in ("lat", "lon") for find in (np.argmin, np.argmax)]
    return points[[*outermost, *range(0, len(points), _SAMPLE_STEP)]]


def _survey(outlines: list[Records]) -> tuple[Records, Records]:
    """The extent, and a sorted sample of latitudes."""
    lat, lon = (np.sort(np.concatenate(outlines)[axis]).astype(np.int64) for axis in ("lat", "lon"))
    east_scale, north_scale = metres_per_unit(np.clip((lat[0] + lat[-1]) / 2, -8e8, 8e8))
    cell = round(_CELL_M / north_scale), round(_CELL_M / east_scale)
    return np.array([(lat[0], lon[0], lat[-1], lon[-1], *cell)], graph.EXTENT), lat


def _entries(points: Records, extent: np.void) -> Records:
    y = (points["lat"] - extent["south"]) / extent["cell_height"]
    x = (points["lon"] - extent["west"]) / extent["cell_width"]
    # Pieces no longer than a cell, so that each touches at most the cells of its box's four corners.
    segment = np.flatnonzero(np.diff(points["road"]) == 0)
    dy, dx = np.diff(y)[segment], np.diff(x)[segment]
    pieces = np.maximum(np.abs(dy), np.abs(dx)).astype(np.int64) + 1
    owner, rank = np.repeat(np.arange(len(segment)), pieces), ranks_within(pieces)
    shares = [(rank + end) / pieces[owner] for end in (0, 1)]
    ys = [(y[segment][owner] + share * dy[owner]).astype(np.int32) for share in shares]
    xs = [(x[segment][owner] + share * dx[owner]).astype(np.int32) for share in shares]
    tall, wide = ys[0] != ys[1], xs[0] != xs[1]
    corners = [(0, 0, np.ones_like(tall)), (0, 1, wide), (1, 0, tall), (1, 1, tall & wide)]
    return records(
        _ENTRY,
        row=np.concatenate([ys[i][used] for i, _, used in corners]),
        column=np.concatenate([xs[j][used] for _, j, used in corners]),
        segment=np.concatenate([segment[owner[used]] for _, _, used in corners]),
    )


def _cells(entries: Records) -> tuple[Records, Records, Records]:
    """The row of each of a band's cells, the cells, and their segments."""
    keys, cell = np.unique(entries["row"].astype(np.int64) << 32 | entries["column"], return_inverse=True)
    pairs = np.sort(cell << 32 | entries["segment"])
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    first = np.flatnonzero(np.diff(pairs >> 32, prepend=-1))
    return keys >> 32, records(graph.CELL, column=keys & 0xFFFFFFFF, first_segment=first), pairs & 0xFFFFFFFF

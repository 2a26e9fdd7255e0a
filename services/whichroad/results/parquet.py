"""The result tables as Parquet, and as GeoParquet where their rows have a shape."""

import json
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
import shapely

from whichroad.messages.table import offsets
from whichroad.results.earlier_results import PARQUET_MARK
from whichroad.results.lines import Lines
from whichroad.results.text import with_typed_times


class ParquetWriter:
    """Takes a table's rows chunk by chunk, which wait in `scratch`. `shape` is a type of GeoJSON, if any."""

    def __init__(self, file: IO[bytes], scratch: Path, shape: str | None = None) -> None:
        self._file, self._scratch, self._shape = file, scratch, shape
        self._chunks: list[Path] = []

    def add(self, rows: pl.DataFrame, lines: pl.Series | None = None) -> None:
        """`lines` are packed, and are the rows' shapes if those are lines."""
        if self._shape:
            shapes = _points(rows) if lines is None else _line_strings(Lines.unpack(lines))
            rows = rows.with_columns(geometry=pl.Series(shapely.to_wkb(shapes).tolist(), dtype=pl.Binary))
        self._chunks.append(self._scratch.with_suffix(f".{len(self._chunks)}"))
        with_typed_times(rows).write_ipc(self._chunks[-1], compression="lz4")

    def finish(self) -> None:
        metadata = {PARQUET_MARK: "1"}
        if self._shape:  # with no `crs`, GeoParquet means longitude and latitude in WGS 84
            columns = {"geometry": {"encoding": "WKB", "geometry_types": [self._shape]}}
            metadata["geo"] = json.dumps(
                {"version": "1.1.0", "primary_column": "geometry", "columns": columns}
            )
        pl.scan_ipc(self._chunks, glob=False).sink_parquet(self._file, metadata=metadata)


def _points(rows: pl.DataFrame) -> Any:
    places = rows.select("lon", "lat").to_numpy()
    return np.where(np.isfinite(places).all(axis=1), shapely.points(places), np.array(None))


def _line_strings(lines: Lines) -> Any:
    """A line needs two points, and a vehicle that stood still has one."""
    times = np.where(lines.counts == 1, 2, 1)
    places = lines.lon_lat().repeat(times.repeat(lines.counts), axis=0)
    return shapely.from_ragged_array(
        shapely.GeometryType.LINESTRING, places, (offsets(times * lines.counts),)
    )

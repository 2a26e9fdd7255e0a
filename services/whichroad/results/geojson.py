"""Stretches as a GeoJSON feature collection, a feature to a line."""

from typing import IO

import polars as pl

from whichroad.results.lines import Lines


def features(rows: pl.DataFrame, lines: pl.Series) -> pl.Series:
    """The text of a feature for each of the `stretch_rows`, given their packed lines."""
    shape = pl.format('{{"type":"LineString","coordinates":[{}]}}', Lines.unpack(lines).as_text("[{},{}]"))
    geometry = pl.select(shape.fill_null("null")).to_series()
    return _features(rows, geometry)


def point_features(rows: pl.DataFrame) -> pl.Series:
    """The text of a feature for each row, at its `lat` and `lon` if it has them."""
    point = pl.format('{{"type":"Point","coordinates":[{},{}]}}', "lon", "lat")
    return _features(rows, rows.select(point.fill_null("null")).to_series())


def _features(rows: pl.DataFrame, geometry: pl.Series) -> pl.Series:
    properties = pl.struct(pl.all()).struct.json_encode()
    feature = pl.format('{{"type":"Feature","properties":{},"geometry":{}}}', properties, geometry)
    return rows.select(feature).to_series()


class GeoJsonWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._separator = b"\n"
        file.write(b'{"type":"FeatureCollection","features":[')

    def add(self, rows: pl.DataFrame, lines: pl.Series) -> None:
        if len(rows):
            self.add_features(features(rows, lines))

    def add_features(self, texts: pl.Series) -> None:
        if len(texts):
            self._file.write(self._separator)
            self._file.write(texts.str.join(",\n").cast(pl.Binary).item())
            self._separator = b",\n"

    def finish(self) -> None:
        self._file.write(b"\n]}\n")

"""From cells of text to fixes. Tables, GPX and GeoJSON all pass through here."""

import os
from collections.abc import Callable, Iterator, Mapping
from itertools import chain

import polars as pl

from whichroad.ingest.tracks import numbers
from whichroad.ingest.tracks.columns import SPEED_UNITS, UNKNOWN_DEVICE, Device, simplified
from whichroad.ingest.tracks.fixes import SCHEMA, as_fixes
from whichroad.ingest.tracks.shape import ShapeClock
from whichroad.ingest.tracks.source import Source
from whichroad.ingest.tracks.speeds import with_settled_speeds
from whichroad.ingest.tracks.times import TimeReader
from whichroad.ingest.tracks.vehicles import name_vehicles

MAX_DESCRIPTOR_BYTES = 16 * 2**10

_SPEED_FACTORS = {spelling: unit.in_mps for spelling, unit in SPEED_UNITS.items()}
_LENGTH_FACTORS = {"m": 1.0, "meters": 1.0, "metres": 1.0, "ft": 0.3048, "feet": 0.3048}
_ANGLE_FACTORS = {"°": 1.0, "deg": 1.0, "degrees": 1.0}
_SCALED_DEGREES = {"e6": 1e6, "e7": 1e7}
_NO_FIX = r"(?i)^(?:v|void|invalid|not valid|no[ _-]?(?:fix|gps|signal)|fix not available)\.?$"
_FALSE = r"(?i)^(?:0(?:[.,]0)?|false|falsch|faux|falso|f|no|n|none)\.?$"
_NOT_GIVEN = r"(?i)^(?:nan|n/?a|#n/a|null|none|unknown|-+)$"

Cells = Callable[[Source], Iterator[pl.DataFrame]]


class CellReader:
    """Reads blocks that have `line` and a text column for each role, null where a cell is blank.

    `units` holds what the name of each role's column says. `all_cells` gives every block, from the start.
    """

    def __init__(
        self, source: Source, all_cells: Cells, units: Mapping[str, str], device: Device = UNKNOWN_DEVICE
    ) -> None:
        self._source = source
        self._all_cells = all_cells
        self._units = units
        self._device = device
        self._times = TimeReader(
            source,
            units.get("time") or units.get("date", ""),
            device.date_order,
            lambda: all_cells(source.quietly()),
        )
        self._shape = ShapeClock(source)
        self._speed_unit = (
            SPEED_UNITS.get(simplified(units.get("speed", "")))
            or source.options.speed_unit
            or device.speed_unit
        )

    def read_all(self) -> Iterator[pl.DataFrame]:
        blocks = map(self.read, self._all_cells(self._source))
        first = next(blocks, None)
        if first is not None:
            rows: Iterator[pl.DataFrame] = chain([first], blocks)
            if "bare_speed" in first.columns:
                rows = with_settled_speeds(rows, self._source)
            yield from map(as_fixes, rows)

    def read(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Fixes that keep any `track`, and have `bare_speed` if the unit of speed is open."""
        cells = name_vehicles(cells, self._source)
        if "time" in cells.columns:
            cells = cells.with_columns(time_ms=self._times.read(cells))
            is_timed = cells["time_ms"].is_not_null()
            if not is_timed.all():
                self._source.count_rows("rows skipped: no readable time", cells.filter(~is_timed), "time")
                cells = cells.filter(is_timed)
        rows = self._with_motion(self._with_positions(cells))
        self._source.names_images = "image" in cells.columns
        if self._source.options.camera:
            rows = self._with_views(rows)
        if "time" not in cells.columns:
            rows = self._shape.with_times(rows)
        kept = [name for name in rows.columns if name in SCHEMA and name not in ("descriptor", "codebook")]
        views = ["descriptor", "codebook"] if rows.schema.get("descriptor") == pl.Binary else []
        return as_fixes(rows.select(*kept, *views)).hstack(
            [rows[name] for name in ("track", "bare_speed") if name in rows.columns]
        )

    def _with_positions(self, cells: pl.DataFrame) -> pl.DataFrame:
        if not {"lat", "lon"} <= set(cells.columns):
            halves = numbers.split_positions(cells["position"])
            cells = cells.with_columns(pl.col("position").alias("written"), *halves.get_columns())
        else:
            cells = cells.with_columns(written=pl.coalesce("lat", "lon"))
        lat = numbers.degrees(cells["lat"], "NS", cells.get_column("north_south", default=None))
        lon = numbers.degrees(cells["lon"], "EW", cells.get_column("east_west", default=None))
        if scale := _SCALED_DEGREES.get(self._units.get("lat", "")):
            lat, lon = lat / scale, lon / scale
        elif 2 * (lat.abs() > 180).sum() > (lat != 0).sum() and _has_hemispheres(cells):
            lat, lon = numbers.from_degrees_and_minutes(lat), numbers.from_degrees_and_minutes(lon)
        void = _matches(cells, "valid", f"{_NO_FIX}|{_FALSE}") | _matches(cells, "status", _NO_FIX)
        unread = (lat.is_null() | lon.is_null()) & ~void
        if void.any() or unread.any():
            count = self._source.count_rows
            blank = cells["written"].is_null()
            count("rows without a fix: marked as invalid", cells.filter(void))
            count("rows without a fix: no position", cells.filter(unread & blank & ~_has_view(cells)))
            culprit = cells["lon"].zip_with(lat.is_not_null(), cells["written"])
            wrong = cells.with_columns(written=culprit).filter(unread & ~blank)
            count("rows without a fix: unreadable position", wrong, "written")
            lat, lon = lat.set(void | unread, None), lon.set(void | unread, None)
        return cells.with_columns(lat=lat, lon=lon)

    def _with_motion(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Devices write a negative number, or an accuracy of 0, for a value that they do not know."""
        if "speed" in cells.columns:
            speed, factor = self._quantity(cells, "speed", _SPEED_FACTORS)
            if self._speed_unit:
                factor = factor.fill_null(self._speed_unit.in_mps)
            else:
                cells = cells.with_columns(bare_speed=speed.set(factor.is_not_null(), None))
            cells = cells.with_columns(speed_mps=speed * factor)
        if "heading" in cells.columns:
            heading, _ = self._quantity(cells, "heading", _ANGLE_FACTORS)
            cells = cells.with_columns(heading_deg=pl.when(heading <= 360).then(heading % 360))
        if "accuracy" in cells.columns:
            accuracy, factor = self._quantity(cells, "accuracy", _LENGTH_FACTORS)
            factor = factor.fill_null(_LENGTH_FACTORS.get(self._units.get("accuracy", ""), 1.0))
            cells = cells.with_columns(accuracy_m=pl.when(accuracy > 0).then(accuracy * factor))
        if self._device.zero_is_unknown and {"speed_mps", "heading_deg"} <= set(cells.columns):
            known = (pl.col("speed_mps") != 0) | (pl.col("heading_deg") != 0)
            cells = cells.with_columns(pl.when(known).then(pl.col("speed_mps", "heading_deg")))
        return cells

    def _quantity(
        self, cells: pl.DataFrame, role: str, factors: Mapping[str, float]
    ) -> tuple[pl.Series, pl.Series]:
        values, factor = numbers.quantities(cells[role], factors)
        if values.null_count() > cells[role].null_count():
            unread = values.is_null() & ~cells[role].str.contains(_NOT_GIVEN)
            self._source.count_rows(f"values left out: unreadable {role}", cells.filter(unread), role)
        return values.set(~values.is_between(0, 1e6).fill_null(True), None), factor

    def _with_views(self, cells: pl.DataFrame) -> pl.DataFrame:
        if "image" in cells.columns:
            path = pl.col("image").str.replace_all("\\", "/", literal=True)
            folder = pl.lit(os.fsencode(self._source.folder) + b"/")
            is_absolute = path.str.contains("^/|^[A-Za-z]:/")
            path = path.cast(pl.Binary)
            cells = cells.with_columns(media=pl.when(is_absolute).then(path).otherwise(folder + path))
        if "descriptor" not in cells.columns:
            return cells
        if "codebook" not in cells.columns:
            if cells["descriptor"].is_null().all():
                return cells
            raise self._source.error(
                "it has descriptors but no codebook column; keep the one that `whichroad describe` writes"
            )
        code = cells["descriptor"].str.decode("hex", strict=False)
        given = cells["descriptor"].is_not_null()
        broken = given & (code.bin.size() > MAX_DESCRIPTOR_BYTES).fill_null(True)
        nameless = given & ~broken & (cells["codebook"].str.len_bytes() > 128).fill_null(True)
        count = self._source.count_rows
        count("descriptors skipped: not a code in hexadecimal", cells.filter(broken), "descriptor")
        count("descriptors skipped: no codebook", cells.filter(nameless))
        usable = pl.when(given & ~broken & ~nameless)
        return cells.with_columns(descriptor=usable.then(code), codebook=usable.then("codebook"))


def _matches(cells: pl.DataFrame, role: str, pattern: str) -> pl.Series:
    if role not in cells.columns:
        return pl.repeat(False, len(cells), eager=True)
    return cells[role].str.contains(pattern).fill_null(False)


def _has_view(cells: pl.DataFrame) -> pl.Series:
    return _matches(cells, "image", ".") | _matches(cells, "descriptor", ".")


def _has_hemispheres(cells: pl.DataFrame) -> bool:
    return "north_south" in cells.columns or bool(cells["lat"].str.contains("[NSns]").any())

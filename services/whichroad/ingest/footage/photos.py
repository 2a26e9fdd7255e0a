"""The time and place of photos, from EXIF."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from whichroad.ingest.footage.clocks import stamp_ms
from whichroad.ingest.tracks.fixes import SCHEMA, as_fixes
from whichroad.ingest.tracks.shape import ShapeClock
from whichroad.ingest.tracks.source import NAME_THE_ZONE, Source

_COLUMNS = {name: SCHEMA[name] for name in ("media", "time_ms", "lat", "lon")}
_FROZEN_PHOTOS = 3


def read_photos(photos: Sequence[Path], source: Source) -> pl.DataFrame:
    """A row for each photo that has a time or, if none has, for each that has a position."""
    found = []
    for path in photos:
        try:
            with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
                exif = image.getexif()
                camera, gps = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            source.count("photos skipped: corrupt or too large", path.name)
        else:
            found.append((os.fsencode(path), *_time_and_place(camera, gps, source)))
    rows = as_fixes(pl.DataFrame(found, _COLUMNS, orient="row").with_columns(vehicle=pl.lit(source.vehicle)))
    by_shape = rows["time_ms"].is_null().all()
    usable = rows["lat" if by_shape else "time_ms"].is_not_null()
    if len(left := rows.filter(~usable)):
        what = f"photos skipped: no {'time or position' if by_shape else 'time'} in their EXIF"
        source.count(what, Path(os.fsdecode(left["media"][0])).name, len(left))
    rows = rows.filter(usable)
    if len(placed := rows.drop_nulls("lat")) >= _FROZEN_PHOTOS and placed.n_unique(["lat", "lon"]) == 1:
        source.note("every photo has the same position; if the camera moved, its GPS was frozen")
    return as_fixes(ShapeClock(source).with_times(rows)) if by_shape and len(rows) else rows


def _time_and_place(
    camera: Mapping[int, Any], gps: Mapping[int, Any], source: Source
) -> tuple[int | None, float | None, float | None]:
    lat = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef))
    lon = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef))
    if lat is None or lon is None or gps.get(GPS.GPSStatus) == "V":
        lat = lon = None
    day_ms, hours = stamp_ms(f"{gps.get(GPS.GPSDateStamp)} 00:00:00"), _degrees(gps.get(GPS.GPSTimeStamp))
    fraction = str(camera.get(Base.SubsecTimeOriginal, "")).strip("\0 ")
    fraction_ms = round(1000 * float(f"0.{fraction}")) if fraction.isdecimal() else 0
    if day_ms is not None and hours is not None:
        time_ms = day_ms + round(hours * 3_600_000)
        return time_ms + (0 if time_ms % 1000 else fraction_ms), lat, lon
    taken, offset = camera.get(Base.DateTimeOriginal, ""), camera.get(Base.OffsetTimeOriginal, "")
    taken_ms = stamp_ms(f"{taken}{offset}", source.options.timezone)
    if taken_ms is None:
        return None, lat, lon
    if not offset and not source.options.timezone:
        source.guess("the camera's clock names no zone", "it is taken as UTC", NAME_THE_ZONE)
    return taken_ms + fraction_ms + source.options.clock_offset_ms, lat, lon


def _degrees(parts: Any, hemisphere: Any = "") -> float | None:
    """Of degrees or hours, minutes and seconds. Cameras with no fix write 0/0, which is NaN."""
    if not isinstance(parts, tuple) or len(parts) != 3:
        return None
    value = float(parts[0]) + float(parts[1]) / 60 + float(parts[2]) / 3600
    if not math.isfinite(value):
        return None
    return -value if str(hemisphere).upper().startswith(("S", "W")) else value

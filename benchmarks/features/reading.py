"""Each format of track through `convert`, and footage through `match`."""

import gzip
import json
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from PIL import Image
from PIL.ExifTags import GPS, IFD

from benchmarks.features.inputs import (
    MAP,
    PLAIN,
    fleet,
    iso_time,
    longest_drive,
    traccar_records,
    with_descriptors,
)
from benchmarks.features.table import Row, print_costs
from benchmarks.judge.files import data_folder
from benchmarks.measure import WHICHROAD, run_command
from benchmarks.photos import scenes
from tests.support.site import rmc

ROWS, FILES, PHOTOS, VIDEO_S, CLIPS, CLIP_S = 20_000, 50, 30, 30, 3, 8


def gpx(rows: pl.DataFrame) -> str:
    point = pl.format('<trkpt lat="{}" lon="{}"><time>{}</time></trkpt>\n', "lat", "lon", iso_time())
    return f'<gpx version="1.1"><trk><trkseg>\n{rows.select(point.str.join()).item()}</trkseg></trk></gpx>\n'


def _geojson(features: list[tuple[str, object, dict]]) -> str:
    members = [
        {"type": "Feature", "geometry": {"type": kind, "coordinates": places}, "properties": properties}
        for kind, places, properties in features
    ]
    return json.dumps({"type": "FeatureCollection", "features": members})


def _texts(rows: pl.DataFrame) -> dict[str, str]:
    plain = rows.select(PLAIN)
    timed = plain.with_columns(time=iso_time())
    alone = plain.with_columns(time=pl.first("time") + pl.int_range(pl.len()))  # formats that name no vehicle
    spreadsheet = rows.select(
        Vehicle="vehicle",
        Date=iso_time("%d.%m.%Y"),
        Time=iso_time("%T"),
        Latitude=pl.format("{} N", "lat").str.replace(".", ",", literal=True),
        Longitude=pl.format("{} E", "lon").str.replace(".", ",", literal=True),
        Speed=(pl.col("speed") * 3.6).round().cast(pl.Int32),
    )
    lines = timed.group_by("vehicle", maintain_order=True).agg("time", places=pl.concat_list("lon", "lat"))
    return {
        "CSV": plain.write_csv(),
        "CSV, shuffled, with ISO times": timed.sample(fraction=1, shuffle=True, seed=1).write_csv(),
        "CSV from a German spreadsheet": "Report\n" + spreadsheet.write_csv(separator=";"),
        "CSV with an unknown vehicle column": plain.rename({"vehicle": "Kfz"}).sort("time").write_csv(),
        "CSV with times cut to the minute": plain.with_columns(pl.col("time") // 60 * 60).write_csv(),
        "CSV with a clock that is often set back": alone.with_columns(
            pl.col("time") - pl.int_range(pl.len()) // 500 * 60
        ).write_csv(),
        "CSV with no times": plain.drop("time").write_csv(),
        "CSV with descriptors": with_descriptors(rows).write_csv(),
        "GPX": gpx(alone),
        "NMEA": "".join(f"{rmc(*fix)}\r\n" for _, *fix in alone.rows()),
        "GeoJSON points": _geojson(
            [("Point", [lon, lat], {"vehicle": name, "time": time}) for name, time, lat, lon in timed.rows()]
        ),
        "GeoJSON lines": _geojson(
            [("LineString", at, {"vehicle": name, "coordTimes": times}) for name, times, at in lines.rows()]
        ),
        "Traccar's JSON": "\n".join(traccar_records(rows)),
    }


def tracks(scale: int, folder: Path) -> Iterator[Row]:
    rows, path = fleet(ROWS * scale), folder / "track"
    files = {name: text.encode() for name, text in _texts(rows).items()}
    files["CSV, gzipped"] = gzip.compress(files["CSV"], 1)
    files["CSV in UTF-16"] = files["CSV"].decode().encode("utf-16")
    convert = [*WHICHROAD, "convert", "--timezone", "UTC", "--date-order", "dmy"]
    for name in sorted(files):
        path.write_bytes(files[name])
        yield name, "`convert`", f"{len(rows):,} rows", run_command([*convert, path])
    rows.select(PLAIN).write_parquet(path)
    yield "Parquet", "`convert`", f"{len(rows):,} rows", run_command([*convert, path])
    for suffix, text_of in (("csv", pl.DataFrame.write_csv), ("gpx", gpx)):
        (many := folder / suffix).mkdir()
        for number, part in enumerate(rows.select(PLAIN).head(100 * FILES * scale).iter_slices(100)):
            (many / f"{number}.{suffix}").write_text(text_of(part))
        size = f"{FILES * scale:,} files of 100 rows"
        yield f"a folder of {suffix.upper()}", "`convert`", size, run_command([*convert, many])


def _clip(fixes: pl.DataFrame, path: Path) -> Path:
    """Real video on a loop, with a sentence of NMEA each second as its subtitles, as some dashcams write."""
    cue = "{0}\n00:{1:02}:{2:02},000 --> 00:{1:02}:{2:02},999\n{3}\n"
    cues = (cue.format(k + 1, *divmod(k, 60), rmc(*fix)) for k, fix in enumerate(fixes.rows()))
    inputs = ["-stream_loop", "-1", "-i", data_folder() / "footage/highway_no_gps.mp4", "-i", "-"]
    coding = ["-an", "-c:v", "copy", "-c:s", "mov_text", "-f", "mov", "-t", str(len(fixes))]
    path.parent.mkdir(exist_ok=True)
    subprocess.run(
        ["ffmpeg", "-v", "error", *inputs, *coding, path], input="\n".join(cues).encode(), check=True
    )
    return path


def _photos(fixes: pl.DataFrame, folder: Path) -> Path:
    folder.mkdir()
    for (time, lat, lon), example in zip(fixes.rows(), scenes("source=bdd100k"), strict=False):
        exif, taken = Image.Exif(), datetime.fromtimestamp(time, UTC)
        exif.get_ifd(IFD.GPSInfo).update(
            {
                GPS.GPSLatitude: (lat, 0, 0),
                GPS.GPSLongitude: (lon, 0, 0),
                GPS.GPSDateStamp: f"{taken:%Y:%m:%d}",
                GPS.GPSTimeStamp: (taken.hour, taken.minute, taken.second),
            }
        )
        Image.open(example.path).save(folder / f"{time}.jpg", exif=exif)
    return folder


def footage(scale: int, folder: Path) -> Iterator[Row]:
    drive = longest_drive()
    match = [*WHICHROAD, "match", MAP, "--model", "paper", "--out", folder / "out"]
    video, size = _clip(drive.head(VIDEO_S * scale), folder / "drive.mp4"), f"{VIDEO_S * scale} s of 540p"
    yield "video with GPS inside", "`match`", size, run_command([*match, video])
    sheet = [*WHICHROAD, "classify", video, "--model", "paper", "--sheet", folder / "sheet.jpg"]
    yield "a video's scenes, with a contact sheet", "`classify`", size, run_command(sheet)
    for number, part in enumerate(drive.head(CLIP_S * CLIPS * scale).iter_slices(CLIP_S)):
        _clip(part, folder / "clips" / f"{number:03}.mp4")
    size = f"{CLIPS * scale} clips of {CLIP_S} s"
    yield "a folder of such clips", "`match`", size, run_command([*match, folder / "clips"])
    photos = _photos(drive.head(PHOTOS * scale), folder / "photos")
    yield "photos with EXIF", "`match`", f"{PHOTOS * scale} photos", run_command([*match, photos])


def main() -> None:
    print_costs("Tracks", tracks)
    print_costs("Footage, with the model `paper`", footage)

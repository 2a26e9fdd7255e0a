"""Commands from start to exit: starting up, very long tracks, 1080p video, images and training."""

import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks import simulated
from benchmarks.features.reading import gpx
from benchmarks.judge.files import data_folder
from benchmarks.matchers import map_file
from benchmarks.measure import WHICHROAD, kept, print_table, run_command
from benchmarks.photos import scenes

LARGEST_ROWS = 10_000_000
_DECODE = "import cv2, sys\nvideo = cv2.VideoCapture(sys.argv[1])\nwhile video.grab(): pass"


def track_of(rows: int) -> Path:
    """The judge's drives at a fix a second, under ever new names."""
    if not (path := kept(f"track-{rows}.csv")).exists():
        truth = simulated.Drives("porto", 8, 15, 1).truth.select("vehicle", "time", "lat", "lon")
        copies = (truth.with_columns(pl.col("vehicle") + f"-{k}") for k in range(rows // len(truth) + 1))
        pl.concat(copies).head(rows).write_csv(path)
    return path


def gpx_of(rows: int) -> Path:
    if not (path := kept(f"track-{rows}.gpx")).exists():
        time = pl.first("time") + pl.int_range(pl.len())
        path.write_text(gpx(pl.read_csv(track_of(rows)).with_columns(time=time)))
    return path


def footage_of(minutes: int) -> Path:
    """Real 1080p road video on a loop, with a track beside it."""
    if not (path := kept(f"drive-{minutes}.mp4")).exists():
        loop, source = kept("loop.mp4"), data_folder() / "footage/highway_no_gps.mp4"
        ffmpeg = ["ffmpeg", "-v", "error", "-y"]
        subprocess.run(
            [*ffmpeg, "-i", source, "-vf", "scale=1920:1080,fps=30", "-an", "-preset", "veryfast", loop],
            check=True,
        )
        subprocess.run(
            [*ffmpeg, "-stream_loop", "-1", "-i", loop, "-t", str(60 * minutes), "-c", "copy", path],
            check=True,
        )
        truth = simulated.Drives("porto", 8, 15, 1).truth
        drive = truth.filter(pl.len().over("vehicle") == pl.len().over("vehicle").max())
        drive.select("time", "lat", "lon").head(60 * minutes).write_csv(path.with_suffix(".csv"))
    return path


def labelled(count: int, folder: Path) -> Path:
    """The scenes, linked under further names where there are too few."""
    examples = scenes()
    for number in range(count):
        example = examples[number * 7 % len(examples)]
        link = folder / str(count) / example.label / example.group / f"{number}.jpg"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(example.path)
    return folder / str(count)


def main() -> None:
    rows, porto = [], map_file("porto")

    def timed(what: str, size: str, *arguments: object, program=WHICHROAD, **environment: str) -> None:
        cost = run_command([*program, *arguments], **environment)
        rows.append([what, size, cost.cpu_s, cost.wall_s, round(cost.peak_mb)])

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        match = ["match", porto, "--out", folder / "out"]
        timed("Python doing nothing", "", "-c", "", program=[sys.executable])
        timed("`--help`", "", "--help")
        timed("`demo`, compiling", "first run", "demo", "--out", folder / "demo", WHICHROAD_CACHE=name)
        timed("`demo`", "24 vehicles", "demo", "--out", folder / "demo", WHICHROAD_CACHE=name)
        run_command([*WHICHROAD, *match, track_of(300)])
        for count in (300, LARGEST_ROWS // 10, LARGEST_ROWS):
            timed("`match`", f"{count:,} rows", *match, track_of(count))
        for count in (100_000, 1_000_000):
            timed("`convert`", f"{count:,} rows", "convert", track_of(count))
            timed("`convert` of GPX", f"{count:,} rows", "convert", gpx_of(count))
            babel = ["-t", "-i", "gpx", "-f", gpx_of(count), "-o", "unicsv", "-F", "-"]
            timed("GPSBabel", f"{count:,} rows", *babel, program=["gpsbabel"])
        for minutes in (1, 10):
            timed("`match` on video", f"{minutes} min of 1080p", *match, footage_of(minutes), "-m", "paper")
            timed(
                "decoding it alone",
                f"{minutes} min of 1080p",
                "-c",
                _DECODE,
                footage_of(minutes),
                program=[sys.executable],
            )
        for count in (300, 3000):
            images = labelled(count, folder)
            for command in ("describe", "classify", "evaluate"):
                timed(f"`{command}`", f"{count:,} images", command, images, "--model", "paper")
            timed("`train`", f"{count:,} images", "train", images, "--out", folder / "model.npz")
        timed("`train`", "30,000 images", "train", labelled(30_000, folder), "--out", folder / "model.npz")
    order = list(dict.fromkeys(row[0] for row in rows))
    rows.sort(key=lambda row: order.index(row[0]))
    print_table("Commands", ["", "input", "CPU s", "wall s", "peak MB"], rows)

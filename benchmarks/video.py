"""What taking a frame every 2 s costs, against decoding the whole video. No descriptor is made."""

import subprocess
from pathlib import Path

import cv2

from benchmarks.judge.files import data_folder
from benchmarks.measure import cpu_seconds, kept, print_table
from whichroad.ingest.footage import key_frames

_SECONDS = 60
_1080P = "-vf scale=1920:1080,fps=30 -preset veryfast"
# A real clip, and how it is coded again; its camera's own coding is kept where nothing is given.
VIDEOS = {
    "highway, 540p as it is": ("highway_no_gps.mp4", ""),
    "GoPro HERO8, 480p as it is": ("gopro/hero8-trimmed.mp4", ""),
    "highway, 1080p H.264 at 12 Mbit/s": ("highway_no_gps.mp4", f"{_1080P} -g 30 -bf 0 -b:v 12M"),
    "the same with B-frames and open groups": (
        "highway_no_gps.mp4",
        f"{_1080P} -g 30 -b:v 12M -x264-params open-gop=1",
    ),
    "highway, 1080p H.265": (
        "highway_no_gps.mp4",
        f"{_1080P} -c:v libx265 -preset ultrafast -b:v 8M -x265-params keyint=30:log-level=none",
    ),
    "highway, 1080p H.264, key frames far apart": ("highway_no_gps.mp4", _1080P),
}


def looped(number: int, source: Path, coding: str) -> Path:
    if not (path := kept(f"video-{number}.mp4")).exists():
        ffmpeg = ["ffmpeg", "-v", "error", "-y"]
        once = ["-an", *(coding or "-c copy").split(), kept("once.mp4")]
        subprocess.run([*ffmpeg, "-i", source, *once], check=True)
        loop = ["-stream_loop", "-1", "-i", once[-1], "-t", str(_SECONDS), "-c", "copy"]
        subprocess.run([*ffmpeg, *loop, path], check=True)
    return path


def measured(path: Path) -> tuple[int, float, float]:
    """Frames taken, and the CPU time of decoding all and of sampling, which includes choosing how."""
    frames = []

    def decode() -> None:
        video = cv2.VideoCapture(str(path))
        while video.grab():
            pass

    def sample() -> None:
        key_frames.usable_keys_ms.cache_clear()
        with key_frames.SampledVideo(path, 2000) as video:
            frames[:] = video.sample()

    all_s, sampled_s = cpu_seconds(decode, 2), cpu_seconds(sample, 2)
    return len(frames), all_s, sampled_s


def main() -> None:
    rows = []
    for number, (name, (source, coding)) in enumerate(VIDEOS.items()):
        frames, all_s, sampled_s = measured(looped(number, data_folder() / "footage" / source, coding))
        rows.append([name, frames, all_s, sampled_s, sampled_s / all_s])
    print_table(
        "A minute of video", ["video", "frames", "decoding all, CPU s", "sampling, CPU s", "ratio"], rows
    )

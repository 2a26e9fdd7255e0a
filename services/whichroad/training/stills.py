"""Unlabelled footage as single images: photos as they are, and frames taken from video."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from whichroad.errors import InputError
from whichroad.ingest.footage.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES, files_under
from whichroad.ingest.footage.key_frames import SampledVideo
from whichroad.training.dataset import Example
from whichroad.training.progress import Progress

_RUN = 30  # neighbouring images look alike, so this many in a row stay on one side of every split


@contextmanager
def stills_of(given: Sequence[Path], interval_s: float, progress: Progress) -> Iterator[list[Example]]:
    """The images of files and folders, in order. A video's frames are files that last as long as the block.

    A video that cannot be read is reported and skipped. Raises InputError if nothing is left.
    """
    suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    paths = [path for each in given for path in (files_under(each, suffixes) if each.is_dir() else [each])]
    with tempfile.TemporaryDirectory(prefix="whichroad-") as folder:
        stills: list[Example] = []
        for path in paths:
            is_video = path.suffix.lower() in VIDEO_SUFFIXES
            frames = _frames(path, interval_s, progress) if is_video else [(str(path), None)]
            for name, frame in frames:
                file = Path(folder, f"{len(stills)}.jpg") if frame else path
                if frame:
                    file.write_bytes(frame)
                stills.append(Example(file, (), str(len(stills) // _RUN), name=name))
        if not stills:
            raise InputError(f"{given[0]}: no images here; give JPEG, PNG, WebP or BMP files, or video")
        yield stills


def _frames(path: Path, interval_s: float, progress: Progress) -> Iterator[tuple[str, bytes | None]]:
    """Named as a browser would seek to them, such as `clip.mp4#t=12`."""
    try:
        with SampledVideo(path, 1000 * interval_s) as video:
            offset_s = None
            for offset_s, frame in video.sample():
                progress.advance("reading video", round(offset_s), round(video.duration_s))
                yield f"{path}#t={round(offset_s, 3):.10g}", frame
        if offset_s is None:
            raise InputError(f"{path}: no frame of the video can be read")
    except InputError as error:
        progress.warn(f"{error}; skipped")

"""Loading the view that each row names, as late as possible, since frames are large."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from libdescriptor.errors import DescriptorError
from whichroad.errors import InputError
from whichroad.ingest.tracks.problems import Problems

if TYPE_CHECKING:
    from whichroad.ingest.footage.key_frames import SampledVideo


class FrameLoader:
    """Imports OpenCV only when the first frame is wanted. A frame that cannot be had is counted."""

    def __init__(self, problems: Problems, interval_s: float) -> None:
        self._problems, self._step_ms = problems, 1000 * interval_s
        self._video: SampledVideo | None = None
        self._video_path: Path | None = None

    def load(self, media: bytes, offset_ms: int | None) -> bytes | None:
        path = Path(os.fsdecode(media))
        return self._image(path) if offset_ms is None else self._video_frame(path, offset_ms / 1000)

    def close(self) -> None:
        if self._video:
            self._video.close()
        self._video = self._video_path = None

    def _image(self, path: Path) -> bytes | None:
        from libdescriptor.frames import read_frame

        try:
            return read_frame(path)
        except DescriptorError as error:
            self._problems.count(str(path), "images skipped", str(error))
            return None

    def _video_frame(self, path: Path, offset_s: float) -> bytes | None:
        from whichroad.ingest.footage.key_frames import SampledVideo

        if path != self._video_path:
            self.close()
            self._video_path = path
            try:
                self._video = SampledVideo(path, self._step_ms)
            except InputError:
                self._video = None
        frame = self._video.frame_at(offset_s) if self._video else None
        if frame is None:
            self._problems.count(
                str(path), "frames skipped: the video is damaged or cut off", f"at {offset_s:.0f} s"
            )
        return frame

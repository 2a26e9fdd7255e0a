"""Frames of a video file, taken by time. This runs in vehicles too, so it imports little."""

import os
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from libdescriptor.frames import MAX_IMAGE_PIXELS, MIN_IMAGE_SIDE, shrink
from whichroad.errors import InputError

_MAX_BAD_FRAMES = 100  # in a row; a damaged stretch of a card gives some, and the end gives nothing else


def silence_opencv() -> None:
    """Its complaints would bury ours, and may show a stream's password."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def open_capture(path: Path, *settings: int) -> cv2.VideoCapture:
    if not path.is_file():
        raise InputError(f"{path}: no such video file")
    silence_opencv()
    # An absolute path cannot be taken for one of FFmpeg's protocols.
    capture: cv2.VideoCapture = cv2.VideoCapture(os.fsencode(path.absolute()), cv2.CAP_FFMPEG, settings)  # type: ignore[call-overload]
    if not capture.isOpened():
        raise InputError(f"{path}: the video is corrupt or in a format that FFmpeg cannot read")
    return capture


def is_whole_picture(capture: cv2.VideoCapture) -> bool:
    """Whether its latest frame was coded without reference to others."""
    return capture.get(cv2.CAP_PROP_FRAME_TYPE) == ord("I")


def frame_of(bgr: cv2.typing.MatLike) -> bytes:
    """It overwrites the pixels."""
    return shrink(np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr), np.uint8))


class Video:
    """Frames come out upright and shrunk. Those in between are decoded but never converted."""

    _asked_s: float

    def __init__(self, path: Path) -> None:
        self._path = path
        self._open()
        width, height = (round(self._capture.get(side)) for side in (3, 4))
        if width * height > MAX_IMAGE_PIXELS or min(width, height) < MIN_IMAGE_SIDE:
            limit = f"{MIN_IMAGE_SIDE} pixels a side to {MAX_IMAGE_PIXELS // 10**6} megapixels"
            raise InputError(f"{path}: the video is {width}x{height}; scale it to within {limit}")
        self.turn_deg = round(self._capture.get(cv2.CAP_PROP_ORIENTATION_META)) % 360
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.frame_s = 1 / rate if rate > 0 else 0.04
        # A clip that was cut off may claim more than it holds, or nothing.
        self.duration_s = max(0.0, self._capture.get(cv2.CAP_PROP_FRAME_COUNT) * self.frame_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._capture.release()

    def frame_at(self, offset_s: float) -> bytes | None:
        """The frame nearest to a time from the start, or None past what is readable. Ask in time order."""
        if offset_s < self._asked_s:
            self.close()
            self._open()
        self._asked_s = offset_s
        while self._position_s < offset_s - self.frame_s / 2:
            if not self._advance():
                return self._frame() if offset_s < self._position_s + self.frame_s else None
        return self._frame() if self._position_s < offset_s + max(1.0, self.frame_s) else None

    def is_at_key_frame(self) -> bool:
        """Of the frame that was last asked for."""
        return is_whole_picture(self._capture)

    def measure_s(self) -> float:
        """The length of what is readable, found by decoding it."""
        while self._advance():
            pass
        return max(0.0, self._position_s + self.frame_s)

    def _open(self) -> None:
        self._capture = open_capture(self._path)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self._position_s, self._asked_s, self._has_ended = -np.inf, -np.inf, False

    def _advance(self) -> bool:
        self._has_ended = self._has_ended or not any(self._capture.grab() for _ in range(_MAX_BAD_FRAMES))
        if not self._has_ended:
            stamp_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            self._position_s = stamp_s if stamp_s > self._position_s else self._position_s + self.frame_s
        return not self._has_ended

    def _frame(self) -> bytes | None:
        found, pixels = self._capture.retrieve()
        return frame_of(pixels) if found else None

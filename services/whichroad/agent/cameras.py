"""Where frames come from. A frame lives only until it has been described."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Protocol

import cv2

from libdescriptor.errors import DescriptorError
from whichroad.ingest.footage.video import Video, frame_of, silence_opencv

RECONNECT_S = 2.0
_STREAM_TIMEOUT_MS = 5000
_FRAME_WAIT_S = 1.0  # a later frame would show another place

log = logging.getLogger(__name__)


class Camera(Protocol):
    def frame_at(self, time_ms: int) -> bytes | None:
        """The shrunk frame, if there is one. Times are asked for in order."""


def is_live(source: str) -> bool:
    return source.isdecimal() or source.startswith("/dev/") or "://" in source


@contextmanager
def open_camera(source: str, start_ms: int | None) -> Iterator[Camera]:
    if is_live(source):
        live = LiveCamera(source)
        try:
            yield live
        finally:
            live.close()
    else:
        with Video(Path(source)) as video:
            yield RecordedCamera(video, start_ms)


class RecordedCamera:
    """A video that starts at `start_ms`, or else with the first fix."""

    def __init__(self, video: Video, start_ms: int | None) -> None:
        self._video, self._start_ms = video, start_ms

    def frame_at(self, time_ms: int) -> bytes | None:
        if self._start_ms is None:
            self._start_ms = time_ms
        return self._video.frame_at((time_ms - self._start_ms) / 1000) if time_ms >= self._start_ms else None


class LiveCamera:
    """A thread keeps up with the stream, since a buffered frame would be stale, and reconnects."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._stop, self._streaming = Event(), Event()
        self._requests: SimpleQueue[SimpleQueue[bytes]] = SimpleQueue()
        self._thread = Thread(target=self._watch, name="camera", daemon=True)
        self._thread.start()

    def frame_at(self, time_ms: int) -> bytes | None:
        if not self._streaming.is_set():
            return None
        reply: SimpleQueue[bytes] = SimpleQueue()
        self._requests.put(reply)
        try:
            return reply.get(timeout=_FRAME_WAIT_S)
        except Empty:
            self._streaming.clear()
            return None

    def close(self) -> None:
        self._stop.set()
        self._thread.join(2 * _STREAM_TIMEOUT_MS / 1000)

    def _watch(self) -> None:
        silence_opencv()
        # A stream's URL may hold a password, before the host or in the path or query.
        name, warned = re.sub(r"(?<=://)(?:.*@)?([^/?]*).*", r"\1", self._source), False
        while not self._stop.is_set():
            capture, cause = self._open(), "it does not answer"
            try:
                while not self._stop.is_set() and capture.grab():
                    self._streaming.set()
                    if not self._requests.empty():
                        self._requests.get().put(_frame(capture))
                        warned = False
            except (DescriptorError, cv2.error) as error:
                cause = str(error).strip()
            finally:
                self._streaming.clear()
                capture.release()
            if not warned and not self._stop.is_set():
                log.warning("No picture from %s (%s); sending GPS alone and trying again", name, cause)
            warned = True
            self._stop.wait(RECONNECT_S)

    def _open(self) -> cv2.VideoCapture:
        if "://" not in self._source:
            return cv2.VideoCapture(
                int(self._source) if self._source.isdecimal() else self._source, cv2.CAP_V4L2
            )
        settings = [
            *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _STREAM_TIMEOUT_MS),
            *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, _STREAM_TIMEOUT_MS),
            *(cv2.CAP_PROP_N_THREADS, 1),  # each further thread holds a frame back, and its memory
        ]
        return cv2.VideoCapture(self._source, cv2.CAP_FFMPEG, settings)


def _frame(capture: cv2.VideoCapture) -> bytes:
    found, pixels = capture.retrieve()
    if not found:
        raise DescriptorError("a frame could not be decoded")
    return frame_of(pixels)

"""Sampling a video by its key frames, which decode without the frames between them.

OpenCV can be told to skip the others, but then loses frames and misdates them where a group of pictures is
open. So the packets are read undecoded, and each one that is wanted is opened as a video of its own.
"""

import io
import re
import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from whichroad.ingest.footage.video import Video, frame_of, is_whole_picture, open_capture
from whichroad.messages.table import Column

_SLACK = 1.05  # 60 frames at 29.97 a second are close enough to 2 s
_LEAST_STEP_FRAMES = 10  # below this, decoding them all costs as little
_H264_PARAMETERS = re.compile(rb"(?s)\0\0\x01[\x27\x47\x67\x28\x48\x68].{1,4096}?(?=\0\0\x01)")  # SPS and PPS
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class SampledVideo(Video):
    """`frame_at` gives what a Video's does, and cheaply at the times that `on_key_frames` gave."""

    def __init__(self, path: Path, step_ms: float) -> None:
        super().__init__(path)
        self._step_ms = step_ms
        self._keys_ms = np.array([], np.int64)
        self._packets: _KeyPackets | None = None
        if step_ms >= _LEAST_STEP_FRAMES * 1000 * self.frame_s:
            stat = path.stat()
            self._keys_ms = usable_keys_ms(path, step_ms, (stat.st_size, stat.st_mtime_ns))

    def on_key_frames(self, offsets_ms: Column) -> Column:
        """The times of the key frames nearest to these, or the same if key frames are too far apart."""
        if not len(self._keys_ms):
            return offsets_ms
        midpoints_ms = (self._keys_ms[:-1] + self._keys_ms[1:]) / 2
        return np.unique(self._keys_ms[np.searchsorted(midpoints_ms, offsets_ms)])

    def sample(self) -> Iterator[tuple[float, bytes]]:
        """Each frame with its time from the start."""
        offsets_ms: Iterable[float] = count(0, self._step_ms)
        if len(self._keys_ms):
            offsets_ms = self.on_key_frames(np.arange(0, 1000 * self.duration_s, self._step_ms)).tolist()
        for offset_ms in offsets_ms:
            if frame := self.frame_at(offset_ms / 1000):
                yield offset_ms / 1000, frame
            elif self._has_ended:
                return

    def frame_at(self, offset_s: float) -> bytes | None:
        if (offset_ms := round(1000 * offset_s)) in self._keys_ms:
            if self._packets is None or self._packets.time_ms > offset_ms:
                self._packets = _KeyPackets(self._path)
            if frame := self._packets.frame_at(offset_ms, self.turn_deg):
                return frame
        return super().frame_at(offset_s)

    def close(self) -> None:
        self._packets = None
        super().close()


@lru_cache(4096)  # a drive is planned first, and its frames are loaded later
def usable_keys_ms(path: Path, step_ms: float, version: object) -> Column:
    """Empty unless they are never more than a step apart, and one proves to be the frame at its time."""
    packets, none = _KeyPackets(path), np.array([], np.int64)
    keys_ms: list[int] = []
    while packets.advance():
        if packets.time_ms - (keys_ms[-1] if keys_ms else 0) > _SLACK * step_ms:
            return none
        keys_ms.append(packets.time_ms)
    with Video(path) as video:
        gaps_ms = np.diff([*keys_ms, 1000 * video.duration_s])
        if len(keys_ms) < 2 or not 0 < gaps_ms.min() <= gaps_ms.max() <= _SLACK * step_ms:
            return none
        # A trimmed clip's edit list, gradual refresh and AVI's made-up times fail here.
        alone = _KeyPackets(path).frame_at(keys_ms[1], video.turn_deg)
        is_sound = alone and alone == video.frame_at(keys_ms[1] / 1000) and video.is_at_key_frame()
    return np.array(keys_ms) if is_sound else none


class _KeyPackets:
    """Steps through a video's key frames without decoding."""

    def __init__(self, path: Path) -> None:
        self.time_ms = -1
        self._capture = open_capture(path, cv2.CAP_PROP_FORMAT, -1)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        self._codec = (round(self._capture.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little")
        self._size = _size_of(self._capture)
        self._packet = self._parameters = b""

    def advance(self) -> bool:
        while self._capture.grab():
            if self._capture.get(cv2.CAP_PROP_LRF_HAS_KEY_FRAME):
                self.time_ms = round(self._capture.get(cv2.CAP_PROP_POS_MSEC))
                found, data = self._capture.retrieve()
                self._packet = data.tobytes() if found else b""
                if self._codec == b"h264":  # only the first of a run of open groups carries them
                    self._parameters = b"".join(_H264_PARAMETERS.findall(self._packet)) or self._parameters
                return True
        return False

    def frame_at(self, time_ms: int, turn_deg: int) -> bytes | None:
        while self.time_ms < time_ms:
            if not self.advance():
                return None
        stream = io.BytesIO(self._as_video())
        alone = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])  # type: ignore[call-overload]
        if _size_of(alone) != self._size:
            return None  # damaged, or of a size that nothing has checked
        found, pixels = alone.read()
        if not (found and is_whole_picture(alone)):
            return None
        return frame_of(cv2.rotate(pixels, _TURNS[turn_deg]) if turn_deg in _TURNS else pixels)

    def _as_video(self) -> bytes:
        """In IVF, the simplest container that names a codec. It has no name for H.265, which needs none."""
        if self._codec == b"hevc":
            return self._packet
        packet = self._parameters + self._packet
        header = struct.pack("<4sHH4sHHIIQ", b"DKIF", 0, 32, self._codec, *self._size, 25, 1, 1)
        return header + struct.pack("<IQ", len(packet), 0) + packet


def _size_of(capture: cv2.VideoCapture) -> list[int]:
    return [round(capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)]

"""Any image to the pixels that a descriptor reads, the same way in training and on board."""

from dataclasses import dataclass

import cv2
import numpy as np

from libdescriptor.frames import FRAME_LONG_SIDE, Image, frame_pixels, resize
from libdescriptor.stored import require

_THUMBNAIL_SIDE = 30  # averaging down to this removes sensor noise
_IGNORED_SHARE = 0.08  # at each end of the grey scale, so that a burnt-in clock does not count as a view
_MIN_CONTRAST = 6
_WHITE = 248
_MAX_WHITE_SHARE = 0.75


@dataclass(frozen=True)
class FrontEnd:
    """Stretches the whole frame to one size. Cropping would lose the roadside, which tells scenes apart."""

    width: int
    height: int
    colour: bool

    def __post_init__(self) -> None:
        require(32 <= min(self.width, self.height) <= max(self.width, self.height) <= FRAME_LONG_SIDE, "size")

    def __call__(self, image: bytes) -> Image:
        return np.asarray(resize(frame_pixels(image, colour=self.colour), self.width, self.height), np.uint8)


def shows_nothing(pixels: Image) -> bool:
    """Black, blank or blown out. Descriptors ignore contrast, and would describe such an image's noise."""
    thumbnail = resize(pixels, _THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    grey = np.sort(cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else thumbnail, axis=None)
    ignored = int(_IGNORED_SHARE * grey.size)
    contrast = grey[-ignored] - grey[ignored]
    return bool(contrast < _MIN_CONTRAST or grey[-int(_MAX_WHITE_SHARE * grey.size)] >= _WHITE)

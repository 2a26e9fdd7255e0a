"""The frame: a small upright JPEG with no metadata, made alike by the agent, gateway and `match`."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from libdescriptor.errors import DescriptorError, OversizedError
from libdescriptor.headers import Header, is_cut_short, read_header

Image = NDArray[np.uint8]

MAX_IMAGE_PIXELS = 64_000_000
MAX_IMAGE_BYTES = 64 * 2**20
MIN_IMAGE_SIDE = 8

FRAME_SHORT_SIDE = 240
FRAME_LONG_SIDE = 480
MAX_FRAME_BYTES = 128 * 2**10  # above what pure noise takes at the frame's size and quality
_JPEG_QUALITY = 90

_REDUCED_READS = (
    (8, cv2.IMREAD_REDUCED_COLOR_8),
    (4, cv2.IMREAD_REDUCED_COLOR_4),
    (2, cv2.IMREAD_REDUCED_COLOR_2),
)


def shrink(image: Image) -> bytes:
    """The frame of a grey (height, width) or RGB (height, width, 3) array."""
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,)):
        raise DescriptorError(f"expected a grey or RGB array of uint8, not {image.dtype} {image.shape}")
    _check_size(image.shape[1], image.shape[0])
    small = _fit(image)
    return _encode(cv2.cvtColor(small, cv2.COLOR_RGB2BGR) if small.ndim == 3 else small)


def shrink_encoded(data: bytes) -> bytes:
    """The frame of a JPEG, PNG, WebP or BMP file, turned upright by its EXIF tag.

    Data that is already a frame comes back unchanged, so shrinking twice loses no quality.
    Raises DescriptorError for a corrupt image, and OversizedError for one past the limits above.
    """
    header = _checked_header(data)
    if _is_frame(header, data):
        _decode(data, cv2.IMREAD_REDUCED_GRAYSCALE_8)  # the cheapest decoding that finds a corrupt file
        return data
    scale = _scale(header.width, header.height)
    # JPEG can be decoded straight to a half, a quarter or an eighth of its size, several times faster.
    reads = (read for factor, read in _REDUCED_READS if header.is_jpeg and factor * scale <= 1)
    return _encode(_fit(_decode(data, next(reads, cv2.IMREAD_COLOR))))


def read_frame(path: Path) -> bytes:
    """Raises DescriptorError, also for a file that cannot be read."""
    try:
        with path.open("rb") as file:
            return shrink_encoded(file.read(MAX_IMAGE_BYTES + 1))
    except OSError as error:
        raise DescriptorError(f"cannot read the image ({error.strerror})") from None


def frame_pixels(data: bytes, *, colour: bool) -> Image:
    """The pixels of `shrink_encoded(data)`: RGB (height, width, 3), or BT.601 luma (height, width)."""
    frame = data if _is_frame(_checked_header(data), data) else shrink_encoded(data)
    return _decode(frame, cv2.IMREAD_COLOR_RGB if colour else cv2.IMREAD_GRAYSCALE)


def _checked_header(data: bytes) -> Header:
    if len(data) > MAX_IMAGE_BYTES:
        raise OversizedError(f"the image is over the limit of {MAX_IMAGE_BYTES // 2**20} MiB")
    header = read_header(data)
    _check_size(header.width, header.height)
    if is_cut_short(data):
        raise DescriptorError("the image is cut short")
    return header


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        limit = f"{MAX_IMAGE_PIXELS // 10**6} megapixels"
        raise OversizedError(f"the image is {width}x{height}, over the limit of {limit}")
    if min(width, height) < MIN_IMAGE_SIDE:
        raise DescriptorError(f"the image is {width}x{height}, under the minimum of {MIN_IMAGE_SIDE} a side")


def _scale(width: int, height: int) -> float:
    return min(1.0, FRAME_SHORT_SIDE / min(width, height), FRAME_LONG_SIDE / max(width, height))


def _is_frame(header: Header, data: bytes) -> bool:
    return (
        header.is_jpeg
        and not header.has_metadata
        and len(data) <= MAX_FRAME_BYTES
        and data.endswith(b"\xff\xd9")
        and _scale(header.width, header.height) == 1
    )


def _fit(image: cv2.typing.MatLike) -> cv2.typing.MatLike:
    height, width = image.shape[:2]
    scale = _scale(width, height)
    width, height = (max(MIN_IMAGE_SIDE, round(side * scale)) for side in (width, height))
    return resize(image, width, height)


def resize(image: cv2.typing.MatLike, width: int, height: int) -> cv2.typing.MatLike:
    """Resample without aliasing: halve while that fits, then interpolate.

    OpenCV's INTER_AREA is about ten times slower at ratios that are not whole.
    """
    while image.shape[1] >= 2 * width or image.shape[0] >= 2 * height:
        across = 2 if image.shape[1] >= 2 * width else 1
        down = 2 if image.shape[0] >= 2 * height else 1
        columns, rows = image.shape[1] // across, image.shape[0] // down
        image = cv2.resize(
            image[: rows * down, : columns * across], (columns, rows), interpolation=cv2.INTER_AREA
        )
    if image.shape[:2] == (height, width):
        return image
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)


def _decode(data: bytes, flags: int) -> Image:
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise DescriptorError("the image is corrupt or cut short")
    return np.asarray(image, np.uint8)


def _encode(bgr_or_grey: cv2.typing.MatLike) -> bytes:
    return cv2.imencode(".jpg", bgr_or_grey, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))[1].tobytes()

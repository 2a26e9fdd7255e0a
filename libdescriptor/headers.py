"""An image's size from its header, so that a huge one is refused before any pixel is decoded.

Pillow's `Image.open` also parses metadata: it refuses good pixels for a bad tag, and its work is unbounded.
"""

import struct
from typing import NamedTuple

from libdescriptor.errors import DescriptorError

_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_METADATA_MARKERS = frozenset((*range(0xE1, 0xF0), 0xFE))  # APP1 to APP15, and comments
_JPEG_START_OF_SCAN = 0xDA
_JPEG_MAX_SEGMENTS = 4096


class Header(NamedTuple):
    width: int
    height: int
    is_jpeg: bool = False
    has_metadata: bool = False  # known for JPEG only


def read_header(data: bytes) -> Header:
    """The header of a JPEG, PNG, WebP or BMP image. Sizes are as stored, before any EXIF rotation."""
    try:
        if data.startswith(b"\xff\xd8"):
            return _jpeg_header(data)
        if data.startswith(b"\x89PNG\r\n\x1a\n"):
            return Header(*struct.unpack_from(">II", data, 16))
        if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            return _webp_header(data)
        if data.startswith(b"BM"):
            width, height = struct.unpack_from("<ii", data, 18)
            return Header(abs(width), abs(height))
    except struct.error:
        raise DescriptorError("the image is cut short") from None
    raise DescriptorError("not a JPEG, PNG, WebP or BMP image" if data else "the image is empty")


def is_cut_short(data: bytes) -> bool:
    """Whether a PNG or BMP file ends early. Their decoders find that too, but also write to stderr."""
    if data.startswith(b"BM"):
        return len(data) < int.from_bytes(data[2:6], "little")
    return data.startswith(b"\x89PNG") and data.rfind(b"IEND") < 0


def _jpeg_header(data: bytes) -> Header:
    at, size, has_metadata = 2, None, False
    for _ in range(_JPEG_MAX_SEGMENTS):
        lead, marker, length = struct.unpack_from(">BBH", data, at)
        if lead != 0xFF or marker in (0x00, 0xFF):  # padding between segments, which decoders skip
            at += 1
            continue
        if marker == _JPEG_START_OF_SCAN:
            if size is None:
                break
            return Header(size[1], size[0], is_jpeg=True, has_metadata=has_metadata)
        if marker in _JPEG_FRAME_MARKERS and size is None:
            size = struct.unpack_from(">HH", data, at + 5)
        has_metadata |= marker in _JPEG_METADATA_MARKERS
        at += 2 + length
    raise DescriptorError("the JPEG header is corrupt")


def _webp_header(data: bytes) -> Header:
    if data[12:16] == b"VP8 ":
        width, height = struct.unpack_from("<HH", data, 26)
        return Header(width & 0x3FFF, height & 0x3FFF)
    if data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return Header((bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1)
    width, height = (int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", data, 24))
    return Header(width, height)

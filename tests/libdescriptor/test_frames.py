import struct

import cv2
import numpy as np
import pytest

from libdescriptor.errors import DescriptorError, OversizedError
from libdescriptor.frames import MAX_FRAME_BYTES, frame_pixels, shrink, shrink_encoded
from libdescriptor.headers import read_header


def red_corner(width, height):
    """An RGB image that is grey but for its top left quarter."""
    image = np.full((height, width, 3), 128, np.uint8)
    image[: height // 2, : width // 2] = (255, 0, 0)
    return image


def encoded(image, extension=".jpg", *options):
    return cv2.imencode(extension, image[..., ::-1], options)[1].tobytes()


def with_orientation(jpeg, orientation):
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x0112, 3, 1, orientation, 0, 0)
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:]


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((640, 480), (320, 240)),
        ((1920, 1080), (427, 240)),
        ((1080, 1920), (240, 427)),
        ((1242, 375), (480, 145)),
        ((100, 50), (100, 50)),
        ((9000, 9), (480, 8)),
    ],
)
@pytest.mark.parametrize("extension", [".jpg", ".png", ".bmp"])
def test_any_size_shrinks_once(size, expected, extension):
    frame = shrink_encoded(encoded(red_corner(*size), extension))
    assert read_header(frame)[:2] == pytest.approx(expected, abs=1)
    assert shrink_encoded(frame) == frame


@pytest.mark.parametrize("quality", [80, 101])
def test_lossy_and_lossless_webp_give_their_size(quality):
    webp = encoded(red_corner(300, 200), ".webp", cv2.IMWRITE_WEBP_QUALITY, quality)
    assert read_header(webp)[:2] == read_header(shrink_encoded(webp))[:2] == (300, 200)


def test_an_array_and_its_lossless_file_give_one_frame():
    image = red_corner(700, 500)
    assert shrink(image) == shrink_encoded(encoded(image, ".png"))
    assert frame_pixels(shrink(image), colour=True)[10, 10] == pytest.approx((255, 0, 0), abs=3)


def test_noise_stays_a_frame():
    frame = shrink(np.random.default_rng(0).choice(np.uint8([0, 255]), (240, 480, 3)))
    assert len(frame) <= MAX_FRAME_BYTES
    assert shrink_encoded(frame) == frame


@pytest.mark.parametrize("size", [(200, 100), (1600, 800)])
def test_exif_rotation_is_applied_and_metadata_dropped(size):
    frame = shrink_encoded(with_orientation(encoded(red_corner(*size)), 6))
    pixels = frame_pixels(frame, colour=True)
    assert pixels.shape[0] == 2 * pixels.shape[1]
    assert pixels[5, -5] == pytest.approx((255, 0, 0), abs=3)
    assert b"Exif" not in frame


@pytest.mark.parametrize("tag", [b"ICC_PROFILE\0", b"MPF\0broken index"])
def test_damaged_metadata_costs_no_pixels(tag, recwarn):
    jpeg = encoded(red_corner(700, 500))
    tagged = jpeg[:2] + b"\xff\xe2" + struct.pack(">H", len(tag) + 2) + tag + jpeg[2:]
    assert shrink_encoded(tagged) == shrink_encoded(jpeg)
    assert not recwarn


def test_a_huge_image_is_refused_from_its_header_alone():
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 30_000, 30_000)
    with pytest.raises(OversizedError, match=r"30000x30000.*64 megapixels"):
        shrink_encoded(header)


@pytest.mark.parametrize("size", [(200, 100), (1600, 800)])
@pytest.mark.parametrize("extension", [".jpg", ".png", ".webp", ".bmp"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.02, 0.7])
def test_a_file_cut_short_is_refused(size, extension, kept, capfd):
    data = encoded(red_corner(*size), extension)
    with pytest.raises(DescriptorError):
        shrink_encoded(data[: int(len(data) * kept)])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "image", [np.zeros((50, 50)), np.zeros((50, 50, 4), np.uint8), np.zeros((2, 50), np.uint8)]
)
def test_other_arrays_are_refused(image):
    with pytest.raises(DescriptorError):
        shrink(image)

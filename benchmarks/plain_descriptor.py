"""The paper's descriptor as one would first write it: VLFeat's fast mode, and GIST with SciPy."""

import ctypes as c
from functools import cache

import cv2
import numpy as np
from scipy import fft

_FLOAT_TYPE, _FISHER_FAST = 1, 4


class _DenseSift(c.Structure):
    _fields_ = (
        ("geometry", c.c_int * 13),
        ("flat_window", c.c_int),
        ("window_size", c.c_double),
        ("frames", c.c_int),
        ("size", c.c_int),
        ("keypoints", c.c_void_p),
        ("descriptors", c.POINTER(c.c_float)),
    )


def plain_descriptor(height: int, width: int, cell: int, gist_side: int):
    """A function of a grey image. The vocabulary is random, which changes no cost."""
    vlfeat, rng = c.CDLL("libvl.so.1"), np.random.default_rng(0)
    vlfeat.vl_dsift_new_basic.restype = c.POINTER(_DenseSift)
    sift = vlfeat.vl_dsift_new_basic(width, height, cell, cell)
    sift.contents.flat_window = 1
    components, means = rng.normal(size=(128, 6)).astype("f4"), rng.normal(size=(4, 6)).astype("f4")
    variances, priors, fisher = np.ones((4, 6), "f4"), np.full(4, 0.25, "f4"), np.zeros(48, "f4")

    def describe(grey: np.ndarray) -> np.ndarray:
        pixels = grey.astype("f4")
        vlfeat.vl_dsift_process(sift, pixels.ctypes)
        patches = np.ctypeslib.as_array(sift.contents.descriptors, (sift.contents.frames, 128)) @ components
        mixture = means.ctypes, c.c_size_t(6), c.c_size_t(4), variances.ctypes, priors.ctypes
        vlfeat.vl_fisher_encode(
            fisher.ctypes, _FLOAT_TYPE, *mixture, patches.ctypes, c.c_size_t(len(patches)), _FISHER_FAST
        )
        return np.append(
            fisher, _gist(cv2.resize(pixels, (gist_side, gist_side), interpolation=cv2.INTER_AREA))
        )

    return describe


def _gist(image: np.ndarray) -> np.ndarray:
    side, logs = len(image), np.pad(np.log1p(image), 5, "symmetric")
    low_pass, bank = _filters(side)
    detail = logs - fft.ifft2(fft.fft2(logs) * low_pass).real
    even = (detail / (0.2 + np.sqrt(np.abs(fft.ifft2(fft.fft2(detail**2) * low_pass)))))[5:-5, 5:-5]
    spectrum = fft.fft2(np.pad(even, 32, "symmetric"))
    energies = (np.abs(fft.ifft2(spectrum * gain))[32:-32, 32:-32] for gain in bank)
    return np.ravel([energy.reshape(2, side // 2, 2, side // 2).mean(axis=(1, 3)) for energy in energies])


@cache
def _filters(side: int) -> tuple[np.ndarray, np.ndarray]:
    cycles, frequencies = fft.fftfreq(side + 10, 1 / (side + 10)), fft.fftfreq(side + 64)
    plane = frequencies + 1j * frequencies[:, None]
    bank = [
        np.exp(
            -3.5 * (np.abs(plane) * 1.85**scale / 0.3 - 1) ** 2
            - np.pi / 2 * np.angle(plane * np.exp(1j * np.pi * k / 4)) ** 2
        )
        for scale in range(4)
        for k in range(4)
    ]
    return (2 ** (-(cycles**2 + cycles[:, None] ** 2) / 16)).astype("f4"), np.array(bank, "f4")

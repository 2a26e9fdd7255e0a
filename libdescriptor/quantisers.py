"""Vectors to a few bytes and back. Each row is coded alone, so the batch cannot change its code."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from libdescriptor.stored import Floats, require

Codes = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class ScalarQuantiser:
    """The code of Sikirić et al.: each component's interval [-w, w] is cut into 2**bits equal bins."""

    bits: int
    half_widths: Floats  # (size,)

    def __post_init__(self) -> None:
        require(1 <= self.bits <= 8 and self.half_widths.ndim == 1, "scalar quantiser")
        require(self.size and (self.half_widths > 0).all(), "quantiser widths")

    @property
    def size(self) -> int:
        return len(self.half_widths)

    @property
    def code_bytes(self) -> int:
        return -(-self.size * self.bits // 8)

    def encode(self, vectors: Floats) -> Codes:
        bins = np.floor((vectors.astype(np.float64) / self.half_widths + 1) * 2 ** (self.bits - 1))
        return pack(np.clip(bins, 0, 2**self.bits - 1).astype(np.uint8), self.bits)

    def decode(self, codes: Codes) -> Floats:
        """The centres of the bins."""
        vectors = unpack(codes, self.bits, self.size).astype(np.float32)
        vectors += 0.5 - 2 ** (self.bits - 1)
        vectors *= self.half_widths / 2 ** (self.bits - 1)
        return vectors


@dataclass(frozen=True, eq=False)
class ProductQuantiser:
    """Consecutive runs of components, each replaced by the number of its nearest centroid."""

    centroids: Floats  # (runs, 2**bits, components per run)

    def __post_init__(self) -> None:
        require(self.centroids.ndim == 3 and self.centroids.size, "product quantiser")
        require(1 <= self.bits <= 8 and self.centroids.shape[1] == 2**self.bits, "number of centroids")

    @property
    def bits(self) -> int:
        return int(self.centroids.shape[1]).bit_length() - 1

    @property
    def size(self) -> int:
        return int(self.centroids.shape[0] * self.centroids.shape[2])

    @property
    def code_bytes(self) -> int:
        return -(-len(self.centroids) * self.bits // 8)

    def encode(self, vectors: Floats) -> Codes:
        runs, _, width = self.centroids.shape
        nearest = np.empty((len(vectors), runs), np.uint8)
        for row, vector in enumerate(vectors.astype(np.float64)):
            nearest[row] = (
                np.square(self.centroids - vector.reshape(runs, 1, width)).sum(axis=2).argmin(axis=1)
            )
        return pack(nearest, self.bits)

    def decode(self, codes: Codes) -> Floats:
        runs = len(self.centroids)
        return self.centroids[np.arange(runs), unpack(codes, self.bits, runs)].reshape(len(codes), self.size)


def pack(indices: Codes, bits: int) -> Codes:
    """Each row's indices in order, most significant bit first, padded with zeros to a whole byte."""
    digits = np.unpackbits(indices[:, :, None], axis=2)[:, :, 8 - bits :]
    return np.packbits(digits.reshape(len(indices), indices.shape[1] * bits), axis=1)


def unpack(codes: Codes, bits: int, count: int) -> Codes:
    if bits == 8:
        return codes
    byte, bit = np.divmod(np.arange(count) * bits, 8)
    # An index spans at most two bytes. Working down the columns lets NumPy move whole rows.
    pairs = codes.T.astype(np.uint16, order="C") << 8
    pairs[:-1] |= codes.T[1:]
    indices: Codes = (pairs[byte] >> (16 - bits - bit).astype(np.uint16)[:, None]).astype(np.uint8)
    return (indices & np.uint8(2**bits - 1)).T

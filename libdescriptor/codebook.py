"""The codebook: everything that turns an image into its code, and the code back into a vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from libdescriptor.projection import Projection, Standardisation
from libdescriptor.quantisers import Codes, ProductQuantiser, ScalarQuantiser
from libdescriptor.stored import Arrays, Floats, Stored, require

if TYPE_CHECKING:
    from libdescriptor.pooling import Pooler

MAX_FEATURES = 4096  # 16 KB of float32


@dataclass(frozen=True, eq=False)
class Codebook(Stored):
    """An image that shows nothing (black, blank or blown out) has NaN features, and a code of all zeros."""

    descriptor: str  # the name it was trained under, such as "gist-sfv"
    pooling: Arrays  # a Pooler, left as arrays until an image comes, so that decoding needs no OpenCV
    projection: Standardisation | Projection
    quantiser: ScalarQuantiser | ProductQuantiser

    def __post_init__(self) -> None:
        require(self.projection.size == self.quantiser.size <= MAX_FEATURES, "number of features")

    @property
    def code_bytes(self) -> int:
        return self.quantiser.code_bytes

    @property
    def feature_count(self) -> int:
        return self.quantiser.size

    @cached_property
    def pooler(self) -> "Pooler":
        """Raises UnavailableError if this installation cannot run the descriptor."""
        from libdescriptor.pooling import Pooler

        return Pooler.from_arrays(self.pooling)

    def describe(self, image: bytes) -> bytes:
        """The code of an encoded image or a frame. Raises DescriptorError for a bad one."""
        return self.encode(self.features(image)[None]).tobytes()

    def features(self, image: bytes) -> Floats:
        """(feature_count,). One image at a time, since a matrix product's last bits vary with the batch."""
        return self.projection(self.pooler(image))

    def encode(self, features: Floats) -> Codes:
        """(rows, feature_count) to (rows, code_bytes)."""
        seen = np.isfinite(features).all(axis=1)
        codes = np.zeros((len(features), self.code_bytes), np.uint8)
        codes[seen] = self.quantiser.encode(features[seen])
        codes[seen & is_blank(codes), -1] = 1  # all zeros would read as a blank image
        return codes

    def decode(self, codes: Codes) -> Floats:
        """(rows, code_bytes) to (rows, feature_count). Rows for which `is_blank` holds mean nothing."""
        return self.quantiser.decode(codes)


def is_blank(codes: Codes) -> NDArray[np.bool_]:
    return np.asarray(~codes.any(axis=1))

"""An image to its pooled vector: one front end, and the vectors of one or more parts end to end."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Protocol, Self

import numpy as np

from libdescriptor.errors import DescriptorError, UnavailableError
from libdescriptor.frames import Image
from libdescriptor.front_end import FrontEnd, shows_nothing
from libdescriptor.stored import Arrays, Floats, from_arrays, nest, require, to_arrays, within

_PARTS = "libdescriptor.parts."


class Part(Protocol):
    """A dataclass in a module of `libdescriptor.parts`, which is imported only if a codebook names it."""

    @property
    def size(self) -> int: ...

    def __call__(self, pixels: Image, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Pooler:
    front_end: FrontEnd
    parts: tuple[Part, ...]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def __call__(self, image: bytes) -> Floats:
        """(size,), all NaN for an image that shows nothing."""
        pixels = self.front_end(image)
        if shows_nothing(pixels):
            return np.full(self.size, np.nan, np.float32)
        return np.concatenate([part(pixels) for part in self.parts])

    def to_arrays(self) -> Arrays:
        arrays = nest("front_end", to_arrays(self.front_end))
        for number, part in enumerate(self.parts):
            arrays |= nest(str(number), to_arrays(part))
        modules = [type(part).__module__.removeprefix(_PARTS) for part in self.parts]
        return arrays | {"modules": np.asarray(modules)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        try:
            names = arrays.get("modules", np.array([]))
            require(names.ndim == 1 and names.size, "list of parts")
            parts = (_part(str(name), within(str(n), arrays)) for n, name in enumerate(names))
            return cls(from_arrays(FrontEnd, within("front_end", arrays)), tuple(parts))
        except DescriptorError as error:  # callers would blame a DescriptorError on the image
            raise UnavailableError(
                f"this build cannot run the codebook's descriptor ({error}); upgrade it, or use another model"
            ) from None


def _part(module_name: str, arrays: Arrays) -> Part:
    require(module_name.isidentifier() and find_spec(_PARTS + module_name), f"part {module_name!r}")
    module = import_module(_PARTS + module_name)
    kind: Any = getattr(module, str(arrays.get("kind")), None)
    require(hasattr(kind, "size") and getattr(kind, "__module__", "") == module.__name__, "kind of part")
    part: Part = from_arrays(kind, arrays)
    return part

"""The one table of descriptors. A row here is all that training, the codebook and the services need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from libdescriptor.frames import Image
from libdescriptor.front_end import FrontEnd
from libdescriptor.parts.gist import Gist
from libdescriptor.parts.mobilenet import MobileNet
from libdescriptor.parts.siglip import SIDE, Siglip
from libdescriptor.pooling import Part, Pooler
from whichroad.errors import InputError
from whichroad.training.vocabularies import fit_spatial_fisher, fit_window_vlad

FitPart = Callable[[Sequence[Image], int], Part]  # sample images and a seed


@dataclass(frozen=True)
class Descriptor:
    front_end: FrontEnd
    parts: tuple[FitPart, ...]
    alike: bool = False  # all components are in one unit, so they are standardised by one deviation

    def fit(self, frames: Sequence[bytes], seed: int) -> Pooler:
        images = [self.front_end(frame) for frame in frames]
        return Pooler(self.front_end, tuple(fit(images, seed) for fit in self.parts))


def _fixed(part: Part) -> FitPart:
    return lambda images, seed: part


_GREY = FrontEnd(240, 240, colour=False)
_PAPER_PARTS: dict[str, FitPart] = {
    "gist64": _fixed(Gist(side=128, orientations=4, blocks=2)),
    "gist128": _fixed(Gist(side=128, orientations=8, blocks=2)),
    "gist512": _fixed(Gist(side=128, orientations=8, blocks=4)),
    "sfv64": partial(fit_spatial_fisher, depth=6, words=4),
    "sfv128": partial(fit_spatial_fisher, depth=6, words=8),
    "sfv2656": partial(fit_spatial_fisher, depth=81, words=16),
}

DESCRIPTORS = {
    "gist-sfv": Descriptor(_GREY, (_PAPER_PARTS["gist64"], _PAPER_PARTS["sfv64"])),
    "mobilenet": Descriptor(FrontEnd(224, 224, colour=True), (lambda *_: MobileNet(),), alike=True),
    "siglip": Descriptor(FrontEnd(SIDE, SIDE, colour=True), (lambda *_: Siglip(),), alike=True),
    "window-vlad": Descriptor(
        FrontEnd(160, 160, colour=False), (partial(fit_window_vlad, depth=32, words=8),), alike=True
    ),
    **{name: Descriptor(_GREY, (part,)) for name, part in _PAPER_PARTS.items()},
}


def descriptor_named(name: str) -> Descriptor:
    """A name in DESCRIPTORS, or several with one front end joined by "+". Raises InputError."""
    names = name.lower().replace(" ", "").split("+")
    if not set(names) <= set(DESCRIPTORS):
        raise InputError(f"--descriptor {name}: no such descriptor; use one of {', '.join(DESCRIPTORS)}")
    first, *others = joined = [DESCRIPTORS[each] for each in names]
    if not others:
        return first
    if any(other.front_end != first.front_end for other in others):
        raise InputError(f"--descriptor {name}: these read different pixels; join only GIST and SFV parts")
    return Descriptor(first.front_end, tuple(part for descriptor in joined for part in descriptor.parts))

"""One picture of what a model made of some images: a row for each answer, from surest to least sure."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.ExifTags import Base

from libdescriptor.frames import read_frame
from whichroad.errors import InputError
from whichroad.messages.table import Column
from whichroad.training.dataset import Example

_SUFFIXES = (".jpg", ".jpeg", ".png")
_MARK = "whichroad contact sheet"  # in its EXIF, so that a sheet can replace a sheet and nothing else
_COLUMNS = 8
_THUMBNAIL = (192, 108)
_GAP, _TITLE_HEIGHT, _CAPTION_HEIGHT = 8, 30, 20
_CAPTION_LETTERS = 22


def check_sheet_path(path: Path) -> None:
    """Raises InputError, before any work is done, unless a sheet may be written there."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"--sheet {path}: give a name that ends in {', '.join(_SUFFIXES)}")
    if path.exists() and not is_sheet(path):
        raise InputError(f"{path}: this is not a contact sheet, so it stays; choose another --sheet")
    path.parent.mkdir(parents=True, exist_ok=True)


def is_sheet(path: Path) -> bool:
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(path) as image:
        return bool(image.getexif().get(Base.Software) == _MARK)
    return False


def draw_sheet(stills: Sequence[Example], labels: Column, chances: Column, path: Path) -> None:
    """`chances` is each image's probability of its label, or NaN. Rows sample the whole range of it."""
    names, counts = np.unique(labels, return_counts=True)
    cell_width, row_height = _THUMBNAIL[0] + _GAP, _TITLE_HEIGHT + _THUMBNAIL[1] + _CAPTION_HEIGHT
    sheet = Image.new("RGB", (_COLUMNS * cell_width + _GAP, len(names) * row_height + _GAP), "white")
    pen, large, small = ImageDraw.Draw(sheet), ImageFont.load_default(16), ImageFont.load_default(12)
    for row, name in enumerate(names[np.argsort(-counts, kind="stable")]):
        members = np.flatnonzero(labels == name)
        members = members[np.argsort(-chances[members], kind="stable")]
        top = row * row_height + _TITLE_HEIGHT
        title = f"{name}: {len(members):,} of {len(labels):,}"
        pen.text((_GAP, top - _GAP), title, "black", large, anchor="ls")
        shown = np.linspace(0, len(members) - 1, min(len(members), _COLUMNS)).round().astype(int)
        for column, member in enumerate(members[shown]):
            left, still = _GAP + column * cell_width, stills[member]
            frame = Image.open(io.BytesIO(read_frame(still.path))).convert("RGB")
            sheet.paste(ImageOps.pad(frame, _THUMBNAIL, color="white"), (left, top))
            chance = "" if np.isnan(chances[member]) else f"{chances[member]:.0%}  "
            caption = chance + Path(still.shown_name).name[-_CAPTION_LETTERS:]
            pen.text((left, top + _THUMBNAIL[1] + 2), caption.replace("\n", " "), "black", small)
    exif = Image.Exif()
    exif[Base.Software] = _MARK
    sheet.save(path, exif=exif, quality=90)

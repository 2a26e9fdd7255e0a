"""Which way a clip looks, as dashcams name their files and folders."""

import re
from collections.abc import Collection
from enum import Enum
from pathlib import Path


class Facing(Enum):
    FRONT = "front|forward|vorne|avant"
    OTHER = "rear|back|cabin|inside|interior|hinten|arriere|(?:left|right)_(?:repeater|pillar)"


_WORD = {facing: re.compile(rf"(?i)(?<![a-z])(?:{facing.value})(?:[ _-]?cam(?:era)?)?") for facing in Facing}
# After the clip's number: perhaps a letter for the kind of recording, the camera's, and one for the quality.
_LETTER = re.compile(r"(?i)(?<=\d)[_-]?(?:[NEPM][_-]?)?([FRBI])[HL]?$")
_FOLDER_LETTERS = {"F", "R", "B", "I"}


def looks_away(clips: Collection[Path]) -> set[Path]:
    """The clips of a rear or cabin camera. B is one only beside an F, as it may also follow an A."""
    letters = {clip: _letter(clip) for clip in clips}
    others = ("R", "I", "B") if "F" in letters.values() else ("R", "I")
    return {clip for clip in clips if letters[clip] in others or _named(clip) is Facing.OTHER}


def drive_folder(folder: Path) -> Path:
    """The folder above, if this one holds one camera's clips. Letters are cameras only if none is another."""
    if any(word.fullmatch(folder.name) for word in _WORD.values()):
        return folder.parent
    if folder.name.upper() in _FOLDER_LETTERS:
        letters = {path.name.upper() for path in folder.parent.glob("?")}
        if "F" in letters and letters <= _FOLDER_LETTERS:
            return folder.parent
    return folder


def without_camera(stem: str) -> str:
    """What the names of a front and a rear clip share."""
    return _LETTER.sub("", _WORD[Facing.FRONT].sub("", _WORD[Facing.OTHER].sub("", stem)))


def _letter(clip: Path) -> str:
    found = _LETTER.search(clip.stem)
    return (found[1] if found else clip.parent.name).upper()


def _named(clip: Path) -> Facing | None:
    """By a word that starts or ends the file's name, or that is its folder's."""
    for facing, word in _WORD.items():
        in_name = re.search(rf"{word.pattern}$", clip.stem) or re.match(rf"{word.pattern}[ _-]*\d", clip.stem)
        if in_name or word.fullmatch(clip.parent.name):
            return facing
    return None

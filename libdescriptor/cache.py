"""The folder for what is slow to make and safe to delete: compiled code, networks and whichroad's maps."""

import logging
import os
import uuid
from collections.abc import Callable
from pathlib import Path

import platformdirs

COMPILING = "Compiling the matcher, once"

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    folder = os.environ.get("WHICHROAD_CACHE") or platformdirs.user_cache_dir("whichroad")
    return Path(os.path.expanduser(folder))  # noqa: PTH111, as Path's raises for a user with no home


def write_whole(path: Path, data: bytes) -> None:
    """Other processes see all of the file or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class _LoggedQuarters:
    def __init__(self) -> None:
        self._quarter = -1

    def __call__(self, share: float) -> None:
        if (quarter := int(4 * share)) != self._quarter:
            self._quarter = quarter
            log.warning("%s: %d%%", COMPILING, 25 * quarter)


# The last of these is told the share that is done of a long compilation, and 1 at its end. They are here so
# that a command can add one without importing numba.
compilation_watchers: list[Callable[[float], None]] = [_LoggedQuarters()]

"""The folder for what is slow to make and safe to delete: compiled code, networks and whichroad's maps."""

import os
import uuid
from pathlib import Path

import platformdirs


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

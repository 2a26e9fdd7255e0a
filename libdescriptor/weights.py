"""Pretrained weights, by name and checksum, from a folder or the Hugging Face hub."""

import hashlib
import os
from pathlib import Path

from libdescriptor.errors import UnavailableError

FOLDER_VARIABLE = "WHICHROAD_WEIGHTS"
_FILE = "model.safetensors"


def read_weights(repository: str, sha256: str) -> bytes:
    """Where the variable names a folder, the hub is never asked. Raises UnavailableError."""
    folder = os.environ.get(FOLDER_VARIABLE)
    path = Path(folder) / _FILE if folder else _from_hub(repository)
    remedy = f"put {_FILE} of {repository} in a folder and set {FOLDER_VARIABLE} to it"
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UnavailableError(f"{path}: cannot read the weights ({error.strerror}); {remedy}") from None
    if hashlib.sha256(data).hexdigest() != sha256:
        raise UnavailableError(f"{path}: its checksum is not that of the codebook's weights; {remedy}")
    return data


def _from_hub(repository: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, _FILE)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, _FILE))
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise UnavailableError(
            f"{repository}: cannot download {_FILE} ({type(error).__name__}); "
            f"connect once, or put the file in a folder and set {FOLDER_VARIABLE} to it"
        ) from None

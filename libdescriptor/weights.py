"""Pretrained weights, by name and checksum, from a folder or the Hugging Face hub."""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

from libdescriptor.errors import UnavailableError
from libdescriptor.stored import Floats

FOLDER_VARIABLE = "WHICHROAD_WEIGHTS"

# The hub's client draws a bar on the terminal. Whoever else draws there puts a call here that makes way.
before_download: list[Callable[[], object]] = []

log = logging.getLogger(__name__)


def find_weights(repository: str, sha256: str, file_name: str = "model.safetensors") -> Path:
    """The file, checked. If the variable names a folder, the hub is not asked. Raises UnavailableError."""
    folder = os.environ.get(FOLDER_VARIABLE)
    remedy = f"put {file_name} of {repository} in DIR/{repository} and set {FOLDER_VARIABLE}=DIR"
    if folder:  # a folder for one network may hold its files directly
        own_folder = Path(folder, repository)
        path = (own_folder if own_folder.is_dir() else Path(folder)) / file_name
    else:
        path = _from_hub(repository, file_name, remedy)
    try:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UnavailableError(f"{path}: cannot read the weights ({error.strerror}); {remedy}") from None
    if found != sha256:
        raise UnavailableError(f"{path}: its checksum is not that of the codebook's weights; {remedy}")
    return path


def read_tensor(weights: Path, name: str) -> Floats:
    """The file is mapped anew for each tensor, or all that was read of it would stay in memory."""
    from safetensors import safe_open

    with safe_open(weights, "numpy") as file:
        tensor: Floats = file.get_tensor(name)
        return tensor


def _from_hub(repository: str, file_name: str, remedy: str) -> Path:
    import huggingface_hub as hub

    try:
        if isinstance(cached := hub.try_to_load_from_cache(repository, file_name), str):
            return Path(cached)
        # This fails at once with no network, where a download would try again for half a minute.
        size = hub.get_hf_file_metadata(hub.hf_hub_url(repository, file_name)).size or 0
        for make_way in before_download:
            make_way()
        log.warning("Downloading %s of %s (%.0f MB), once", file_name, repository, size / 1e6)
        return Path(hub.hf_hub_download(repository, file_name))
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise UnavailableError(
            f"cannot download the model's weights ({type(error).__name__}); connect once, "
            f"or {remedy}, or use the model `paper`, which needs none"
        ) from None

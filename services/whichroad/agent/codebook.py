"""Which descriptor a vehicle makes."""

import logging

from libdescriptor.codebook import Codebook
from libdescriptor.errors import UnavailableError
from whichroad.models.files import NO_DOWNLOAD, open_model

_BEST_THAT_FITS = "default-mobilenet"  # in the agent's 250 MB, which `default` alone nearly fills

log = logging.getLogger(__name__)


def codebook_on_board(model: str | None, *, has_camera: bool) -> Codebook:
    """Loaded, if there is a camera. Raises UnavailableError only for a model that was asked for."""
    codebook = open_model(model or _BEST_THAT_FITS).codebook
    try:
        _ = has_camera and codebook.pooler
    except UnavailableError as error:
        if model:
            raise
        # A vehicle may start with no signal, and must record its drive all the same.
        log.warning("Using `%s` until the next start, not `%s`: %s", NO_DOWNLOAD, _BEST_THAT_FITS, error)
        return open_model(NO_DOWNLOAD).codebook
    return codebook

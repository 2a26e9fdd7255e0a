"""Getting a model's weights in a service, which can neither stop for a download nor give up after one."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import cached_property
from threading import Thread

from libdescriptor.errors import UnavailableError
from whichroad.models.files import NO_DOWNLOAD, ModelLookup, open_model
from whichroad.stages.classifier.model import Model

# Frames expire after a day, and their fixes with them. Long before that, a weaker model is the lesser harm.
MAX_WAIT_S = 3600
_RETRY_S = 30
_LOADING_S = 3  # enough for weights that are already converted

log = logging.getLogger(__name__)


@dataclass
class _Attempt:
    started_s: float
    done: Future[object] = field(default_factory=Future)


class Fetcher:
    """Loads each descriptor in a thread, when the first frame needs it. For use by one thread."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._attempts: dict[str, _Attempt] = {}  # the latest, by model id
        self._wanted_since_s: dict[str, float] = {}

    def when_ready(self, models: ModelLookup) -> ModelLookup:
        """A lookup that raises UnavailableError, so that the batch waits, until its model can describe."""
        return lambda codebook: (model := models(codebook)) and self._ready(model)

    def _ready(self, model: Model) -> Model:
        now_s, attempt = self._clock(), self._attempts.get(model.id)
        is_first = attempt is None
        if attempt is None or (_has_failed(attempt) and now_s - attempt.started_s >= _RETRY_S):
            attempt = self._attempts[model.id] = _Attempt(now_s)
            Thread(target=_load, args=(model, attempt.done, is_first), daemon=True).start()
        wait([attempt.done], _LOADING_S if is_first else 0)
        if attempt.done.done() and not _has_failed(attempt):
            return model
        if now_s - self._wanted_since_s.setdefault(model.id, now_s) > MAX_WAIT_S:
            return self._stand_in
        cause = attempt.done.exception() if attempt.done.done() else "its weights are being fetched"
        raise UnavailableError(f"frames wait for model {model.id}, and their fixes are kept: {cause}")

    @cached_property
    def _stand_in(self) -> Model:
        log.error("Frames have waited an hour, so `%s` describes them until the weights come", NO_DOWNLOAD)
        return open_model(NO_DOWNLOAD)


def _has_failed(attempt: _Attempt) -> bool:
    return attempt.done.done() and attempt.done.exception() is not None


def _load(model: Model, done: Future[object], is_first: bool) -> None:
    started_s = time.monotonic()
    try:
        done.set_result(model.codebook.pooler)
    except Exception as error:
        done.set_exception(error)
        if is_first and time.monotonic() - started_s > _LOADING_S:  # or the worker reports it
            log.error("%s", error)

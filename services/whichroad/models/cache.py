"""Models in Redis under their content hash, with a copy in each process.

An activation says which model reads a codebook, and the one with the highest rank (its time) is used. Merging
keeps the higher rank, so any process can restore Redis after a flush, and none can undo a later activation.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from threading import Event, RLock
from typing import Any, NamedTuple

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from libdescriptor.errors import DescriptorError
from whichroad.errors import InputError, Unavailable
from whichroad.runtime import metrics
from whichroad.runtime.clock import now_ms
from whichroad.stages.classifier.model import Model

FRAMES = ""  # in place of a codebook id: the key of the model for frames that name no codebook
SYNC_EVERY_S = 1.0
_TIMEOUT_S = 3

log = logging.getLogger(__name__)


class Activation(NamedTuple):
    rank: int  # when it was made, in ms; 0 for a fallback that nobody activated, which any activation beats
    model: str


class ModelCache:
    """Thread-safe. Methods that reach Redis raise Unavailable."""

    def __init__(self, url: str, prefix: str) -> None:
        try:
            self._redis: Any = redis.Redis.from_url(
                url, socket_timeout=_TIMEOUT_S, socket_connect_timeout=_TIMEOUT_S, retry=Retry(NoBackoff(), 1)
            )
        except ValueError as error:
            raise InputError(f"--redis: {error}; give a URL such as redis://localhost:6379") from None
        self._prefix, self._ranks_key, self._names_key = prefix, f"{prefix}activations", f"{prefix}models"
        self._copies: dict[str, Model] = {}
        self._names: dict[str, str] = {}
        self._active: dict[str, Activation] = {}  # replaced, never changed, so that reading needs no lock
        self._changing, self._syncing = RLock(), RLock()

    def seed(self, models: Mapping[str, Model]) -> None:
        """Register this process's own models, by name, as fallbacks. The first also describes frames."""
        for name, model in models.items():
            self._copies[model.id], self._names[model.id] = model, name
            self.learn({key: Activation(0, model.id) for key in (model.codebook.id, FRAMES)})

    def learn(self, activations: Mapping[str, Activation]) -> None:
        with self._changing:
            known = self._active
            self._active = known | {
                codebook: new
                for codebook, new in activations.items()
                if codebook not in known or (new.rank and new > known[codebook])
            }
            _report_change(known, self._active)

    @property
    def active(self) -> Mapping[str, Activation]:
        """The activation of each codebook id, as of the last sync. It does not reach Redis."""
        return self._active

    def model(self, model_id: str) -> Model:
        if model_id not in self._copies:
            with self._reaching_redis():
                data = self._redis.get(self._key(model_id))
            try:
                model = Model.from_bytes(data or b"")
            except DescriptorError:
                model = None
            if model is None or model.id != model_id:
                fault = "does not match its hash" if data else "is missing"
                raise Unavailable(f"model {model_id} {fault} in Redis; publish it again, or activate another")
            self._copies[model_id] = model
        return self._copies[model_id]

    def publish(self, model: Model, name: str) -> None:
        """Store a model. It is used without being activated only if its codebook has no model yet."""
        with self._reaching_redis():
            self._redis.set(self._key(model.id), model.to_bytes())
            self._redis.hset(self._names_key, model.id, name)
            if model.codebook.id not in self._stored_activations():
                self._redis.zadd(self._ranks_key, {f"{model.codebook.id}:{model.id}": 0}, nx=True)

    def activate(self, model: Model) -> None:
        """Use this model from now on, for its codebook's descriptors and for frames that name none."""
        with self._reaching_redis():
            rank = max([now_ms(), *(it.rank + 1 for it in self._stored_activations().values())])
            self._redis.zadd(
                self._ranks_key, {f"{key}:{model.id}": rank for key in (model.codebook.id, FRAMES)}
            )

    def published(self) -> dict[str, str]:
        """The name of each model in Redis, by its id."""
        with self._reaching_redis():
            return {key.decode(): name.decode() for key, name in self._redis.hgetall(self._names_key).items()}

    def sync(self) -> None:
        """Take newer activations from Redis, and write back the activations and models that it lost."""
        with self._syncing, self._reaching_redis():
            stored = self._stored_activations()
            self.learn(stored)
            active = self._active
            lost = {
                f"{codebook}:{own.model}": own.rank
                for codebook, own in active.items()
                if codebook not in stored or own.rank > stored[codebook].rank
            }
            published = self.published()
            self._names |= published
            for model in list(self._copies.values()):
                if not self._redis.exists(self._key(model.id)):  # Redis may evict it and keep its name
                    self._redis.set(self._key(model.id), model.to_bytes())
                if model.id not in published:
                    self._redis.hsetnx(self._names_key, model.id, self._names.get(model.id, ""))
            if lost:
                self._redis.zadd(self._ranks_key, lost, gt=True)

    def first_sync(self) -> None:
        """Call it before the first batch, so that this gets the active model. An outage is ignored."""
        with suppress(Unavailable):
            self.sync()

    def for_recording(self) -> dict[str, bytes]:
        """The active models' files by id, with the one for frames first. Empty if Redis is down."""
        try:
            with self._reaching_redis():
                active = sorted(self._stored_activations().items())
            return {it.model: self.model(it.model).to_bytes() for _, it in active}
        except Unavailable as error:
            log.warning("The recording holds no model. %s", error)
            return {}

    def in_force(self, codebook: str) -> Model | None:
        """For a process that does not keep syncing. None if Redis knows no such model, or is down."""
        with suppress(Unavailable), self._reaching_redis():
            if activation := self._stored_activations().get(codebook):
                return self.model(activation.model)
        return None

    def keep_syncing(self, service: str, stop: Event) -> None:
        """Sync until `stop`. Run it in a thread, so that a Redis that hangs delays no batch."""
        trouble = ""
        while True:
            was, is_up = trouble, False
            try:
                self.sync()
                is_up = True
                for activation in self._active.values():
                    self.model(activation.model)
                trouble = ""
            except Unavailable as error:
                trouble = str(error)
            if trouble != was:
                log.warning("%s", trouble or "The model cache is whole again")
            metrics.REDIS_UP.labels(service).set(is_up)
            if stop.wait(SYNC_EVERY_S):
                return

    def _stored_activations(self) -> dict[str, Activation]:
        ranked = self._redis.zrange(self._ranks_key, 0, -1, withscores=True)
        entries = [(member.decode().split(":"), rank) for member, rank in ranked]
        return {codebook: Activation(int(rank), model) for (codebook, model), rank in entries}

    def _key(self, model_id: str) -> str:
        return f"{self._prefix}model:{model_id}"

    @contextmanager
    def _reaching_redis(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise Unavailable(f"Redis: {str(error).rstrip('.')}; check that it is up, and --redis") from error


def _report_change(before: Mapping[str, Activation], after: Mapping[str, Activation]) -> None:
    """Update the model metric at once: operators watch it to know that a roll-back has arrived."""
    for codebook, new in after.items():
        old = before.get(codebook)
        if old is None or old.model != new.model:
            metrics.MODEL.labels(codebook or "frames", new.model).set(1)
            if old:
                metrics.MODEL.remove(codebook or "frames", old.model)

"""A camera stage on the models that are in force."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import msgspec

from whichroad.messages.observations import Observations
from whichroad.messages.stage import Stage, State, Step
from whichroad.models.cache import Activation, ModelCache
from whichroad.models.files import ModelLookup
from whichroad.stages.classifier.model import Model

_decode = msgspec.msgpack.Decoder(Activation).decode


@dataclass(frozen=True)
class CachedStage:
    """The activations are the stage's state, so they are checkpointed with its position.

    A worker that takes over never falls back to an older model, even if Redis is down or was flushed.
    """

    build: Callable[[ModelLookup], Stage[Observations, Observations]]
    models: ModelCache

    def __call__(self, batch: Observations, state: State, /) -> Step[Observations]:
        self.models.learn({codebook: _decode(stored) for codebook, stored in state.items()})
        active = dict(self.models.active)
        ask_redis = cache(self.models.sync)  # once a batch at most

        def lookup(codebook: str) -> Model | None:
            if codebook not in active:
                ask_redis()  # only Redis can say that nobody has it
                if codebook not in self.models.active:
                    return None
                active[codebook] = self.models.active[codebook]
            return self.models.model(active[codebook].model)

        step = self.build(lookup)(batch, {})
        stored = {codebook: msgspec.msgpack.encode(it) for codebook, it in active.items() if it.rank}
        return replace(step, state={key: value for key, value in stored.items() if state.get(key) != value})

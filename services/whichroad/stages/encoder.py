"""The encoder stage."""

from collections.abc import Callable
from dataclasses import dataclass

from libdescriptor.codebook import Codebook
from whichroad.messages.observations import Observations, View
from whichroad.messages.stage import State, Step
from whichroad.messages.views import Refinement


@dataclass(frozen=True)
class Encoder:
    codebooks: Callable[[str], Codebook | None]  # by id

    def __call__(self, batch: Observations, state: State, /) -> Step[Observations]:
        refinement = Refinement(batch)
        for codebook, named in refinement.by_codebook(View.FEATURES, self.codebooks):
            rows, features = refinement.payloads(named, 4 * codebook.feature_count)
            codes = codebook.encode(features.view("<f4"))
            refinement.set(
                rows, view=View.DESCRIPTOR, payload=codes.view(f"V{codebook.code_bytes}")[:, 0].astype(object)
            )
        return refinement.step()

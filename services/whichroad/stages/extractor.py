"""The extractor stage."""

from collections.abc import Callable
from dataclasses import dataclass

from libdescriptor.codebook import Codebook
from libdescriptor.errors import DescriptorError, OversizedError
from whichroad.messages.observations import Observations, View
from whichroad.messages.stage import State, Step
from whichroad.messages.views import Refinement


@dataclass(frozen=True)
class Extractor:
    codebooks: Callable[[str], Codebook | None]  # by id; "" asks for the one for frames that name none

    def __call__(self, batch: Observations, state: State, /) -> Step[Observations]:
        refinement = Refinement(batch)
        for codebook, rows in refinement.by_codebook(View.FRAME, self.codebooks):
            for row in rows.tolist():
                try:
                    features = codebook.features(batch.payload[row] or b"").astype("<f4")
                except OversizedError as error:
                    refinement.refuse(row, "oversized_view", str(error))
                except DescriptorError as error:
                    refinement.refuse(row, "corrupt_view", str(error))
                else:
                    refinement.set(row, view=View.FEATURES, payload=features.tobytes(), codebook=codebook.id)
        return refinement.step()

"""The contract of a stage: synchronous and pure, with no clock and no I/O."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from whichroad.messages.observations import Observations

In_contra = TypeVar("In_contra", contravariant=True)
Out_co = TypeVar("Out_co", covariant=True)

State = Mapping[str, bytes]


@dataclass(frozen=True)
class Reject:
    """Input that a stage could not use, kept as it came so that it can be sent again."""

    reason: str  # one of a few fixed words, fit for a metric's label, such as "corrupt_view"
    detail: str
    record: Observations | bytes  # one row, or the bytes of a record that did not decode


@dataclass(frozen=True)
class Step(Generic[Out_co]):
    """All that one batch gave. A bus commits it whole or not at all."""

    output: Out_co
    state: Mapping[str, bytes | None] = field(default_factory=dict)  # changed keys only; None deletes
    rejects: Sequence[Reject] = ()
    # Vehicles whose new state would follow again from their rows of this batch, and that got nothing but
    # answers. A bus may store those rows in its place; see `Delivery.is_answered`.
    repeatable: Set[str] = frozenset()

    def apply_to(self, state: dict[str, bytes]) -> None:
        for key, value in self.state.items():
            if value is None:
                state.pop(key, None)
            else:
                state[key] = value


class Stage(Protocol[In_contra, Out_co]):
    def __call__(self, batch: In_contra, state: State, /) -> Step[Out_co]:
        """`state` holds every vehicle of the batch's partition. The result must not depend on batch size."""

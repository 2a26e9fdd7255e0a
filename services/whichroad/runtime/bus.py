"""The contract between the worker loop and a transport."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from whichroad.messages.stage import Reject, State, Step

In = TypeVar("In")
Out_contra = TypeVar("Out_contra", contravariant=True)

# The key of a state in which records are queued (see fairness.py). While it is there, a bus delivers even
# empty batches. Its value is, in decimal, the `start` of the oldest delivery that has records in the queue.
QUEUE_START = "\0queue"


@dataclass(frozen=True)
class Delivery(Generic[In]):
    """A partition's next batch, with the state that its last commit left."""

    batch: In
    state: State
    position: int  # where to resume once this batch is committed
    partition: int = 0
    undecodable: Sequence[Reject] = ()
    start: int = 0  # rises from batch to batch; on Kafka, the offset at which this one began
    undecodable_keys: Sequence[str] = ()  # their vehicles, where the bus knows them
    # The batch was answered before a restart, and comes again only to bring the state up to date.
    is_answered: bool = False


class Bus(Protocol[In, Out_contra]):
    def poll(self) -> Sequence[Delivery[In]]:
        """At most one delivery for each partition. May wait briefly, and is empty when nothing came."""

    def commit(self, delivery: Delivery[In], step: Step[Out_contra]) -> None:
        """Store the step's output, state and rejects and the delivery's position: all of them or none.

        A delivery that was not committed comes again, to this bus or to the one that takes over from it.
        """

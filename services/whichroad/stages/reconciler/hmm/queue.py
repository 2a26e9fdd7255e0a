"""The search's priority queue: a binary heap in a fixed array, since a kernel cannot allocate."""

from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.hmm.records import Search


@kernel
def push(search: Search, label: int, priority: float) -> None:
    queue = search.queue
    search.queue_count += 1
    at = search.queue_count
    while at > 1 and queue[at >> 1].priority > priority:
        queue[at] = queue[at >> 1]
        at >>= 1
    queue[at].priority, queue[at].label = priority, label


@kernel
def pop(search: Search) -> tuple[int, float]:
    """Takes out the label of least priority, and returns both."""
    queue, count = search.queue, search.queue_count - 1
    first = queue[1].label, queue[1].priority
    priority, label = queue[count + 1].priority, queue[count + 1].label
    search.queue_count = count
    at = 1
    while 2 * at <= count:
        child = 2 * at + (queue[2 * at + 1].priority < queue[2 * at].priority)
        if queue[child].priority >= priority:
            break
        queue[at] = queue[child]
        at = child
    queue[at].priority, queue[at].label = priority, label
    return first

"""Finding, adding and dropping the samples of a window."""

from whichroad.messages.observations import NO_SCENE
from whichroad.stages.reconciler.compiled import kernel
from whichroad.stages.reconciler.hmm.records import MAX_COLUMNS, NO_COLUMN, Beam, Column, Window
from whichroad.stages.reconciler.model.records import NO_FIX, Sample


@kernel
def column_of(window: Window, index: int) -> Column:
    """That of the last weighed fix at or before a sample. There must be one."""
    return window.columns[window.column_at[index]]


@kernel
def beam_at(window: Window, index: int) -> Beam:
    """The latest at a sample, which is the origin until a fix has been weighed."""
    if index < 0 or window.column_at[index] == NO_COLUMN:
        return window.origin
    return column_of(window, index).beam


@kernel
def number_column(window: Window, index: int) -> None:
    """Sets `column_at` of a sample, from that of the one before."""
    before = window.column_at[index - 1] if index else NO_COLUMN
    window.column_at[index] = (before + 1) % MAX_COLUMNS if window.samples[index].is_weighed else before


@kernel
def count_columns(window: Window, index: int) -> int:
    """How many columns follow that of sample 0, up to a sample's."""
    return (window.column_at[index] - window.column_at[0]) % MAX_COLUMNS


@kernel
def last_weighed(window: Window, index: int) -> int:
    """The last weighed sample at or before `index`, or -1."""
    while index >= 0 and not window.samples[index].is_weighed:
        index -= 1
    return index


@kernel
def next_weighed(window: Window, index: int, last: int) -> int:
    """The first weighed sample from `index` to `last`, or -1."""
    while index <= last and not window.samples[index].is_weighed:
        index += 1
    return index if index <= last else -1


@kernel
def forget_from(window: Window, index: int) -> None:
    """Drops the columns from a sample on, to be built again. The origin's is never dropped."""
    if index < window.reached:
        window.built = window.reached = max(min(window.built, index), min(window.origin.count, 1))


@kernel
def _place_of(window: Window, time_ms: int) -> tuple[int, bool]:
    """The index that a sample of this time has or would get, and whether there is one."""
    index = window.count
    while index and window.samples[index - 1].time_ms >= time_ms:
        index -= 1
    return index, index < window.count and window.samples[index].time_ms == time_ms


@kernel
def is_duplicate(window: Window, new: Sample) -> bool:
    """Whether the window has a sample of the same time, to which this one adds neither a fix nor a view."""
    index, is_taken = _place_of(window, new.time_ms)
    old = window.samples[index]
    return is_taken and not _adds_fix(old, new) and not _adds_view(old, new)


@kernel
def _adds_fix(old: Sample, new: Sample) -> bool:
    return old.lat == NO_FIX and new.lat != NO_FIX


@kernel
def _adds_view(old: Sample, new: Sample) -> bool:
    return old.scene == NO_SCENE and new.scene != NO_SCENE


@kernel
def insert(window: Window, new: Sample) -> tuple[int, bool]:
    """Adds a sample in time order, or merges it into the one of its time.

    Returns its index, and whether it had a fix that was left out because that one has its own.
    """
    samples, (index, is_taken) = window.samples, _place_of(window, new.time_ms)
    forget_from(window, index)
    if not is_taken:
        for k in range(window.count, index, -1):
            samples[k] = samples[k - 1]
        samples[index] = new
        window.count += 1
        return index, False
    old = samples[index]
    if _adds_view(old, new):
        old.scene, old.certainty, old.view_digest = new.scene, new.certainty, new.view_digest
        old.highway, old.tunnel = new.highway, new.tunnel
    if not _adds_fix(old, new):
        return index, new.lat != NO_FIX
    old.lat, old.lon, old.is_listed = new.lat, new.lon, True
    old.speed, old.heading, old.accuracy_m = new.speed, new.heading, new.accuracy_m
    return index, False


@kernel
def advance(window: Window, first: int) -> None:
    """Drops the samples before `first`, whose beam becomes the origin."""
    window.origin = beam_at(window, first)
    window.count -= first
    for k in range(window.count):
        window.samples[k], window.column_at[k] = window.samples[k + first], window.column_at[k + first]
    window.samples[0].is_weighed = window.origin.count > 0
    window.built, window.reached = window.built - first, window.reached - first


@kernel
def restart(window: Window) -> None:
    """Forgets the lattice and its origin, so that it starts afresh at the first fix."""
    window.origin.count = window.built = window.reached = 0

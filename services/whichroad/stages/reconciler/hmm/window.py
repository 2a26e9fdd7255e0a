"""A window: samples in time order that wait for their final answer."""

from whichroad.messages.observations import NO_SCENE
from whichroad.stages.reconciler.compiled import Record, kernel
from whichroad.stages.reconciler.model.records import ANCHOR, NO_FIX, NOT_GIVEN, UNLISTED
from whichroad.stages.reconciler.workspace import RING

TRIP_GAP_MS = 30 * 60_000

_LEAST_GAP_S = 20.0
_CERTAIN_GAP_S = 180.0
_GAP_INTERVALS = 2.5


@kernel
def column_of(window: Record, index: int) -> Record:
    return window["columns"][(window["shift"] + index) % RING]


@kernel
def last_fix(window: Record, index: int) -> int:
    """The last sample with a fix at or before `index`, or -1."""
    while index >= 0 and window["samples"][index]["lat"] == NO_FIX:
        index -= 1
    return index


@kernel
def next_fix(window: Record, index: int, stop: int) -> int:
    """The first sample with a fix from `index` up to `stop`, or -1."""
    while index < stop and window["samples"][index]["lat"] == NO_FIX:
        index += 1
    return index if index < stop else -1


@kernel
def is_anchor(window: Record, index: int) -> bool:
    return bool(window["samples"][index]["scene"] == ANCHOR)


@kernel
def make_anchor(sample: Record, place: Record) -> None:
    sample["time_ms"], sample["lat"], sample["lon"] = place["time_ms"], place["lat"], place["lon"]
    sample["edge"], sample["scene"] = place["edge"], ANCHOR
    sample["speed"], sample["heading"], sample["accuracy_m"] = NOT_GIVEN, NOT_GIVEN, 0


@kernel
def profile_at(window: Record, index: int) -> Record:
    fix = last_fix(window, index)
    return column_of(window, fix)["beam"]["profile"] if fix >= 0 else window["origin"]["profile"]


@kernel
def is_gap(profile: Record, seconds: float) -> bool:
    return bool(seconds >= min(max(_LEAST_GAP_S, _GAP_INTERVALS * profile["interval_s"]), _CERTAIN_GAP_S))


@kernel
def starts_trip(window: Record, first: int, index: int) -> bool:
    """Whether sample `index` is not of the trip that runs from sample `first` up to it."""
    for k in (index - 1, index):
        if is_anchor(window, k) and window["samples"][k]["lat"] == NO_FIX:
            return True
    fix = last_fix(window, index - 1)
    since = fix if fix >= first else index - 1
    return bool(window["samples"][index]["time_ms"] - window["samples"][since]["time_ms"] > TRIP_GAP_MS)


@kernel
def forget_from(window: Record, index: int) -> None:
    """Drops the columns from `index` on. That of a settled first sample can never be built again."""
    if index < window["reached"]:
        window["whole"] = window["reached"] = max(
            min(window["whole"], index), min(window["origin"]["count"], 1)
        )


@kernel
def insert(window: Record, sample: Record) -> tuple[int, bool]:
    """Returns the sample's index, and whether it brought nothing but what was already there."""
    samples, index = window["samples"], window["count"]
    while index and samples[index - 1]["time_ms"] > sample["time_ms"]:
        index -= 1
    if index and samples[index - 1]["time_ms"] == sample["time_ms"]:
        return index - 1, _merge(window, index - 1, sample)
    for k in range(window["count"], index, -1):
        samples[k] = samples[k - 1]
    samples[index] = sample
    window["count"] += 1
    forget_from(window, index)
    return index, False


@kernel
def _merge(window: Record, index: int, new: Record) -> bool:
    old = window["samples"][index]
    adds_fix = old["lat"] == NO_FIX and new["lat"] != NO_FIX
    adds_view = old["scene"] == NO_SCENE and new["scene"] != NO_SCENE
    if adds_fix:
        old["lat"], old["lon"], old["edge"] = new["lat"], new["lon"], new["edge"]
        old["speed"], old["heading"], old["accuracy_m"] = new["speed"], new["heading"], new["accuracy_m"]
    if adds_view:
        old["scene"], old["certainty"], old["digest"] = new["scene"], new["certainty"], new["digest"]
        old["highway"], old["tunnel"] = new["highway"], new["tunnel"]
    if adds_fix or adds_view:
        forget_from(window, index)
    return bool(not adds_fix and new["edge"] != UNLISTED and (new["lat"] != NO_FIX or not adds_view))


@kernel
def drop_first(window: Record, count: int) -> None:
    window["count"] -= count
    for k in range(window["count"]):
        window["samples"][k] = window["samples"][k + count]
    window["shift"] = (window["shift"] + count) % RING
    window["whole"], window["reached"] = max(window["whole"] - count, 0), max(window["reached"] - count, 0)


@kernel
def restart(window: Record) -> None:
    """Forgets the lattice, so that it starts afresh at the first sample."""
    window["origin"]["count"] = window["whole"] = window["reached"] = 0
    window["cursor"]["hypothesis"] = -1

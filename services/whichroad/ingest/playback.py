"""A recording's observations, a time range of them, and at a chosen pace."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from libdescriptor.errors import DescriptorError
from whichroad.errors import InputError
from whichroad.ingest.sorting import by_vehicle_and_time
from whichroad.messages import topics
from whichroad.messages.observations import END_OF_INPUT, Kind, Observations, View
from whichroad.messages.recording import Recorded, Recording, in_batches
from whichroad.messages.routes import Routes
from whichroad.models.files import own_models
from whichroad.results.spill import RUN_ROWS
from whichroad.stages.classifier.model import Model

_IMAGES_IN_MEMORY = 4000
_SHORTEST_WAIT_S = 0.05  # records closer than this travel in one batch


@dataclass
class Playback:
    """Iterate once. Ticks and the pieces of repairs are left out, since they add no observation.

    The range is of the observations' own times. An erasure is played wherever it lies. `speed` is a
    multiple of the pace at which the records arrived; None is flat out.
    """

    recording: Recording
    topic: topics.Topic
    start_ms: int | None = None
    end_ms: int | None = None
    speed: float | None = None
    model: Model | None = None  # classifies its codebook's views afresh
    _classified_afresh: int = field(default=0, init=False)
    samples: int = field(default=0, init=False)
    undecodable: int = field(default=0, init=False)
    _unended: dict[str, tuple[int, int]] = field(default_factory=dict, init=False)

    def __iter__(self) -> Iterator[Observations]:
        messages = self.recording.messages(self.topic.name, by_arrival=self.speed is not None)
        origin_s: float | None = None
        for group in self._groups(messages):
            batch = self._in_range(self._decode(group))
            if not len(batch):
                continue
            if self.speed is not None and (batch.kind == Kind.SAMPLE).any():
                due_s = group[0].arrival_ms / 1000 / self.speed
                origin_s = time.monotonic() - due_s if origin_s is None else origin_s
                time.sleep(max(0.0, origin_s + due_s - time.monotonic()))
            self._note(batch)
            yield self._for_model(batch, self.model) if self.model else batch

    def to_the_end(self) -> Iterator[Observations]:
        """The observations by vehicle and time, and with end markers that make every route final."""
        images = self.topic in (topics.FRAMES, topics.FEATURES)
        yield from by_vehicle_and_time(self, _IMAGES_IN_MEMORY if images else RUN_ROWS)
        self.require_samples()

    def as_it_came(self) -> Iterator[Observations]:
        """The observations in order of arrival, and then the end markers."""
        yield from self
        yield self._ends()

    @property
    def entry(self) -> topics.Topic:
        """Where the observations join the flow."""
        if self.topic in (topics.SCENES, topics.ROUTES):
            return topics.DESCRIPTORS if self.model else topics.SCENES
        return self.topic

    def models(self) -> list[Model]:
        """The one for frames first. Of several for one codebook, the first counts."""
        chosen = [self.model] if self.model else []
        return [*chosen, *recorded_models(self.recording), *own_models("default").values()]

    def _for_model(self, batch: Observations, model: Model) -> Observations:
        ours = (batch.codebook == model.codebook.id) | (batch.view == View.FRAME)
        self._classified_afresh += int(ours.sum())
        view = np.where(ours, np.minimum(batch.view, View.DESCRIPTOR), batch.view).astype(np.uint8)
        return batch.with_columns(view=view)

    def _ends(self) -> Observations:
        """An end marker for each vehicle that was played and is still on its way."""
        time_ms, received_ms = np.array(list(self._unended.values()), np.int64).reshape(-1, 2).T
        vehicles = list(self._unended)
        return Observations.of(
            len(vehicles),
            vehicle=vehicles,
            kind=Kind.END,
            time_ms=time_ms,
            received_ms=received_ms,
            payload=[END_OF_INPUT],
        )

    def warnings(self) -> Iterator[str]:
        if self.recording.cut_short:
            yield f"{self.recording.path} was cut short; everything before the cut was played"
        if self.undecodable:
            yield f"{self.recording.path}: {self.undecodable:,} malformed records were skipped"

    def require_samples(self) -> None:
        if not self.samples:
            ranged = self.start_ms is not None or self.end_ms is not None
            remedy = " in that time range; widen --from and --until" if ranged else "; record again"
            raise InputError(f"{self.recording.path}: no observations on {self.topic.name}{remedy}")
        if self.model and not self._classified_afresh:
            raise InputError(
                f"{self.recording.path}: no view is of codebook {self.model.codebook.id}, so --model would "
                "change nothing; give a model for the vehicles' codebook, or record frames"
            )

    def _groups(self, messages: Iterable[Recorded]) -> Iterator[list[Recorded]]:
        for batch in in_batches(messages):
            if self.speed is None:
                yield batch
                continue
            beats = np.array([it.arrival_ms for it in batch]) // (1000 * _SHORTEST_WAIT_S * self.speed)
            cuts = [0, *(np.flatnonzero(np.diff(beats)) + 1).tolist(), len(batch)]
            yield from (batch[first:end] for first, end in pairwise(cuts))

    def _decode(self, group: list[Recorded]) -> Observations:
        assert self.topic.codec
        batch: Observations | Routes
        batch, rejects = self.topic.codec.decode(it.record for it in group)
        self.undecodable += len(rejects)
        return batch.observations if isinstance(batch, Routes) else batch

    def _in_range(self, batch: Observations) -> Observations:
        wanted = batch.kind <= Kind.END
        if self.start_ms is not None:
            wanted &= batch.time_ms >= self.start_ms
        if self.end_ms is not None:
            wanted &= batch.time_ms < self.end_ms
        return batch[wanted | (batch.kind == Kind.ERASE)]

    def _note(self, batch: Observations) -> None:
        self.samples += int((batch.kind == Kind.SAMPLE).sum())
        last = dict(zip(batch.vehicle.tolist(), range(len(batch)), strict=True))
        rows = batch[np.fromiter(last.values(), np.int64)]
        times = zip(rows.time_ms.tolist(), rows.received_ms.tolist(), strict=True)
        self._unended.update(zip(last, times, strict=True))
        for vehicle in rows.vehicle[rows.kind != Kind.SAMPLE]:
            del self._unended[vehicle]


def recorded_models(recording: Recording) -> list[Model]:
    try:
        return [Model.from_bytes(data) for data in recording.models.values()]
    except DescriptorError as error:
        raise InputError(f"{recording.path}: its model is damaged ({error})") from None


def playable_topic(recording: Recording, name: str | None = None, *, earliest: bool = False) -> topics.Topic:
    """The named topic, or else the recorded one nearest the reconciler, or the camera if `earliest`."""
    held = [topic for topic in topics.TOPICS.values() if topic.name in recording.topics]
    choices = [topic for topic in held if name in (None, topic.name)]
    if not choices:
        wanted = name or "a topic of observations"
        raise InputError(f"{recording.path}: holds {', '.join(recording.topics)}, but not {wanted}")
    # Routes repeat the observations that they answer, at a greater cost.
    choices = [topic for topic in choices if topic is not topics.ROUTES] or choices
    return choices[0] if earliest else choices[-1]

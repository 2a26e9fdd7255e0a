"""The one table of topics."""

from dataclasses import dataclass
from typing import Any

from whichroad.messages import wire


@dataclass(frozen=True)
class Topic:
    name: str
    holds: str
    codec: wire.Codec[Any] | None
    retention_h: int | None  # None keeps the last record of each key
    batch_bytes: int = 4 * 2**20  # about the most that its reader takes at a time
    gather_ms: int = 0  # how long Kafka lets records collect for its reader, unless they are many


# A batch is some twenty frames, which is already seconds of work.
FRAMES = Topic("frames", "observations as they came in", wire.OBSERVATIONS, 24, batch_bytes=2**18)
FEATURES = Topic("features", "observations with features for frames", wire.OBSERVATIONS, 48)
# Gateways write here all the time. The stages after it go at this pace too, and a batch costs each of them
# as much as a hundred observations.
DESCRIPTORS = Topic("descriptors", "observations with descriptors", wire.OBSERVATIONS, 168, gather_ms=250)
SCENES = Topic("scenes", "observations with scenes", wire.OBSERVATIONS, 168)
# A batch costs the archive two transactions, or as much as two hundred observations.
ROUTES = Topic("routes", "provisional answers and spans of route", wire.ROUTES, 168, gather_ms=500)

TOPICS = {topic.name: topic for topic in (FRAMES, FEATURES, DESCRIPTORS, SCENES, ROUTES)}

DEAD_LETTERS = Topic("dead-letters", "what a service could not use, with the reason", None, 168)
REFUSALS = Topic("refusals", "the gateways' counts of unusable fixes and refused requests", None, 168)
EVENTS = Topic("events", "new, revised and retracted events, in JSON", None, 168)
REVOCATIONS = Topic("revocations", "names whose tokens are void up to a time", None, None)

# Records expire or are compacted only once their segment is closed. Managed Kafka may close none sooner.
SEGMENT_H = 4
LONGEST_RETENTION_H = SEGMENT_H + max(topic.retention_h or 0 for topic in (*TOPICS.values(), DEAD_LETTERS))


@dataclass(frozen=True)
class Service:
    name: str
    reads: Topic
    writes: Topic | None

    @property
    def checkpoints(self) -> Topic:
        return Topic(f"{self.name}-checkpoints", f"the {self.name}'s position and state", None, None)


EXTRACTOR = Service("extractor", FRAMES, FEATURES)
ENCODER = Service("encoder", FEATURES, DESCRIPTORS)
CLASSIFIER = Service("classifier", DESCRIPTORS, SCENES)
RECONCILER = Service("reconciler", SCENES, ROUTES)
ARCHIVE = Service("archive", ROUTES, None)

STAGES = (EXTRACTOR, ENCODER, CLASSIFIER, RECONCILER)
SERVICES = (*STAGES, ARCHIVE)
INPUTS = {service.name: service.reads for service in SERVICES}


def source_name(topic: str) -> str:
    """Of the service that reads a user's own topic."""
    return f"source.{topic}"


def input_of(service: str) -> Topic:
    """Where its dead letters go to be tried again. For a source, that is never the user's topic."""
    return INPUTS.get(service) or Topic(f"{service}-retries", "a source's resent dead letters", None, 168)

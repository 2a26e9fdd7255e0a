"""The catalogue of Prometheus metrics. docs/metrics.md is checked against it. No label names a vehicle."""

from dataclasses import dataclass
from typing import Any, TypeVar

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

Metric = TypeVar("Metric", Counter, Gauge, Histogram)

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600)

disable_created_metrics()  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Entry:
    name: str
    kind: str
    labels: tuple[str, ...]
    meaning: str


CATALOGUE: list[Entry] = []


def _metric(kind: type[Metric], name: str, meaning: str, *labels: str) -> Metric:
    entry = Entry(f"whichroad_{name}", kind.__name__.lower(), labels, meaning)
    CATALOGUE.append(entry)
    options: dict[str, Any] = {"buckets": _SECONDS} if entry.kind == "histogram" else {}
    return kind(entry.name, meaning, labels, **options)


# Every worker
RECORDS_IN = _metric(Counter, "records_in_total", "Records taken, ticks aside", "service")
RECORDS_OUT = _metric(
    Counter, "records_out_total", "Observations passed on or answered, ticks aside", "service"
)
REJECTED = _metric(Counter, "records_rejected_total", "Records and views refused", "service", "reason")
BATCH_SECONDS = _metric(Histogram, "batch_seconds", "Time in the stage for one batch", "service")
LATENCY_SECONDS = _metric(
    Histogram, "latency_seconds", "Time from the edge to the end of this stage, sampled", "service"
)
LAST_POLL = _metric(Gauge, "last_poll_timestamp_seconds", "When the worker loop last turned", "service")
HELD = _metric(
    Gauge, "held_partitions", "Partitions that wait, for a `dependency` or the `breaker`", "service", "cause"
)

# Workers on Kafka
LAG = _metric(
    Gauge, "lag_offsets", "Offsets not yet processed; every replica reports all", "service", "partition"
)
PARTITIONS = _metric(Gauge, "owned_partitions", "Partitions that this replica has restored", "service")
COMMIT_SECONDS = _metric(Histogram, "commit_seconds", "Time for one transaction", "service")
RESTORE_SECONDS = _metric(Histogram, "restore_seconds", "Time to take a partition over", "service")
KAFKA_FAILURES = _metric(Counter, "kafka_failures_total", "Failures that made a worker start over", "service")
EXPIRED = _metric(
    Counter, "expired_offsets_total", "Offsets that Kafka deleted before they were read", "service"
)
STATE_KEYS = _metric(
    Gauge, "state_keys", "Keys in this replica's state: the reconciler's vehicles", "service"
)
STATE_BYTES = _metric(Gauge, "state_bytes", "Size of this replica's state", "service")

# The gateway
GATEWAY_OBSERVATIONS = _metric(
    Counter,
    "gateway_observations_total",
    "`stored`, `repeated`, or why unusable; `malformed` counts refused requests",
    "protocol",
    "outcome",
)
GATEWAY_REFUSALS = _metric(Counter, "gateway_refusals_total", "Requests refused, by why", "reason")
DROPPED_CONNECTIONS = _metric(
    Counter, "dropped_connections_total", "Connections closed by a limit of the HTTP server", "reason"
)

# The archive
VEHICLES_TO_REPAIR = _metric(Gauge, "vehicles_to_repair", "Vehicles whose routes wait to be matched again")
VEHICLES_TO_REVISE = _metric(
    Gauge, "vehicles_to_revise", "Vehicles whose mileage and events wait to be derived again"
)
REPLAYED = _metric(Counter, "replayed_observations_total", "Stored observations sent to be matched again")

# Models and map
MODEL = _metric(Gauge, "model_info", "1 for the model in force for each codebook", "codebook", "model")
MAP = _metric(Gauge, "map_info", "1 for the map in use", "map")
REDIS_UP = _metric(Gauge, "redis_up", "Whether Redis answered when last asked", "service")

# What the reconciler finds
ACTIVE_VEHICLES = _metric(Gauge, "active_vehicles", "Vehicles heard in the last 5 to 10 minutes", "partition")
SCENES = _metric(Counter, "scenes_total", "Views by their likeliest scene", "scene")
ANSWERS = _metric(Counter, "answers_total", "Provisional answers by status, such as `unmatched`", "status")
ROLLOVERS = _metric(Counter, "week_rollovers_total", "Times that were 1,024 weeks early, and were mended")
METRES = _metric(
    Counter, "route_meters_total", "Final route by what decided it; `camera` overrode GPS", "evidence"
)
OVERFLOWS = _metric(Gauge, "matcher_overflows", "Times that a buffer of the matcher was too small", "buffer")
CAMERA_OVERRIDES = _metric(Counter, "camera_overrides_total", "Final stretches that the camera decided")
IGNORED_VIEWS = _metric(Counter, "ignored_views_total", "Views of cameras that are not trusted", "camera")

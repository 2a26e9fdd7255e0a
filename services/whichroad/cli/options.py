"""Options that several commands share. Each is also an environment variable."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from whichroad.cli.gathering import gathers
from whichroad.messages.times import parse_time

if TYPE_CHECKING:
    from whichroad.runtime.kafka.cluster import Cluster

DEFAULT_KAFKA = "localhost:9092"
DEFAULT_TOPIC_PREFIX = "whichroad."
DEFAULT_REDIS = "redis://localhost:6379"
LOOPBACK = "127.0.0.1"

Model = Annotated[
    str,
    Option("--model", "-m", envvar="WHICHROAD_MODEL", metavar="M", help="A shipped model's name, or a file."),
]
Map = Annotated[
    Path, Option("--map", envvar="WHICHROAD_MAP", help="An OpenStreetMap extract, or a map from `map build`.")
]
OptionalMap = Annotated[
    Path | None, Option("--map", envvar="WHICHROAD_MAP", help="An extract or a built map, for its roads.")
]
Quiet = Annotated[
    float,
    Option(envvar="WHICHROAD_QUIET", min=1, help="Seconds of silence until a vehicle's tail is published."),
]
Port = Annotated[int, Option(envvar="WHICHROAD_PORT", min=0, max=65535, help="For HTTP; 0 picks a free one.")]
Seed = Annotated[int, Option(envvar="WHICHROAD_SEED", min=0, max=2**31, help="One seed gives one result.")]
Kafka = Annotated[
    str,
    Option(
        "--kafka",
        envvar="WHICHROAD_KAFKA",
        help="Bootstrap servers, as host:port. TLS and SASL are set by the WHICHROAD_KAFKA_* variables.",
    ),
]
TopicPrefix = Annotated[
    str,
    Option(
        "--topic-prefix",
        envvar="WHICHROAD_TOPIC_PREFIX",
        help="Starts the name of every topic, group and Redis key, to keep installations apart.",
    ),
]
Redis = Annotated[
    str, Option("--redis", envvar="WHICHROAD_REDIS", help="URL of the model cache; rediss:// for TLS.")
]
MetricsPort = Annotated[
    int | None,
    Option(
        "--metrics-port",
        envvar="WHICHROAD_METRICS_PORT",
        min=1,
        max=65535,
        help="Serve /metrics, /healthz and /readyz on this port.",
    ),
]
MetricsHost = Annotated[
    str, Option("--metrics-host", envvar="WHICHROAD_METRICS_HOST", help="Address of the metrics port.")
]


def milliseconds(text: str | None, option: str) -> int | None:
    return None if text is None else parse_time(text, option)


def cluster_of(kafka: Kafka = DEFAULT_KAFKA, topic_prefix: TopicPrefix = DEFAULT_TOPIC_PREFIX) -> "Cluster":
    from whichroad.runtime.kafka.cluster import Cluster

    return Cluster.from_environment(kafka, topic_prefix)


uses_kafka = gathers("cluster", cluster_of)

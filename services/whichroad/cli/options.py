"""Options that several commands share. Each is also an environment variable."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_KAFKA = "localhost:9092"
DEFAULT_TOPIC_PREFIX = "whichroad."
DEFAULT_REDIS = "redis://localhost:6379"
LOOPBACK = "127.0.0.1"

Model = Annotated[
    str,
    Option("--model", "-m", envvar="WHICHROAD_MODEL", metavar="M", help="A shipped model's name, or a file."),
]
Map = Annotated[
    Path, Option("--map", envvar="WHICHROAD_MAP", help="An OpenStreetMap extract: .osm.pbf, .osm or .osm.gz.")
]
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

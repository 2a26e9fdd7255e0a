"""Where Kafka is, how to sign in, and what this installation's topics are called."""

import os
import ssl
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import msgspec

from whichroad.errors import InputError
from whichroad.messages.topics import Service, Topic

_Count = Annotated[int, msgspec.Meta(ge=1, le=10_000)]


def _variable(field: str) -> str:
    special = {"bootstrap": "WHICHROAD_KAFKA", "prefix": "WHICHROAD_TOPIC_PREFIX"}
    return special.get(field, f"WHICHROAD_KAFKA_{field.upper()}")


class Cluster(msgspec.Struct, frozen=True, rename=_variable):
    bootstrap: Annotated[str, msgspec.Meta(pattern=r"^[^,/\s]+:\d{1,5}(, ?[^,/\s]+:\d{1,5})*$")]
    prefix: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9._-]{0,200}$")]
    partitions: _Count | None = None  # None takes what the topics have
    replication: _Count | None = None  # None is three, or every broker of a smaller cluster
    session_s: _Count = 10  # a worker that is silent for this long loses its partitions
    protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str | None = None
    password: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None

    @classmethod
    def from_environment(cls, bootstrap: str, prefix: str, variables: Mapping[str, str] = os.environ) -> Self:
        """The other settings have no flags, which keeps passwords out of the process list."""
        settings = {name: value for name, value in variables.items() if value}
        settings |= {_variable("bootstrap"): bootstrap, _variable("prefix"): prefix}
        for field in msgspec.structs.fields(cls):
            name = field.encode_name
            try:
                msgspec.convert(settings.get(name, field.default), field.type, strict=False)
            except msgspec.ValidationError as error:
                raise InputError(f"{name}: {settings[name]!r} will not do; {_EXPECTED[name]}") from error
        cluster = msgspec.convert(settings, cls, strict=False)
        cluster._check_security()
        return cluster

    def for_source(self, bootstrap: str | None) -> Self:
        """The cluster of a user's own topic. Another than ours is never sent our password."""
        ours, theirs = "WHICHROAD_KAFKA", "WHICHROAD_SOURCE_KAFKA"
        given = {name: value for name, value in os.environ.items() if name.startswith(f"{theirs}_") and value}
        variables = {name.replace(theirs, ours): value for name, value in given.items()}
        if not (bootstrap or variables):
            return self
        try:
            return self.from_environment(bootstrap or self.bootstrap, self.prefix, variables)
        except InputError as error:
            raise InputError(str(error).replace(ours, theirs)) from error

    def __repr__(self) -> str:
        return f"Cluster({self.bootstrap!r}, {self.prefix!r})"

    def name_of(self, topic: Topic) -> str:
        return self.prefix + topic.name

    def group_of(self, service: Service) -> str:
        return self.prefix + service.name

    def client_settings(self) -> dict[str, Any]:
        return {
            "bootstrap_servers": self.bootstrap,
            "client_id": "whichroad",
            "security_protocol": self.protocol,
            "ssl_context": self._tls() if self.protocol.endswith("SSL") else None,
            "sasl_mechanism": self.sasl_mechanism,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
        }

    def _check_security(self) -> None:
        """Settings that the protocol ignores would leave a connection less safe than its owner believes."""
        protocol = f"WHICHROAD_KAFKA_PROTOCOL is {self.protocol}"
        if self.protocol.startswith("SASL"):
            if not (self.username and self.password):
                raise InputError(f"{protocol}; set WHICHROAD_KAFKA_USERNAME and WHICHROAD_KAFKA_PASSWORD")
        elif self.username or self.password:
            raise InputError(f"{protocol}, which takes no password; set it to SASL_SSL")
        if self.key_file and not self.cert_file:
            raise InputError("WHICHROAD_KAFKA_KEY_FILE needs its certificate; set WHICHROAD_KAFKA_CERT_FILE")
        if self.protocol.endswith("SSL"):
            self._tls()
        elif self.ca_file or self.cert_file:
            raise InputError(f"{protocol}, which takes no certificate; set it to SSL or SASL_SSL")

    def _tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file)
        except OSError as error:
            files = ", ".join(filter(None, (self.ca_file, self.cert_file, self.key_file)))
            raise InputError(
                f"{files}: {error.strerror}; Kafka's TLS settings must name PEM files"
            ) from error
        return context


_EXPECTED = {
    _variable("bootstrap"): "give host:port, or several with commas between",
    _variable("prefix"): "use letters, digits, dots, hyphens and underscores",
    _variable("partitions"): "give a number from 1 to 10000",
    _variable("replication"): "give a number from 1 to the number of brokers",
    _variable("session_s"): "give whole seconds, within the broker's group.*.session.timeout.ms",
    _variable("protocol"): "use PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL",
    _variable("sasl_mechanism"): "use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512",
}

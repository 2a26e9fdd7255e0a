"""Kafka and Redis behind TLS, passwords and client certificates."""

import pytest

from tests.support.brokers import Redis
from tests.support.processes import free_port
from tests.support.secured import SIGN_INS, cluster_of
from tests.support.servers import or_skip
from tests.support.services import Services


@pytest.fixture
def secured_redis(secured_kafka, tmp_path):
    files, port = secured_kafka.folder, free_port()
    options = ["--requirepass", "right", "--tls-port", port, "--tls-auth-clients", "no"]
    options += ["--tls-cert-file", files / "server.crt", "--tls-key-file", files / "server.key"]
    with or_skip(Redis, tmp_path, *options):
        yield f"rediss://default:right@127.0.0.1:{port}?ssl_ca_certs={files / 'ca.crt'}"


@pytest.mark.parametrize("sign_in", SIGN_INS)
def test_the_services_sign_in(sign_in, secured_kafka, secured_redis, start_stages, fleet, tmp_path):
    settings = secured_kafka.settings(sign_in) | {"WHICHROAD_KAFKA_PARTITIONS": "2"}
    with Services(tmp_path, cluster_of(settings, f"{sign_in}."), secured_redis) as services:
        stages = start_stages(services, **settings)
        services.run("send", fleet.track)
        fleet.assert_same_results(stages.export())
        assert "default" in services.run("model", "list").stdout


@pytest.mark.parametrize(
    ("sign_in", "wrong"),
    [
        *((mechanism, {"PASSWORD": "mistyped"}) for mechanism in SIGN_INS[:3]),
        ("PLAIN", {"CA_FILE": ""}),
        ("certificate", {"CERT_FILE": "", "KEY_FILE": ""}),
        ("certificate", {"CERT_FILE": "stranger.crt", "KEY_FILE": "stranger.key"}),
        ("certificate", {"KEY_FILE": "stranger.key"}),
    ],
)
def test_a_wrong_sign_in_is_one_line_without_the_password(
    sign_in, wrong, secured_kafka, fleet, tmp_path, monkeypatch
):
    monkeypatch.chdir(secured_kafka.folder)
    settings = secured_kafka.settings(sign_in)
    services = Services(tmp_path, cluster_of(settings, "refused."))
    settings |= {f"WHICHROAD_KAFKA_{name}": value for name, value in wrong.items()}
    refused = services.run("send", fleet.track, check=False, **settings)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1), refused.stderr
    assert "TLS" in refused.stderr and "mistyped" not in refused.stderr

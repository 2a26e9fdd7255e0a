"""Kafka and Redis behind TLS and passwords."""

import subprocess

import pytest

from tests.support.brokers import Kafka, Redis
from tests.support.processes import free_port
from tests.support.servers import or_skip
from tests.support.services import Services
from whichroad.runtime.kafka.cluster import Cluster

pytestmark = pytest.mark.slow


def openssl(folder, arguments):
    subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)


def test_the_services_sign_in_over_tls(start_stages, fleet, tmp_path):
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    openssl(tmp_path, f"req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem {names}")
    openssl(tmp_path, "pkcs12 -export -in cert.pem -inkey key.pem -out store.p12 -passout pass:secret")
    certificate, kafka_port, redis_port = tmp_path / "cert.pem", free_port(), free_port()
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_fleet="right";'
    broker = {
        "listeners": f"PLAINTEXT://127.0.0.1:{{port}},SASL_SSL://127.0.0.1:{kafka_port}",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
        "ssl.keystore.location": tmp_path / "store.p12",
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.password": "secret",
    }
    tls = ["--tls-port", redis_port, "--tls-auth-clients", "no"]
    tls += ["--tls-cert-file", certificate, "--tls-key-file", tmp_path / "key.pem"]
    redis_url = f"rediss://127.0.0.1:{redis_port}?ssl_ca_certs={certificate}"
    with (
        or_skip(Kafka, tmp_path, settings=broker),
        or_skip(Redis, tmp_path, *tls),
        Services(tmp_path, Cluster(f"127.0.0.1:{kafka_port}", "secured.", 2), redis_url) as services,
    ):
        signed_in = {
            "PROTOCOL": "SASL_SSL",
            "USERNAME": "fleet",
            "PASSWORD": "right",
            "CA_FILE": str(certificate),
        }
        stages = start_stages(services, **{f"WHICHROAD_KAFKA_{name}": it for name, it in signed_in.items()})
        services.run("send", fleet.track)
        fleet.assert_same_results(stages.export())
        assert "default" in services.run("model", "list").stdout
        for wrong in ({"WHICHROAD_KAFKA_PASSWORD": "mistyped"}, {"WHICHROAD_KAFKA_CA_FILE": ""}):
            refused = services.run("send", fleet.track, check=False, **wrong)
            assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1)
            assert "mistyped" not in refused.stderr

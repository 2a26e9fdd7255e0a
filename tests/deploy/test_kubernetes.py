"""deploy/kubernetes. KEDA itself is not run: `as_keda_resolves` follows a trigger's references as it does."""

import base64
import json
import shutil
import ssl

import pytest
import yaml
from aiokafka import AIOKafkaConsumer, TopicPartition

from tests.support.kubernetes import kubectl_program, manifests_with
from tests.support.processes import ROOT, output_of, wait_until
from tests.support.secured import SIGN_INS, cluster_of
from tests.support.services import Services
from whichroad.cli.options import DEFAULT_TOPIC_PREFIX
from whichroad.messages.observations import Observations
from whichroad.messages.topics import EXTRACTOR, SERVICES
from whichroad.runtime.kafka.loop import run_once
from whichroad.runtime.kafka.publisher import Publisher
from whichroad.runtime.kafka.topics import DEFAULT_PARTITIONS

KEDA_MECHANISMS = {"plaintext": "PLAIN", "scram_sha256": "SCRAM-SHA-256", "scram_sha512": "SCRAM-SHA-512"}
SECRET_FILES = {"CA_FILE": "ca.crt", "CERT_FILE": "tls.crt", "KEY_FILE": "tls.key"}


def by_kind_and_name(objects):
    return {(it["kind"], it["metadata"]["name"]): it for it in objects}


def rendered(folder):
    return by_kind_and_name(yaml.safe_load_all(output_of(kubectl_program(), "kustomize", folder)))


def as_keda_resolves(objects, service):
    """The trigger's metadata, its brokers and its sign-in. What a reference does not find is empty."""

    def data(kind, name):
        found = objects.get((kind, name), {}).get("data", {})
        return {key: base64.b64decode(it).decode() if kind == "Secret" else it for key, it in found.items()}

    scaler = objects["ScaledObject", service]["spec"]
    [container] = objects["Deployment", scaler["scaleTargetRef"]["name"]]["spec"]["template"]["spec"][
        "containers"
    ]
    settings, secret = container["envFrom"]
    environment = data("ConfigMap", settings["configMapRef"]["name"]) | data(
        "Secret", secret["secretRef"]["name"]
    )
    [trigger] = scaler["triggers"]
    sign_in = objects["TriggerAuthentication", trigger["authenticationRef"]["name"]]["spec"]
    found = {it["parameter"]: environment.get(it["name"], "") for it in sign_in["env"]}
    for kind, references in (("ConfigMap", "configMapTargetRef"), ("Secret", "secretTargetRef")):
        found |= {it["parameter"]: data(kind, it["name"]).get(it["key"], "") for it in sign_in[references]}
    brokers = environment[trigger["metadata"]["bootstrapServersFromEnv"]]
    return trigger["metadata"] | found | {"brokers": brokers, "most": scaler["maxReplicaCount"]}


async def committed_offset(trigger, folder):
    """The group's, on the first partition, by a client that knows nothing but the trigger."""
    tls = ssl.create_default_context(cadata=trigger["ca"]) if trigger["tls"] == "enable" else None
    if trigger["cert"]:
        (folder / "keda.pem").write_text(trigger["cert"] + trigger["key"])
        tls.load_cert_chain(folder / "keda.pem")
    async with AIOKafkaConsumer(
        bootstrap_servers=trigger["brokers"],
        group_id=trigger["consumerGroup"],
        enable_auto_commit=False,
        security_protocol="SASL_" * (trigger["sasl"] != "none") + ("SSL" if tls else "PLAINTEXT"),
        ssl_context=tls,
        sasl_mechanism=KEDA_MECHANISMS.get(trigger["sasl"], "PLAIN"),
        sasl_plain_username=trigger["username"],
        sasl_plain_password=trigger["password"],
    ) as consumer:
        return await consumer.committed(TopicPartition(trigger["topic"], 0))


def test_as_shipped_keda_has_a_full_address_and_no_sign_in():
    trigger = as_keda_resolves(rendered(ROOT / "deploy/kubernetes"), "reconciler")
    assert ".svc." in trigger["brokers"]
    assert (trigger["tls"], trigger["sasl"], trigger["most"]) == ("disable", "none", DEFAULT_PARTITIONS)
    assert trigger["topic"] == DEFAULT_TOPIC_PREFIX + "scenes"


def test_the_source_can_be_added_and_gets_what_every_pod_has(tmp_path):
    listing = shutil.copytree(ROOT / "deploy/kubernetes", tmp_path / "copy") / "kustomization.yaml"
    listing.write_text(listing.read_text().replace("sign-in.yaml]", "sign-in.yaml, source.yaml]"))
    objects = rendered(listing.parent)
    [source], [encoder] = (
        objects["Deployment", name]["spec"]["template"]["spec"]["containers"]
        for name in ("source", "encoder")
    )
    assert source == encoder | {"args": ["service", "source"]}


@pytest.mark.parametrize("prefix", [DEFAULT_TOPIC_PREFIX, "", "eu.fleet-"])
def test_keda_follows_the_settings_to_each_services_group_and_topic(prefix, tmp_path):
    settings = {"WHICHROAD_TOPIC_PREFIX": prefix, "WHICHROAD_KAFKA_PARTITIONS": 48}
    settings |= {
        "WHICHROAD_KAFKA_PROTOCOL": "SASL_PLAINTEXT",
        "WHICHROAD_KAFKA_SASL_MECHANISM": "SCRAM-SHA-256",
    }
    objects = rendered(manifests_with(tmp_path / "manifests", **settings))
    scaled = [it["spec"]["scaleTargetRef"]["name"] for it in objects.values() if it["kind"] == "ScaledObject"]
    assert sorted(scaled) == sorted(it.name for it in SERVICES)
    for service in SERVICES:
        trigger = as_keda_resolves(objects, service.name)
        assert (trigger["consumerGroup"], trigger["topic"]) == (
            prefix + service.name,
            prefix + service.reads.name,
        )
        assert (trigger["tls"], trigger["sasl"], trigger["most"]) == ("disable", "scram_sha256", 48)


def test_an_overlay_may_rename_everything_and_change_the_settings(tmp_path):
    manifests_with(tmp_path / "base")
    overlay = {
        "resources": ["base"],
        "namePrefix": "staging-",
        "configMapGenerator": [
            {"name": "whichroad", "behavior": "merge", "literals": ["WHICHROAD_KAFKA_PROTOCOL=SSL"]}
        ],
        "secretGenerator": [{"name": "whichroad-kafka", "literals": ["ca.crt=our CA"]}],
        "replacements": [{"path": "base/follow-settings.yaml"}],
    }
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
    trigger = as_keda_resolves(rendered(tmp_path), "staging-archive")
    assert (trigger["tls"], trigger["ca"], trigger["topic"]) == ("enable", "our CA", "whichroad.routes")


@pytest.mark.slow
@pytest.mark.parametrize("sign_in", SIGN_INS)
def test_a_real_api_server_takes_it_and_keda_can_read_the_lag(
    sign_in, kubectl, secured_kafka, redis_url, tmp_path
):
    namespace = sign_in.lower()
    settings = secured_kafka.settings(sign_in)
    settings |= {"WHICHROAD_TOPIC_PREFIX": f"{namespace}-keda.", "WHICHROAD_KAFKA_PARTITIONS": "1"}
    secret = {"WHICHROAD_TOKEN": "a-token", "WHICHROAD_DATABASE": "postgresql://somewhere"}
    secret |= {name: it for name, it in settings.items() if name.endswith(("USERNAME", "PASSWORD"))}
    files = {key: settings.get(f"WHICHROAD_KAFKA_{name}") for name, key in SECRET_FILES.items()}
    public = {name: it for name, it in settings.items() if name not in secret}

    def in_namespace(*arguments):
        return kubectl("--namespace", namespace, *arguments)

    kubectl("create", "namespace", namespace)
    kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
    in_namespace(
        "create", "secret", "generic", "whichroad", *(f"--from-literal={k}={v}" for k, v in secret.items())
    )
    in_namespace(
        "create",
        "secret",
        "generic",
        "whichroad-kafka",
        *(f"--from-file={k}={v}" for k, v in files.items() if v),
    )
    in_namespace(
        "apply", "--validate=strict", "--kustomize", manifests_with(tmp_path / "manifests", **public)
    )
    kinds = "deployments,configmaps,secrets,scaledobjects,triggerauthentications"
    stored = by_kind_and_name(json.loads(in_namespace("get", kinds, "--output=json"))["items"])
    assert {name for kind, name in stored if kind == "Deployment"} == {
        "gateway",
        *(it.name for it in SERVICES),
    }

    cluster = cluster_of(settings, settings["WHICHROAD_TOPIC_PREFIX"])
    with Services(tmp_path, cluster, redis_url) as services, Publisher(cluster, tick_s=None) as publisher:
        services.start(EXTRACTOR.name, **settings)
        publisher.publish(Observations.of(7, vehicle="van"))
        trigger = as_keda_resolves(stored, EXTRACTOR.name)
        wait_until(lambda: run_once(committed_offset(trigger, tmp_path)) == 7, "the extractor's offset")

"""Fixtures: one Kafka and one Redis for the whole run, with a prefix of its own for each test."""

import os
import uuid
from contextlib import contextmanager

import pytest

from tests.support.brokers import Kafka, Redis, Unobtainable


@contextmanager
def or_skip(server_type, *arguments, **options):
    try:
        server = server_type(*arguments, **options)
    except Unobtainable as reason:
        pytest.skip(str(reason))
    with server:
        yield server


@pytest.fixture(scope="session")
def kafka_bootstrap(tmp_path_factory):
    if address := os.environ.get("WHICHROAD_TEST_KAFKA"):
        yield address
    else:
        with or_skip(Kafka, tmp_path_factory.mktemp("kafka")) as kafka:
            yield kafka.bootstrap


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    if url := os.environ.get("WHICHROAD_TEST_REDIS"):
        yield url
    else:
        with or_skip(Redis, tmp_path_factory.mktemp("redis")) as redis:
            yield redis.url


@contextmanager
def fresh_cluster(bootstrap, partitions=3):
    """Topics that nobody else uses. On a broker that outlives the run they are deleted afterwards."""
    from whichroad.runtime.kafka import clients
    from whichroad.runtime.kafka.cluster import Cluster
    from whichroad.runtime.kafka.loop import run_once

    cluster = Cluster(bootstrap, f"test-{uuid.uuid4().hex[:8]}.", partitions)

    async def delete_topics():
        async with clients.admin(cluster) as admin:
            if names := [name for name in await admin.list_topics() if name.startswith(cluster.prefix)]:
                await admin.delete_topics(names)

    try:
        yield cluster
    finally:
        if bootstrap == os.environ.get("WHICHROAD_TEST_KAFKA"):
            run_once(delete_topics())


@pytest.fixture
def cluster(kafka_bootstrap):
    with fresh_cluster(kafka_bootstrap) as cluster:
        yield cluster


@pytest.fixture
def services(cluster, redis_url, tmp_path):
    from tests.support.services import Services

    with Services(tmp_path, cluster, redis_url) as services:
        yield services
        for service in services.started:
            print(f"--- {service.log.name}\n{service.output()[-3000:]}")  # shown if the test failed

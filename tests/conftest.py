import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.servers",
    "tests.support.postgres",
    "tests.support.browser",
    "tests.support.fleet",
    "tests.support.live",
    "tests.support.databases",
    "tests.support.stages",
    "tests.support.installs",
    "tests.support.damage",
    "tests.support.secured",
    "tests.support.containers",
    "tests.support.kubernetes",
    "tests.support.real_data",
]

# A frame costs `default` fifty times as much. Tests that need it name it, or take the fixture `no_model_set`.
os.environ["WHICHROAD_MODEL"] = "paper"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture
def no_model_set(monkeypatch):
    monkeypatch.delenv("WHICHROAD_MODEL")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Under CI a missing server or program must not pass for a green run. Only the data is optional."""
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "skipped" if "real_data" in item.fixturenames else "failed"
    return report

import pytest
from playwright.sync_api import expect

from tests.support.page import toll_town

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    return toll_town(tmp_path_factory.mktemp("town"))

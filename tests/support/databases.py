import pytest

from tests.support.archive import Client
from whichroad.archive.store import Archive


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    return (
        tmp_path / "archive.sqlite" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )


@pytest.fixture
def archive(location):
    archive = Archive(location)
    yield archive
    archive.close()


@pytest.fixture
def api(archive, tmp_path):
    with Client(archive, tmp_path) as client:
        yield client

import pytest

from tests.process.conftest import small_disk  # noqa: F401
from tests.runner.site import Site


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def site_on_each_store(tmp_path, location):
    with Site(tmp_path, location) as site:
        yield site


@pytest.fixture
def shared_site(tmp_path, postgres_server):
    with Site(tmp_path, postgres_server.new_database()) as site:
        yield site

import importlib.util
import os

import pytest

pytest.register_assert_rewrite("tests.scenarios.machine", "tests.scenarios.editor", "tests.support")

from tests.support import postgres
from tests.support.command import recur, recur_on_each_store  # noqa: F401
from tests.support.states import contents, lived_in  # noqa: F401
from tests.support.world import World


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """No test may reach the state or the file of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("RECUR_", "NOTIFY_SOCKET", "WATCHDOG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("RECUR_DB", str(tmp_path / "state.db"))
    monkeypatch.setenv("RECUR_SPOOL", str(tmp_path))


@pytest.fixture(scope="session")
def postgres_server():
    if not postgres.find_programs() or not importlib.util.find_spec("psycopg"):
        pytest.skip("PostgreSQL's server is not installed")
    server = postgres.Server()
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """An unused state, on each store in turn."""
    if request.param == "sqlite":
        yield str(tmp_path / "state.db")
    else:
        server = request.getfixturevalue("postgres_server")
        yield (url := server.new_state() if "world" in request.fixturenames else server.new_database())
        server.drop(url)


@pytest.fixture
def world(location, tmp_path):
    world = World(location, tmp_path)
    yield world
    world.close()

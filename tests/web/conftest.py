import importlib.util

import pytest

from tests.support.command import recur  # noqa: F401
from tests.support.world import World

if not all(map(importlib.util.find_spec, ("jinja2", "starlette", "uvicorn"))):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture
def small_world(tmp_path):
    """On SQLite alone, for what has nothing to do with the store."""
    world = World(str(tmp_path / "state.db"), tmp_path)
    world.sync("schedules: {backup: {every: day, at: '02:00', command: 'true'}}")
    yield world
    world.close()


@pytest.fixture
def serve():
    """Starts dashboards on a world's state and clock."""
    from tests.web.serving import Dashboard

    started = []

    def start(world, **config):
        started.append(Dashboard(world, **config))
        return started[-1]

    yield start
    for dashboard in started:
        dashboard.stop()

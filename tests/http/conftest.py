import importlib.util
import json

import pytest

from recur.actions.tokens import create_token
from tests.web.conftest import serve, small_world  # noqa: F401

if not all(map(importlib.util.find_spec, ("jinja2", "starlette", "uvicorn"))):
    collect_ignore_glob = ["test_*.py"]

FILE = """
    jobs:
      report: {command: 'echo "$1"'}
    schedules:
      backup: {every: day, at: "02:00", command: "true", labels: {team: ops}}
"""


@pytest.fixture
def api(world, serve):  # noqa: F811
    """Sends a request with a token, checks its status and its shape, and returns its JSON."""
    from tests.http.conformance import check_shape
    from tests.web.serving import request

    world.sync(FILE)
    dashboard, (_, secret) = serve(world), create_token(world.session, "shop")

    def call(line, status=200, **body):
        method, path = line.split()
        sent = json.dumps(body) if body else None
        answer = request(dashboard.port, method, f"/api/v1{path}", sent, Authorization=f"Bearer {secret}")
        assert answer.status == status, answer.body
        check_shape(method, path, status, value := json.loads(answer.body))
        return value

    return call

"""Who may call, and what is refused."""

import json
import os
import re
import socket
from contextlib import suppress
from itertools import product

import msgspec
import pytest

from recur.actions.tokens import create_token
from recur.errors import RecurError, Unavailable
from recur.http.app import LARGEST_BODY
from recur.http.client import Client
from recur.http.routes import OPERATIONS
from recur.render.json import dumps
from recur.web.config import read_public_url
from recur.web.sessions import Sessions
from tests.web.serving import request

ROUTES = [(each.method, "/api/v1" + re.sub(r"\{\w+\}", "backup", each.path)) for each in OPERATIONS]
PAUSE = "/api/v1/schedules/backup/pause"


@pytest.fixture
def bearer(small_world):
    return {"Authorization": f"Bearer {create_token(small_world.session, 'shop')[1]}"}


def test_nothing_but_health_is_told_without_a_token(small_world, serve):
    dashboard = serve(small_world)
    for method, path in [*ROUTES, ("GET", "/metrics"), ("GET", "/api/v1/openapi.json"), ("PUT", "/api/v2")]:
        answer = request(dashboard.port, method, path, Cookie=dashboard.cookie, Origin=dashboard.origin)
        assert (answer.status, answer.headers["www-authenticate"]) == (401, "Bearer"), path
    for secret in ("", "wrong", "é", dashboard.config.token):
        assert request(dashboard.port, "POST", PAUSE, Authorization=f"Bearer {secret}").status == 401
    assert request(dashboard.port, "GET", "/healthz", Host="recur:8377").body == "ok\n"


def test_a_state_that_cannot_be_read_is_not_named(small_world, serve, bearer):
    dashboard = serve(small_world)
    os.rename(small_world.location, small_world.location + ".away")
    for path in ("/healthz", "/api/v1/status", "/"):
        answer = dashboard.get(path, Cookie=f"recur-{dashboard.port}=x", **bearer)
        assert answer.status == 503 and "state.db" not in answer.body


def test_read_only(small_world, serve, bearer):
    viewer = {"Authorization": f"Bearer {create_token(small_world.session, 'viewer', read_only=True)[1]}"}
    for dashboard, headers in ((serve(small_world), viewer), (serve(small_world, read_only=True), bearer)):
        acts = {request(dashboard.port, *route, **headers).status for route in ROUTES if route[0] != "GET"}
        assert acts == {403}
        assert dashboard.get("/api/v1/status", **headers).status == 200
    assert small_world.schedule("backup").version == 1


def test_a_large_body_is_refused_before_it_is_sent(small_world, serve, bearer):
    port = serve(small_world).port
    assert request(port, "POST", PAUSE, **bearer, **{"Content-Length": str(LARGEST_BODY + 1)}).status == 413
    head = f"POST {PAUSE} HTTP/1.1\r\nHost: a\r\nAuthorization: {bearer['Authorization']}\r\n"
    with socket.create_connection(("127.0.0.1", port), timeout=30) as endless:
        endless.sendall(
            f"{head}Transfer-Encoding: chunked\r\n\r\nfffffff\r\n".encode() + bytes(LARGEST_BODY + 1)
        )
        assert endless.recv(100).startswith(b"HTTP/1.1 413")


def test_a_strangers_large_body_is_not_waited_for(small_world, serve):
    port, token = serve(small_world).port, {"Authorization": "Bearer wrong"}
    for header in ({"Content-Length": str(LARGEST_BODY)}, {"Transfer-Encoding": "chunked"}):
        assert request(port, "POST", PAUSE, **token, **header).status == 401


def test_a_request_opens_the_state_once(small_world, serve, bearer, monkeypatch):
    port, looked = serve(small_world).port, []
    monkeypatch.setattr(Sessions, "_take_idle", lambda self: looked.append(self))
    for method, path, body in [
        ("GET", "/metrics", None),
        ("GET", "/api/v1/jobs", None),
        ("POST", PAUSE, "{}"),
    ]:
        assert request(port, method, path, body, **bearer).status == 200
    assert len(looked) == 3


def test_what_would_be_ignored_is_refused(small_world, serve, bearer):
    port = serve(small_world).port
    for method, path, body, status in [
        ("POST", f"{PAUSE}?if_version=9", None, 400),
        ("POST", PAUSE, '{"if_verison": 9}', 400),
        ("POST", PAUSE, "until=2h", 400),
        ("POST", PAUSE, b'{"reason": "\xff"}', 400),
        ("POST", "/api/v1/jobs/backup/trigger", '{"args": ' + "[" * 100_000, 400),
        ("DELETE", "/api/v1/schedules/backup", '{"if_version": 9}', 400),
        ("DELETE", "/api/v1/schedules/backup?if_version=null", None, 400),
        ("GET", "/api/v1/runs?cursor=null", None, 400),
        ("GET", "/api/v1/runs?labels=tenant=1", None, 400),
        ("GET", "/api/v1/runs?limit=1&limit=2", None, 400),
        ("GET", PAUSE, None, 405),
        ("GET", "/api/v1/nothing", None, 404),
    ]:
        answer = request(port, method, path, body, **bearer)
        assert answer.status == status and json.loads(answer.body)["fix"], path
    assert small_world.schedule("backup").version == 1


def test_behind_a_proxy_the_document_has_the_prefix(small_world, serve, bearer):
    public, prefix = read_public_url("https://example.org/recur")
    answer = serve(small_world, public=public, prefix=prefix).get("/recur/api/v1/openapi.json", **bearer)
    assert json.loads(answer.body)["servers"] == [{"url": "/recur"}]


SOUND = {
    "name": "tenant",
    "names": ["tenant"],
    "labels": {"k": "v"},
    "run_id": 1,
    "id_or_host": "web",
    "key": "k",
}
SOUND |= {
    "start": "2d",
    "end": "1d",
    "to": "1d",
    "job": "report",
    "every": "day",
    "schedules": [],
    "one_offs": [],
}
ODD = ["a\0b", 10**30, ["a\0b"]]  # what the databases refuse


def odd_arguments(operation):
    """Sound ones, with an odd value in each field in turn."""
    fields = msgspec.structs.fields(operation.input_type)
    types = operation.path_types | {field.name: field.type for field in fields}
    needed = [*operation.path_types, *(field.name for field in fields if field.required)]
    sound = {name: SOUND[name] for name in types if name in (*needed, "names", "every")}
    for name, value in product(types, ODD):
        with suppress(msgspec.ValidationError):
            if operation.has_body or name != "labels":  # a query's are read before the call
                given = sound | {name: msgspec.convert(value, types[name])}
                yield {"labels": {}} | given if "names" in types else given


def test_odd_values_get_a_clear_error(world):
    """`scripts/fuzz-http` tries far more."""
    world.sync("jobs: {report: {command: 'true'}}")
    client, failures = Client(world.session), []
    client.add("tenant", job="report", every="day")
    world.later("1d").work_off(code=1)
    for operation in OPERATIONS:
        client.add("tenant", job="report", every="day", restart=True)
        for given in odd_arguments(operation):
            try:
                dumps(operation.call(client, dict(given)))
            except Exception as error:
                if not isinstance(error, RecurError) or isinstance(error, Unavailable):
                    failures.append(f"{operation.name} {given!r:.150}: {error!r:.100}")
    assert not failures, "\n".join(failures)

"""Who gets in."""

import re

import pytest

from recur.errors import Invalid
from recur.web.app import _ROUTES
from recur.web.config import ServerConfig, read_public_url

TRIGGER = "/schedules/backup/trigger"
ROUTES = [(method, re.sub("{run.*}", "1", path).replace("{name}", "backup")) for method, path, _ in _ROUTES]
ACTIONS = [path for method, path in ROUTES if method == "POST"]


@pytest.fixture
def dashboard(small_world, serve):
    return serve(small_world)


def ask(dashboard, method, path, **headers):
    return (dashboard.get if method == "GET" else dashboard.post)(path, **headers)


def test_the_link_becomes_a_cookie_and_leaves_the_address(dashboard):
    answer = dashboard.get(f"/?token={dashboard.config.token}", Cookie=None)
    assert (answer.status, answer.headers["location"]) == (303, "/")
    assert answer.headers["set-cookie"] == f"{dashboard.cookie}; HttpOnly; Path=/; SameSite=lax"
    assert dashboard.config.token not in dashboard.page("/").body


def test_nothing_is_served_or_done_without_the_token(dashboard, small_world):
    token = dashboard.config.token
    for cookie in (None, f"recur-{dashboard.port}=", dashboard.cookie[:-1], f"recur-1={token}", "recur=é"):
        for method, path in [*ROUTES, ("GET", "/nowhere"), ("GET", "/static/../")]:
            answer = ask(dashboard, method, path, Cookie=cookie)
            assert answer.status == 401, (cookie, path)
            assert "backup" not in answer.body and small_world.location not in answer.body
    assert small_world.schedule("backup").version == 1


def test_a_wrong_token_gets_no_cookie(dashboard):
    for token in ("", "wrong", "%C3%A9%00%FF"):
        answer = dashboard.get(f"/?token={token}", Cookie=None)
        assert (answer.status, answer.headers["set-cookie"]) == (401, None)


def test_the_link_or_its_token_may_be_pasted(dashboard):
    for pasted in (dashboard.config.token, f" {dashboard.config.link(dashboard.port)}\n"):
        answer = dashboard.post("/sign-in", {"token": pasted}, Cookie=None)
        assert answer.headers["set-cookie"].startswith(dashboard.cookie)


def test_signing_in_leads_to_the_page_that_was_wanted(dashboard):
    wanted, token = "/schedules/backup/why?at=02:00", dashboard.config.token
    cookie = dashboard.get(wanted, Cookie=None).headers["set-cookie"].partition(";")[0]
    for answer in (
        dashboard.get(f"{wanted}&token={token}", Cookie=None),
        dashboard.get(f"/?token={token}", Cookie=cookie),
        dashboard.post("/sign-in", {"token": token}, Cookie=cookie),
    ):
        assert answer.headers["location"] == wanted
    elsewhere = f"recur-{dashboard.port}-wanted=//other.example"
    assert dashboard.get(f"/?token={token}", Cookie=elsewhere).headers["location"] == "/"


def test_actions_come_only_from_its_own_origin(dashboard, small_world):
    own = dashboard.origin
    for origin in (None, "null", "https://other.example", "http://127.0.0.1:1", own.replace("http", "https")):
        assert {dashboard.post(path, Origin=origin).status for path in [*ACTIONS, "/sign-in"]} == {403}
    assert dashboard.get("/", Origin="https://other.example").status == 403
    assert dashboard.get(TRIGGER).status == 405
    assert small_world.runs() == []
    assert dashboard.post(TRIGGER).status == 303
    assert len(small_world.runs()) == 1


def test_a_foreign_host_is_refused_even_with_the_token(dashboard):
    host = f"other.example:{dashboard.port}"
    for method, path in [*ROUTES, ("GET", f"/?token={dashboard.config.token}")]:
        assert ask(dashboard, method, path, Host=host, Origin=f"http://{host}").status == 421


@pytest.mark.parametrize(
    ("listens_on", "header", "answers"),
    [
        ("127.0.0.1", "LOCALHOST:9000", True),
        ("127.0.0.1", "[::1]:9000", True),
        ("127.0.0.1", "localhost", True),
        ("127.0.0.1", "", False),
        ("127.0.0.1", "localhost.other.example", False),
        ("127.0.0.1", "localhost:80@other.example", False),
        ("127.0.0.1", "localhost:99999", False),
        ("127.0.0.1", "192.0.2.7:8377", False),
        ("192.0.2.7", "192.0.2.7:8377", True),
        ("0.0.0.0", "192.0.2.7:8377", True),
        ("0.0.0.0", "other.example:8377", False),
    ],
)
def test_host_names(listens_on, header, answers):
    assert bool(ServerConfig(host=listens_on).origin_of(header)) == answers


def test_through_a_tunnel_the_cookie_is_named_by_the_near_port(dashboard):
    signed_in = dashboard.get(f"/?token={dashboard.config.token}", Host="localhost:9000", Cookie=None)
    cookie = signed_in.headers["set-cookie"].partition(";")[0]
    assert cookie.startswith("recur-9000=")
    answer = dashboard.post(TRIGGER, Host="localhost:9000", Origin="http://localhost:9000", Cookie=cookie)
    assert answer.status == 303


def test_behind_a_proxy_with_a_prefix(small_world, serve):
    public, prefix = read_public_url("https://Ops.example.org:443/tools/recur/")
    dashboard = serve(small_world, public=public, prefix=prefix)
    token = dashboard.config.token
    assert dashboard.config.link(1) == f"https://ops.example.org/tools/recur/#token={token}"

    proxied = {"Host": "ops.example.org", "Origin": "https://ops.example.org", "Cookie": f"recur-443={token}"}
    answer = dashboard.post(f"{prefix}/sign-in", {"token": token}, **proxied | {"Cookie": None})
    assert answer.headers["location"] == "/tools/recur/"
    assert answer.headers["set-cookie"].endswith("Path=/tools/recur; SameSite=lax; Secure")
    for path in (prefix, f"{prefix}/timeline", f"{prefix}/schedules/backup", "/schedules/backup"):
        page = dashboard.get(path, **proxied)
        links = re.findall(r'(?:href|src|action)="([^"#][^"]*)"', page.body)
        assert page.status == 200 and links and all(link.startswith("/tools/recur/") for link in links)
    answer = dashboard.post(prefix + TRIGGER, {"back": "/timeline"}, **proxied)
    assert answer.headers["location"].startswith("/tools/recur/timeline?")
    assert dashboard.post(prefix + TRIGGER, **proxied | {"Origin": "http://ops.example.org"}).status == 403


@pytest.mark.parametrize(
    "url",
    [
        "example.org",
        "ftp://a",
        "https://",
        "https://u:p@a",
        "https://a/?q",
        "https://a/b;c",
        "https://a/../b",
        "http://[",
    ],
)
def test_a_bad_public_url(url):
    with pytest.raises(Invalid, match="public URL"):
        read_public_url(url)


def test_read_only(small_world, serve):
    dashboard = serve(small_world, read_only=True)
    assert {dashboard.post(path).status for path in ACTIONS} == {403}
    assert small_world.schedule("backup").version == 1
    for path in ("/", "/schedules/backup", "/schedules/backup/reschedule"):
        assert "<button" not in dashboard.page(path).body


def test_every_answer_carries_the_policy(dashboard):
    for answer in (
        dashboard.get("/"),
        dashboard.get("/nowhere"),
        dashboard.get("/", Cookie=None),
        dashboard.get("/", Host="other.example"),
        dashboard.get("/static/dashboard.js"),
    ):
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        assert answer.headers["referrer-policy"] == "strict-origin"
        assert answer.headers["x-content-type-options"] == "nosniff"


def test_an_action_returns_only_to_its_own_pages(dashboard):
    for back in ("//other.example", "/\\other.example", "https://other.example", "/\r\nX: y", "/sign-in"):
        assert dashboard.post(TRIGGER, {"back": back}).headers["location"].startswith("/?notice=")


def test_a_long_form_is_refused(dashboard, small_world):
    assert dashboard.post("/schedules/backup/pause", {"reason": "x" * 65_000}).status == 413
    assert small_world.schedule("backup").state == "active"

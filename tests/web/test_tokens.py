"""Stored tokens: their command, and signing in with one."""

from recur.actions.tokens import create_token, revoke_token
from tests.web.serving import request, start_dashboard

TRIGGER = "/schedules/backup/trigger"


def sign_in(dashboard, secret):
    answer = dashboard.post("/sign-in", {"token": secret}, Cookie=None)
    assert answer.status == 303
    return answer.headers["set-cookie"].partition(";")[0]


def test_a_token_signs_in_and_names_the_actor_until_it_is_revoked(small_world, serve):
    dashboard = serve(small_world)
    cookie = sign_in(dashboard, create_token(small_world.session, "ana")[1])
    assert dashboard.post(TRIGGER, Cookie=cookie).status == 303
    assert small_world.events()[-1].actor == "ana (token)"
    revoke_token(small_world.session, "ana")
    create_token(small_world.session, "ana")
    assert dashboard.get("/", Cookie=cookie).status == dashboard.post(TRIGGER, Cookie=cookie).status == 401
    assert len(small_world.runs()) == 1


def test_a_read_only_token_sees_no_action_and_cannot_act(small_world, serve):
    dashboard = serve(small_world)
    cookie = sign_in(dashboard, create_token(small_world.session, "viewer", read_only=True)[1])
    for path in ("/", "/schedules/backup", "/schedules/backup/reschedule"):
        page = dashboard.get(path, Cookie=cookie)
        assert page.status == 200 and "<button" not in page.body
    assert dashboard.post(TRIGGER, Cookie=cookie).status == 403
    assert small_world.runs() == []
    assert ">Pause<" in dashboard.page("/schedules/backup").body


def test_neither_the_cookie_nor_what_is_stored_is_a_token(small_world, serve):
    dashboard = serve(small_world)
    token, secret = create_token(small_world.session, "ana")
    name, _, cookie = sign_in(dashboard, secret).partition("=")
    assert dashboard.get("/metrics", Authorization=f"Bearer {secret}").status == 200
    for value in (cookie, token.hash):
        assert dashboard.get("/metrics", Authorization=f"Bearer {value}").status == 401
        assert dashboard.post("/sign-in", {"token": value}, Cookie=None).status == 401
    assert dashboard.get("/", Cookie=f"{name}={token.hash}").status == 401


def test_the_command_and_a_dashboard_with_no_link(recur):
    recur.sync("schedules: {backup: {every: day, command: 'true'}}")
    made = recur.json("token", "create", "app")
    assert made.keys() == {"name", "token"}
    secret = recur("token", "create", "viewer", "--read-only").stdout.strip()
    assert "already a token named app" in recur("token", "create", "app", status=1).stderr
    listed = recur.json("token", "list")
    assert [(each["name"], each["read_only"]) for each in listed] == [("app", False), ("viewer", True)]
    stored = b"".join(path.read_bytes() for path in recur.folder.glob("state.db*") if path.is_file())
    assert b"viewer" in stored and secret.encode() not in stored

    process, link = start_dashboard(recur, "--no-link")
    assert "token=" not in process.log.read_text()
    assert request(link.port, "GET", f"/?token={secret}").status == 303
    assert "did you mean viewer?" in recur("token", "revoke", "viewr", status=1).stderr
    recur("token", "revoke", "viewer")
    assert request(link.port, "GET", f"/?token={secret}").status == 401

"""Each kind of target, and the secrets in it."""

import base64
import os
import shutil
import socket
import sys
import threading

import pytest

from recur.actions.runs import trigger

pytestmark = pytest.mark.parametrize("location", ["sqlite"], indirect=True)
SECRET = "s3cr3t-t0ken"


@pytest.fixture
def send(world, new_post):
    """Fails a job that has these keys. Returns the errors of the alerts that stay in the outbox."""

    def send(keys, output=b"", before_sending=lambda: None, **options):
        world.sync(f"jobs: {{job: {{command: 'false', {keys}}}}}")
        trigger(world.session, "job")
        world.work_off(code=1, output=output)
        world.later("2s")
        before_sending()
        post = new_post(**options)
        post.deliver()
        errors = [alert.error for alert in post.outbox()]
        assert SECRET not in str([errors, post.log, world.events()])
        return errors

    return send


def test_a_webhook_gets_json_and_its_credentials_as_basic_auth(send, receiver):
    assert send(f"notify: 'http://user:p%40ss@{receiver.address}/caffè/a%20b?key={SECRET}#x'") == []
    [request] = receiver.accepted
    assert (request.method, request.path) == ("POST", f"/caff%C3%A8/a%20b?key={SECRET}")
    assert request.headers["Content-Type"] == "application/json"
    assert request.headers["Host"] == receiver.address
    assert request.headers["Authorization"] == f"Basic {base64.b64encode(b'user:p@ss').decode()}"


def test_output_stays_text(send, receiver):
    send(f"notify: '{receiver.url}'", b"<!channel> & \x1b[31mred\xff\0")
    message = receiver.accepted[0].json
    assert "&lt;!channel&gt; &amp; \\x1b[31mred\ufffd" in message["text"]
    assert "<!channel> & " in message["alerts"][0]["body"]


def test_a_long_alert_keeps_its_start_and_its_end(send, receiver):
    send(f"notify: '{receiver.url}'", b"\x01" * 5000)
    text = receiver.accepted[0].json["text"]
    assert len(text) < 3000
    assert "exit 1" in text
    assert text.endswith("recur requeue 1")


@pytest.mark.parametrize(
    ("manner", "error"),
    [
        (401, "HTTP 401 Unauthorized"),
        (599, "HTTP 599"),
        (301, "HTTP 301 Moved Permanently: redirects are not followed"),
        (302, "HTTP 302 Found: redirects are not followed"),
        (307, "HTTP 307 Temporary Redirect: redirects are not followed"),
        ("hang up", "it hung up without an answer"),
        ("garble", "the request failed with BadStatusLine"),
        ("hang", "no answer in time"),
        ("dribble", "no answer in time"),
    ],
)
def test_answers_that_are_no_delivery(send, receiver, manner, error):
    receiver.manner = manner
    limit = 0.5 if "in time" in error else 15
    assert send(f"notify: 'http://user:{SECRET}@{receiver.address}/{SECRET}'", limit=limit) == [
        f"http://***: {error}"
    ]
    assert {request.path for request in receiver.tried} <= {f"/{SECRET}"}


def test_a_closed_port_and_a_server_without_tls(send, receiver):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{unlistening.getsockname()[1]}"
        refused, insecure = send(f"notify: ['{closed}/{SECRET}', 'https://{receiver.address}']", limit=2)
    assert refused == "http://127.0.0.1/***: connection refused"
    assert insecure.startswith("https://127.0.0.1/***: ")
    assert receiver.tried == []


def test_variables_come_from_the_runner_then_the_env_file_then_env(send, receiver, monkeypatch, tmp_path):
    for name in "ABC":
        monkeypatch.setenv(name, "runner")
    monkeypatch.setenv("HOOK", f"{receiver.url}/{SECRET}")
    (tmp_path / ".env").write_text("B=file\nC=file\n")
    assert send("notify: '${HOOK}/${A}/${B}/${C}', env_file: [.env, gone.env], env: {C: env}") == []
    assert receiver.accepted[0].path == f"/{SECRET}/runner/file/env"


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ("", "the variable HOOK is not set"),
        (SECRET, "the target is not a URL"),
        (f"http://127.0.0.1:{SECRET}", "http://*** is not a valid web address"),
    ],
)
def test_a_variable_that_gives_no_address(send, monkeypatch, value, error):
    monkeypatch.setenv("HOOK", value)
    assert send("notify: '${HOOK}'") == [f"${{HOOK}}: {error}"]


def test_only_the_fix_for_an_unset_variable_is_stored(send, post):
    send(f"notify: ['${{HOOK}}', {{command: 'echo {SECRET} >&2; false'}}]")
    fixes = [alert.error_fix for alert in post.outbox()]
    assert fixes == ["set HOOK in the job's `env_file`, or in the unit", None]


def test_a_bug_logs_its_traceback_without_its_message(send, post, monkeypatch):
    def buggy(url):
        raise KeyError(url)

    monkeypatch.setattr("recur.config.targets.is_webhook", buggy)
    send(f"notify: 'http://127.0.0.1/{SECRET}'", before_sending=post.deliver)
    assert post.outbox()[0].error.endswith("sending failed with KeyError")
    assert "in buggy" in str(post.log) and SECRET not in str(post.log)


def test_the_jobs_secrets_are_taken_out_of_its_output(send, receiver, tmp_path):
    (tmp_path / ".env").write_text("KEY=from-the-file\n")
    send(
        f"notify: '{receiver.url}', env_file: .env, env: {{PIN: {SECRET}}}",
        f"{SECRET} from-the-file".encode(),
    )
    assert "Its output ended:\n${PIN} ${KEY}\n" in receiver.accepted[0].json["text"]


def test_other_values_of_env_are_hidden_as_whole_words(send, receiver):
    keys = "env: {DEST: /srv/offsite, PGUSER: postgres, DUMPS: /dumps/, DEBUG: '1', WHICH: PASSWORD}"
    output = b"cannot create '/srv/offsite/' as postgres on postgresql://db1; /dumps/a 1 ${PASSWORD}"
    send(f"notify: '{receiver.url}', ping: '{receiver.url}/ping', {keys}", output)
    hidden = b"cannot create '${DEST}/' as ${PGUSER} on postgresql://db1; ${DUMPS}a 1 ${PASSWORD}"
    bodies = [request.body for request in receiver.accepted if request.body]
    assert [hidden in body for body in bodies] == [True, True]


def test_a_target_given_twice_is_told_once(send, receiver):
    send(f"notify: ['{receiver.url}', '{receiver.url}']")
    assert receiver.titles() == ["job failed"]


def test_a_command_gets_the_message_and_variables_but_no_secret_in_its_arguments(send, tmp_path):
    (tmp_path / "work").mkdir()
    script = "cat > message; env > variables; echo ${KEY} > key; cat /proc/$$/cmdline > arguments || true"
    assert send(f"cwd: work, env: {{KEY: {SECRET}}}, notify: {{command: '{script}'}}") == []
    written = {path.name: path.read_text() for path in (tmp_path / "work").iterdir()}
    assert written["message"].startswith("recur: job failed\n\nRun 1, ")
    assert written["key"] == f"{SECRET}\n"
    assert SECRET not in written["arguments"]
    assert {line for line in written["variables"].splitlines() if line.startswith("RECUR_ALERT_")} == {
        "RECUR_ALERT_TITLE=recur: job failed",
        "RECUR_ALERT_KIND=failed",
        "RECUR_ALERT_COUNT=1",
        "RECUR_ALERT_SCHEDULE=",
        "RECUR_ALERT_RUN_ID=1",
    }


def test_a_command_still_runs_when_the_jobs_folder_is_gone(send, tmp_path):
    (tmp_path / "work").mkdir()
    keys = f"cwd: work, env_file: .env, notify: {{command: 'cat > {tmp_path}/message'}}"
    assert send(keys, before_sending=lambda: shutil.rmtree(tmp_path / "work")) == []
    assert "job failed" in (tmp_path / "message").read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_command_runs_as_the_jobs_user(send):
    assert send("user: nobody, cwd: /, notify: {command: 'test $(id -un) = nobody'}") == []


@pytest.mark.parametrize(
    ("command", "error"),
    [
        (f"'echo {SECRET} >&2; exit 4'", "command echo: it exited with status 4"),
        ("'sleep 60'", "command sleep: it was killed after 1s"),
        (f"[no-such-mailer, {SECRET}]", "command no-such-mailer: the program 'no-such-mailer' was not found"),
    ],
)
def test_a_command_that_fails(send, command, error):
    [stored] = send(f"notify: {{command: {command}}}", limit=1)
    assert stored.startswith(error)


@pytest.mark.parametrize(
    ("manner", "errors"), [(200, []), (500, ["json://***: HTTP 500 Internal Server Error"])]
)
def test_any_other_url_goes_through_apprise(send, receiver, caplog, manner, errors):
    pytest.importorskip("apprise")
    receiver.manner = manner
    assert send(f"notify: 'json://{receiver.address}/{SECRET}'") == errors
    assert receiver.tried[0].json.items() >= {"title": "recur: job failed", "type": "failure"}.items()
    assert SECRET not in caplog.text


def test_a_stuck_apprise_service_leaves_no_thread_that_would_block_an_exit(send, receiver):
    pytest.importorskip("apprise")
    receiver.manner = "dribble"
    before = set(threading.enumerate())
    assert send(f"notify: 'json://{receiver.address}'", limit=1) == ["json://***: no answer in time"]
    assert [thread for thread in set(threading.enumerate()) - before if not thread.daemon] == []


def test_without_apprise_the_error_names_the_extra(send, receiver, monkeypatch):
    monkeypatch.setenv("HOOK", f"json://{receiver.address}/missing")
    monkeypatch.setitem(sys.modules, "apprise", None)
    [error] = send("notify: '${HOOK}'")
    assert "needs the `notify` extra" in error


def test_the_text_for_a_webhook_is_measured_after_escaping(send, receiver):
    send(f"notify: '{receiver.url}'", b"<" * 2000)
    text = receiver.accepted[0].json["text"]
    assert 3900 < len(text) < 4000
    assert text.endswith("recur requeue 1")


def test_sendmail_with_an_unknown_recipient_is_not_run_again(world, send, post, tmp_path):
    [error] = send("notify: {command: 'echo sent >> mails; exit 67'}")
    world.later("1h")
    post.deliver()
    assert error == "refused by command echo: it exited with status 67"
    assert (tmp_path / "mails").read_text() == "sent\n"

"""How commands start and end, and what they see."""

import os
import pwd
import resource
import select
import signal
import stat
from contextlib import suppress

import pytest

from recur.model.job import Job
from recur.model.outcome import Output
from recur.process.prepare import faults
from recur.process.record import DamagedRecord
from recur.process.spool import open_record, read_output
from tests.process.harness import UNTIL_RELEASED, as_root, is_alive, kill, marked, text, wait_for


@pytest.mark.parametrize(
    ("command", "keys", "ending", "exit_code", "printed"),
    [
        ("echo warning >&2", {}, "exit", 0, "warning\n"),
        ("echo a; echo b >&2; echo c > /dev/stderr", {}, "exit", 0, "a\nb\nc\n"),
        ("false | cat", {}, "exit", 1, ""),
        ("false; echo after", {}, "exit", 1, ""),
        ("false | cat", {"shell": ["sh"]}, "exit", 0, ""),
        ("sleep 9999 > out.log & exit 0", {}, "exit", 0, ""),
        ("sleep 9999 & exit 3", {}, "exit", 3, ""),
        ("kill -9 $$", {}, "signal", 137, ""),
        ("kill 0", {}, "signal", 143, ""),
        ("cat; cat /dev/stdin", {}, "exit", 0, ""),
        ('echo "$1|$2"', {"args": ["a b; $x", 42]}, "exit", 0, "a b; $x|42\n"),
        (["echo", "$HOME"], {"args": ["*"]}, "exit", 0, "$HOME *\n"),
        ("echo $PATH", {"env": {"PATH": "/nowhere"}}, "exit", 0, "/nowhere\n"),
        ("true", {"timeout": 100 * 365 * 86400}, "exit", 0, ""),
    ],
)
def test_endings(runner, command, keys, ending, exit_code, printed):
    outcome = runner.run(command, **keys)
    assert (outcome.ending, outcome.exit_code, text(outcome)) == (ending, exit_code, printed)
    assert outcome.started <= outcome.ended


@pytest.fixture
def awkward_files(tmp_path):
    for name, content, mode in [
        ("crlf.sh", b"#!/bin/sh\r\ntrue\r\n", 0o755),
        ("bare.sh", b"true\n", 0o755),
        ("plain.sh", b"#!/bin/sh\n", 0o644),
        ("wide.env", "A=1".encode("utf-16"), 0o600),
        ("broken.env", b"A=1\n\nB='hunter2\n", 0o600),
        ("huge.env", b"#" * 1_000_001, 0o600),
    ]:
        (tmp_path / name).write_bytes(content)
        (tmp_path / name).chmod(mode)
    os.mkfifo(tmp_path / "fifo")


UNSTARTABLE = [
    ({"command": "true", "cwd": "/no/such"}, "folder /no/such"),
    ({"call": "os:getpid", "cwd": "/no/such"}, "folder /no/such"),
    ({"command": ["nope"], "env": {"PATH": "/a:/b"}}, "'nope' was not found; PATH was /a:/b"),
    ({"command": ["./nope"]}, "/nope does not exist"),
    ({"command": ["./crlf.sh"]}, r"'/bin/sh\r'"),
    ({"command": ["./plain.sh"]}, "plain.sh"),
    ({"command": "true", "shell": ["nosh"]}, "shell 'nosh'"),
    ({"call": "os:getpid", "python": "/no/python"}, "interpreter /no/python"),
    ({"command": "true", "user": "no-such-user"}, "no user 'no-such-user'"),
    ({"command": "true", "env_file": ["gone.env"]}, "gone.env: No such file"),
    ({"command": "true", "env_file": ["fifo"]}, "not a regular file"),
    ({"command": "true", "env_file": ["wide.env"]}, "not UTF-8"),
    ({"command": "true", "env_file": ["broken.env"]}, "line 3 of env_file"),
    ({"command": "true", "env_file": ["huge.env"]}, "limit of 1 MB"),
    ({"command": "true", "env": {"A": "hunter2\0"}}, "variable 'A'"),
]
FOUND_ONLY_BY_TRYING = [
    ({"command": ["./bare.sh"]}, "no #! line"),
    ({"command": "true", "env": {"A": "x" * 200_000}}, "too long"),
    ({"command": "a\0b"}, "null"),
    ({"call": "os:getpid", "python": "/bin/false"}, "exited with status 1"),
]


def test_failures_to_start_name_their_cause(runner, awkward_files):
    for keys, cause in UNSTARTABLE + FOUND_ONLY_BY_TRYING:
        outcome = runner.run(**keys)
        assert outcome.ending == "start", keys
        assert cause in outcome.detail and "hunter2" not in outcome.detail


@pytest.mark.parametrize(("keys", "cause"), UNSTARTABLE)
def test_faults_are_found_without_starting(tmp_path, awkward_files, keys, cause):
    (fault,) = faults(Job(**{"cwd": str(tmp_path), **keys}))
    assert cause in fault


def test_faults_are_found_together():
    assert faults(Job(command="true")) == faults(Job(call="os:getpid")) == []
    assert len(faults(Job(command=["nope"], cwd="/no/such", env_file=["/a", "/b"], user="no-such-user"))) == 5


def test_a_shell_that_finds_no_program_shows_the_path(runner):
    outcome = runner.run("nope", env={"PATH": "/a:/b"})
    assert outcome.exit_code == 127 and outcome.detail.endswith("PATH was /a:/b")


def test_programs_are_found_from_the_jobs_folder_whose_links_stay_unresolved(runner, tmp_path):
    (tmp_path / "v1/bin").mkdir(parents=True)
    (tmp_path / "v1/bin/tool").write_text('#!/bin/sh\necho "$PWD"')
    (tmp_path / "v1/bin/tool").chmod(0o755)
    (current := tmp_path / "current").symlink_to("v1")
    assert text(runner.run(["tool"], cwd=str(current), env={"PATH": "bin"})) == f"{current}\n"


def environment(outcome):
    return dict(entry.split("=", 1) for entry in text(outcome).split("\0")[:-1])


def test_a_long_variable_keeps_its_end(runner):
    outcome = runner.run(["printenv", "RECUR_OUTPUT"], {"RECUR_OUTPUT": "🙂" * 100_000 + "end"})
    assert text(outcome) == "🙂" * 31_997 + "end\n"


def test_layers_of_the_environment(new_runner, tmp_path, monkeypatch):
    withheld = ["NOTIFY_SOCKET", "WATCHDOG_USEC", "LISTEN_FDS", "RECUR_SINCE", "RECUR_OUTPUT"]
    for name in ["A", "B", "C", "LISTEN_PORT", *withheld]:
        monkeypatch.setenv(name, "runner")
    (tmp_path / ".env").write_bytes(b'\xef\xbb\xbfB=file\r\nexport C=file\r\nD="${A} \xc3\xa9"\r\nE\r\n')
    runner = new_runner()
    keys = {"env": {"C": "job"}, "env_file": [".env"]}
    seen = environment(runner.run(["env", "-0"], {"RECUR_JOB": "a\0b"}, **keys))
    assert [seen.get(name) for name in "ABCDE"] == ["runner", "file", "job", "${A} é", None]
    assert (seen["RECUR_JOB"], seen["LISTEN_PORT"]) == ("ab", "runner")
    assert not seen.keys() & withheld
    (tmp_path / ".env").write_text("B=edited")
    assert text(runner.run("echo $B", **keys)) == "edited\n"


@pytest.mark.parametrize(
    ("given", "seen", "keeps_pgpassword"),
    [
        ("postgresql://me:hunter2@db:5432/recur", "postgresql://me@db:5432/recur", False),
        ("postgres://me:hun@ter:2@db/recur", "postgres://me@db/recur", False),
        (
            "postgresql://db:5432/recur?password=x&sslmode=require",
            "postgresql://db:5432/recur?sslmode=require",
            False,
        ),
        ("postgresql:///recur?password=a@b", "postgresql:///recur", False),
        ("/var/lib/recur/state.db", "/var/lib/recur/state.db", True),
    ],
)
def test_database_passwords_are_withheld(new_runner, monkeypatch, given, seen, keeps_pgpassword):
    monkeypatch.setenv("RECUR_DB", given)
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    env = environment(new_runner().run(["env", "-0"]))
    assert (env["RECUR_DB"], "PGPASSWORD" in env) == (seen, keeps_pgpassword)


def test_secrets_are_in_no_arguments_and_the_spool_is_private(runner, tmp_path, mark):
    (tmp_path / "tasks.py").write_text("import time\ndef f(x): print('up', flush=True); time.sleep(99)")
    env = {"TOKEN": "hunter2"}
    runner.first_line(runner.start("echo up; sleep 99", env=env))
    runner.first_line(runner.start(call="tasks:f", args=["hunter2"], env=env, preload=["tasks"]))
    for pid in marked(mark):
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            assert b"hunter2" not in file.read()
    for path in [tmp_path / "spool", *(tmp_path / "spool").rglob("*")]:
        content = path.read_bytes() if path.is_file() else b""
        assert b"hunter2" not in content
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 or path.suffix == ".stdin"


def test_a_job_inherits_no_quirk_of_the_runner(other, runner):
    other.do(
        "import resource, signal\n"
        "os.set_inheritable(os.open('/', os.O_RDONLY), True)\n"
        "signal.signal(signal.SIGQUIT, signal.SIG_IGN)\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (40, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))"
    )
    keys = [other.start(runner.job("echo $$ $PPID; exec sleep 99", shell=["sh"])) for _ in range(40)]
    pid, supervisor = runner.pids(keys[-1], other.owner)
    with open(f"/proc/{pid}/status") as file:
        status = dict(line.split(":", 1) for line in file)
    standard_signals = (1 << 31) - 1
    assert int(status["SigIgn"], 16) & standard_signals == int(status["SigBlk"], 16) == 0
    assert sorted(os.listdir(f"/proc/{pid}/fd")) == ["0", "1", "2"]
    assert resource.prlimit(pid, resource.RLIMIT_NOFILE)[0] == 40
    assert (os.getsid(pid), os.getsid(supervisor)) == (pid, supervisor)
    assert os.readlink(f"/proc/{supervisor}/cwd") == "/"


def test_a_timeout_ends_the_whole_group(runner):
    keys = {
        runner.start("sleep 999 | cat & echo $!; wait", timeout=0.3): 143,
        runner.start("trap '' TERM; sleep 999 & echo $!; wait", timeout=0.3): 137,
        runner.start("(trap '' TERM; exec sleep 999) & echo $!; wait", timeout=0.3): 143,
        runner.start("trap 'exit 0' TERM; sleep 999 & echo $!; kill -STOP $$", timeout=0.3): 0,
    }
    for key, exit_code in keys.items():
        outcome = runner.outcome(key)
        assert (outcome.ending, outcome.exit_code) == ("timeout", exit_code)
        assert not is_alive(int(text(outcome).split()[0]))


def test_stop(new_runner):
    runner = new_runner(stop_grace_seconds=999)
    key = runner.start("echo up; sleep 999 | cat")
    runner.first_line(key)
    for asked in (key, key, "unknown"):
        runner.client.stop(asked)
    assert (runner.outcome(key).ending, runner.outcome(key).exit_code) == ("stopped", 143)


def test_stop_before_the_start_and_after_the_end(runner, tmp_path):
    ended = runner.start(f"echo $$ $PPID; {UNTIL_RELEASED}; exit 4")
    pid, supervisor = runner.pids(ended)
    os.kill(supervisor, signal.SIGSTOP)
    early = runner.start("touch ran")
    runner.client.stop(early)
    runner.client.stop(ended)
    runner.release()
    wait_for(lambda: not is_alive(pid))
    os.kill(supervisor, signal.SIGCONT)
    assert (runner.outcome(ended).ending, runner.outcome(ended).exit_code) == ("exit", 4)
    assert runner.outcome(early).ending == "stopped" and not (tmp_path / "ran").exists()


def test_a_gigabyte_of_output_is_bounded(runner, tmp_path):
    key = runner.start(
        r"printf 'start\377'; head -c 1000000000 /dev/zero; printf '\033[2Jend'", log_limit=1000
    )
    output = runner.outcome(key).output
    assert output == Output(b"start\xff".ljust(500, b"\0"), b"\x1b[2Jend".rjust(500, b"\0"), 10**9 + 13)
    assert read_output(runner.spool, runner.owner, key) == output
    assert (tmp_path / "spool" / runner.owner / key).stat().st_size < 1200


def test_endless_output_holds_up_no_other_job(runner):
    flood = runner.start("yes")
    assert runner.first_line(flood) == "y"
    assert runner.run("true").succeeded
    runner.client.stop(flood)
    assert runner.outcome(flood).ending == "stopped"


@pytest.mark.parametrize("runner_leaves", [False, True])
def test_a_background_child_may_go_on_printing(runner, tmp_path, runner_leaves):
    supervisor = int(text(runner.run(f"echo $PPID; ({UNTIL_RELEASED}; seq 100000; touch done) &")))
    if runner_leaves:
        runner.client.close()
        wait_for(lambda: not is_alive(supervisor))
    runner.release()
    wait_for((tmp_path / "done").exists)


def test_output_that_a_filter_prints_after_the_jobs_end_is_kept(new_runner):
    filter_after_end = "while kill -0 $$; do sleep 0.01; done 2>/dev/null; cat"
    outcome = new_runner(output_seconds=999).run(f"exec > >({filter_after_end}); echo disk full; exit 3")
    assert (outcome.exit_code, text(outcome)) == (3, "disk full\n")


def test_the_outcome_is_safe_while_the_last_output_is_awaited(new_runner):
    runner = new_runner(output_seconds=999)
    key = runner.start(f"echo $PPID; ({UNTIL_RELEASED}; echo late; sleep 999) & exit 127")
    supervisor = int(runner.first_line(key))
    printed = f"{supervisor}\nlate\n"

    def has_saved(condition):
        with suppress(DamagedRecord), open_record(f"{runner.spool}/{runner.owner}/{key}") as record:
            return condition(record)

    wait_for(lambda: has_saved(lambda record: record.exit_code))
    runner.release()
    wait_for(lambda: has_saved(lambda record: record.saved == len(printed)))
    kill(supervisor)
    outcome = runner.outcome(key)
    assert (outcome.exit_code, text(outcome)) == (127, printed)
    assert outcome.detail.startswith("status 127 usually means that a program was not found")


def test_a_large_batch_with_results_flowing_back(runner, tmp_path):
    job = runner.job(["printenv", "BULK"], env={"BULK": "x" * 5000})
    keys = [f"batch-{number}" for number in range(1000)]
    for key in keys:
        runner.client.start(key, job, {})
    runner.client.flush()
    assert all(runner.outcome(key).output.size == 5001 for key in keys)
    runner.client.forget(keys)
    assert not list(tmp_path.glob("spool/*/batch-*"))


def test_no_key_starts_twice(new_runner, runner, tmp_path):
    job = runner.job("echo once >> ran")
    for _ in range(2):
        runner.client.start("same", job, {})
    runner.client.flush()
    first = runner.outcome("same")
    twin = type(runner)(tmp_path, runner.spool, runner.owner)
    twin.client.start("same", job, {})
    twin.client.flush()
    assert twin.outcome("same") == first
    twin.client.close()
    assert (tmp_path / "ran").read_text() == "once\n"


def test_an_idle_runner_is_one_process(new_runner, mark):
    runner = new_runner(idle_seconds=0.05)
    assert not marked(mark)
    for _ in range(2):
        assert runner.run(call="time:sleep", args=[0.1]).succeeded
        wait_for(lambda: runner.collect() and not marked(mark))
    wait_for(lambda: runner.collect() and not select.select([runner.client], [], [], 0)[0])
    assert runner.client.timeout() is None


def test_a_start_may_cross_the_supervisors_offer_to_leave(new_runner):
    runner = new_runner(idle_seconds=0.01)
    runner.run("true")
    wait_for(lambda: select.select([runner.client], [], [], 0)[0])
    assert runner.run("sleep 0.05").succeeded


@as_root
@pytest.mark.parametrize("keys", [{"command": "id -u; id -G; env > /dev/stdout"}, {"call": "os:system"}])
def test_another_user(runner, keys):
    if "call" in keys:
        if not os.path.exists("/usr/bin/python3"):
            pytest.skip("needs an interpreter that anyone may run")
        keys = {**keys, "python": "/usr/bin/python3", "args": ["id -u; id -G; env > /dev/stdout"]}
    outcome = runner.run(user="nobody", cwd="/", env={"A": "1"}, **keys)
    user, groups, *env = text(outcome).splitlines()
    assert (outcome.succeeded, user, groups) == (True, "65534", "65534")
    assert {"A=1", "USER=nobody"} <= set(env) and "TEST_MARK" not in text(outcome)


@as_root
def test_another_user_has_only_their_own_rights(runner, tmp_path):
    tmp_path.chmod(0o700)
    outcome = runner.run("true", user="nobody")
    assert (outcome.ending, outcome.detail) == (
        "start",
        f"can't enter the folder {tmp_path}: Permission denied",
    )
    assert faults(runner.job("true", user="nobody")) == [f"nobody may not enter the folder {tmp_path}"]


def test_a_job_knows_its_user_when_the_runner_was_not_told(new_runner, monkeypatch):
    for name in ("HOME", "USER", "LOGNAME"):
        monkeypatch.delenv(name, raising=False)
    account = pwd.getpwuid(os.geteuid())
    printed = text(new_runner().run("echo $HOME $USER $LOGNAME"))
    assert printed.split() == [account.pw_dir, account.pw_name, account.pw_name]

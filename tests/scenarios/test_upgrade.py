"""Today's recur takes over from the released one, whose jobs are still running."""

import shlex
import signal
import socket
from pathlib import Path

import pytest

from tests.process.harness import is_alive
from tests.support.released import Released
from tests.support.waiting import eventually

FILE = """
    schedules:
      held:
        every: year
        start: 2090-01-01
        command: echo $$ $PPID | tee pids; until [ -e release ]; do sleep 0.02; done; echo late; exit 7
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return Released(tmp_path_factory.mktemp("released"))


def start_old_job(recur, released):
    """Returns the released runner, and the pids of its job and its supervisor."""
    recur.write(FILE)
    runner = released.start(recur, "run", "--on-stop", "leave")
    eventually(lambda: "runner started" in runner.log.read_text(), what="the released runner")
    released.run(recur, "trigger", "held")
    pids = recur.folder / "pids"
    job, supervisor = map(int, eventually(lambda: pids.exists() and pids.read_text().split()))
    assert str(released.folder) in Path(f"/proc/{supervisor}/cmdline").read_text()
    return runner, job, supervisor


def ending_of_run_1(recur):
    eventually(lambda: recur.json("show", 1)["state"] != "running", what="run 1 to end")
    run = recur.json("show", 1)
    [attempt] = run["attempts"]
    return run["state"], attempt["reason"], attempt["exit_code"]


@pytest.mark.parametrize("old_runner_gets", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_is_adopted_with_its_status_and_output(recur_on_each_store, released, old_runner_gets):
    recur = recur_on_each_store
    old_runner, job, supervisor = start_old_job(recur, released)
    recur.stop(old_runner, old_runner_gets)
    runner = recur.start_runner()
    eventually(lambda: "run 1 adopted" in runner.log.read_text())
    eventually(lambda: recur("logs", 1).stdout == f"{job} {supervisor}\n")
    (recur.folder / "release").touch()
    assert ending_of_run_1(recur) == ("failed", "exit", 7)
    assert recur("logs", 1).stdout == f"{job} {supervisor}\nlate\n"
    eventually(lambda: not is_alive(supervisor))


def test_a_job_that_ended_during_the_upgrade_keeps_its_result(recur_on_each_store, released):
    recur = recur_on_each_store
    old_runner, job, supervisor = start_old_job(recur, released)
    recur.stop(old_runner)
    (recur.folder / "release").touch()
    eventually(lambda: not is_alive(supervisor))
    recur("run", "--once")
    assert ending_of_run_1(recur) == ("failed", "exit", 7)
    assert recur("logs", 1).stdout == f"{job} {supervisor}\nlate\n"


def test_an_adopted_job_can_be_cancelled(recur_on_each_store, released):
    recur = recur_on_each_store
    old_runner, job, _ = start_old_job(recur, released)
    recur.stop(old_runner)
    recur.start_runner()
    recur("cancel", 1)
    assert ending_of_run_1(recur) == ("cancelled", "cancelled", 143)
    assert not is_alive(job)


def test_an_old_runner_exits_once_the_state_is_migrated(recur_on_each_store, released):
    recur = recur_on_each_store
    old_runner, job, supervisor = start_old_job(recur, released)
    runner = recur.start_runner()
    assert old_runner.wait(30) == 1 and "upgrade recur" in old_runner.log.read_text()
    eventually(lambda: "run 1 adopted" in runner.log.read_text())
    (recur.folder / "release").touch()
    assert ending_of_run_1(recur) == ("failed", "exit", 7)
    assert recur("logs", 1).stdout == f"{job} {supervisor}\nlate\n"


def test_an_installed_unit_starts_reloads_and_stops(recur, released):
    recur.write(FILE)
    unit = released.run(recur, "unit", "--queue", "default").splitlines()
    [command] = [line.removeprefix("ExecStart=") for line in unit if line.startswith("ExecStart=")]
    assert {"Type=notify", "ExecReload=/bin/sh -c 'kill -HUP $MAINPID'"} <= set(unit)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        name = f"recur-test-{hash(recur.folder)}"
        systemd.bind(f"\0{name}")
        systemd.settimeout(30)
        env = {"NOTIFY_SOCKET": f"@{name}", "RECUR_DB": None}
        runner = recur.start(*shlex.split(command)[1:], env=env, cwd="/")
        assert systemd.recv(999) == b"READY=1"
        assert [each["pid"] for each in recur.json("runners")] == [runner.pid]
        runner.send_signal(signal.SIGHUP)
        assert systemd.recv(999).startswith(b"RELOADING=1") and systemd.recv(999) == b"READY=1"
        assert recur.stop(runner) == 0 and systemd.recv(999) == b"STOPPING=1"

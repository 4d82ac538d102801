"""What needs no cgroup. scripts/test-systemd checks the rest, in a guest."""

import os
import signal

import pytest

from recur.model.limits import Limits
from recur.process.cgroup import why_unenforceable
from recur.process.messages import SHUTDOWN_SIGNAL
from tests.process.harness import is_alive, text, wait_for

LIMITS = {"memory": 50_000_000, "cpu": 1.5, "processes": 9}


@pytest.mark.parametrize("name", LIMITS)
def test_without_a_cgroup_a_limited_command_does_not_start(runner, name):
    outcome = runner.run("touch ran", limits=Limits(**{name: LIMITS[name]}))
    assert outcome.ending == "start"
    assert outcome.detail.startswith(f"can't limit {name}: recur has no cgroup")
    assert not (runner.folder / "ran").exists()


def test_nor_does_a_call(runner):
    outcome = runner.run(call="os:mkdir", args=["ran"], limits=Limits(**LIMITS))
    assert outcome.ending == "start" and "can't limit memory or cpu or processes" in outcome.detail
    assert runner.run(call="os:getcwd").succeeded
    assert not (runner.folder / "ran").exists()


def test_a_folder_that_is_no_cgroup_is_left_alone_and_other_jobs_run(new_runner, monkeypatch, tmp_path):
    (folder := tmp_path / "plain").mkdir()
    monkeypatch.setenv("RECUR_CGROUP", str(folder))
    runner = new_runner()
    assert text(runner.run("echo ${RECUR_CGROUP-withheld}")) == "withheld\n"
    assert "is not a cgroup of version 2" in runner.run("true", limits=Limits(cpu=1)).detail
    assert not os.listdir(folder)


@pytest.mark.parametrize(
    ("name", "files", "cause"),
    [
        ("root", ["controllers", "subtree_control"], "belongs to the system"),
        ("system.slice", ["controllers", "subtree_control", "type"], "belongs to the system"),
        ("some.service", ["controllers", "type"], "is not delegated to this user"),
        ("some.service", ["controllers", "subtree_control", "type"], "can't limit cpu: "),
    ],
)
def test_what_keeps_a_cgroup_from_being_used(tmp_path, name, files, cause):
    (tmp_path / name).mkdir()
    for file in files:
        (tmp_path / name / f"cgroup.{file}").write_text("memory pids\n")
    assert cause in why_unenforceable(Limits(**LIMITS), str(tmp_path / name))
    assert why_unenforceable(Limits(nice=5), str(tmp_path / name)) is None


def test_a_shutdown_stops_each_job_with_its_grace_and_then_the_supervisor(runner):
    polite = runner.start(
        "trap 'sleep 0.3; echo tidied; exit' TERM; echo $$; sleep 999 & wait", stop_grace=30
    )
    stubborn = runner.start("trap '' TERM; echo $$; sleep 999", stop_grace=0.1)
    pids = [*runner.pids(polite), *runner.pids(stubborn)]
    supervisor = runner.supervisor()
    os.kill(supervisor, SHUTDOWN_SIGNAL)
    assert runner.outcome(polite).ending == runner.outcome(stubborn).ending == "shutdown"
    assert text(runner.outcome(polite)).endswith("tidied\n")
    assert runner.outcome(stubborn).exit_code == 128 + signal.SIGKILL
    assert not any(map(is_alive, pids))
    wait_for(lambda: not is_alive(supervisor))

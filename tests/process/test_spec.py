"""A job's process is the one that its keys ask for, or the attempt says which step failed."""

import grp
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from recur.model.limits import IoPriority, Limits
from recur.process.prepare import faults
from recur.process.spec import ExecSpec, spawn
from tests.process.harness import OtherRunner, as_root, kill, text, wait_for, without

STUBBORN = "trap '' TERM; echo $$ $PPID; sleep 999"


@pytest.fixture(params=["command", "call"])
def script(request):
    """The keys that run a line of shell, either way, for any user."""
    if request.param == "command":
        return lambda line: {"command": line, "cwd": "/"}
    if not os.path.exists("/usr/bin/python3"):
        pytest.skip("needs an interpreter that anyone may run")
    return lambda line: {"call": "os:system", "args": [line], "python": "/usr/bin/python3", "cwd": "/"}


def test_umask_and_nice_reach_only_their_own_job(runner, script):
    keys = script("umask; nice")
    usual = subprocess.check_output("umask; nice", shell=True, text=True)
    assert text(runner.run(**keys, umask="027", limits=Limits(nice=19))) == "0027\n19\n"
    assert text(runner.run(**keys, umask="000")).startswith("0000\n")
    assert text(runner.run(**keys)) == usual


@pytest.mark.skipif(not shutil.which("ionice"), reason="needs ionice")
def test_io(runner, script):
    shown = {io: text(runner.run(**script("ionice"), limits=Limits(io=io))).strip() for io in IoPriority}
    assert shown == {
        "idle": "idle",
        "low": "best-effort: prio 7",
        "normal": "best-effort: prio 4",
        "high": "best-effort: prio 0",
    }


@pytest.mark.skipif(not os.path.exists("/proc/self/autogroup"), reason="needs autogroups")
def test_nice_counts_against_other_sessions(runner, script):
    [pid] = runner.pids(runner.start(**script("echo $$; sleep 999"), limits=Limits(nice=19)))
    wait_for(lambda: Path(f"/proc/{pid}/autogroup").read_text().endswith("nice 19\n"))


@as_root
def test_another_user_with_a_group_and_a_negative_nice(runner, script):
    if subprocess.run(["nice", "-n", "-5", "true"], capture_output=True).stderr:
        pytest.skip("needs the right to lower nice")
    group = grp.getgrgid(1).gr_name
    outcome = runner.run(**script("id -u; id -G; nice"), user=f"nobody:{group}", limits=Limits(nice=-5))
    assert text(outcome).split() == ["65534", "1", "-5"]


@as_root
def test_only_the_group_may_differ(runner):
    assert text(runner.run("id -u; id -g", user="0:1")).split() == ["0", "1"]


def test_an_unknown_group(runner):
    job = {"command": "true", "user": f"{os.geteuid()}:no-such-group"}
    assert [runner.run(**job).detail] == faults(runner.job(**job)) == ["there is no group 'no-such-group'"]


@pytest.mark.parametrize(
    ("capability", "keys", "detail"),
    [
        ("sys_nice", {"limits": Limits(nice=-20)}, "can't set nice to -20: Permission denied"),
        ("setuid", {"user": "nobody"}, "can't become user 65534: Operation not permitted"),
        ("setgid", {"user": "nobody"}, "can't take the user's groups: Operation not permitted"),
    ],
)
def test_a_step_that_fails_is_named(runner, script, capability, keys, detail):
    other = OtherRunner(runner.spool, *without(capability))
    key = other.start(runner.job(**script("echo ran"), **keys))
    other.kill()
    runner.client.adopt(key, "other", None)
    outcome = runner.outcome(key)
    assert (outcome.ending, outcome.detail, text(outcome)) == ("start", detail, "")


@as_root
def test_a_nice_that_the_runner_may_not_give_is_a_fault():
    code = (
        "import os; from recur.process.prepare import *; from recur.model.limits import Limits; "
        "resource.setrlimit(resource.RLIMIT_NICE, (0, 0)); os.setpriority(0, 0, 19); os.setuid(65534); "
        "print(faults(Job(command=['/bin/true'], limits=Limits(nice=3))))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "only a runner started by root can set nice below 19" in printed


@pytest.mark.parametrize(("keys", "forks"), [({}, False), ({"umask": 0o27}, False), ({"nice": 19}, True)])
def test_only_a_setup_step_costs_a_fork(monkeypatch, keys, forks):
    options = {}
    monkeypatch.setattr(subprocess, "Popen", lambda _, **given: options.update(given))
    spawn(ExecSpec(program="true", argv=["true"], env={}, **keys), stdin=None, stdout=None, stderr=None)
    assert any(options.get(name) for name in ("preexec_fn", "user", "group", "extra_groups")) == forks


@pytest.mark.parametrize("supervisor_dies", [False, True])
def test_each_job_has_its_own_grace(runner, supervisor_dies):
    patient, hasty = runner.start(STUBBORN, stop_grace=999), runner.start(STUBBORN, stop_grace=1)
    _, supervisor = runner.pids(patient)
    runner.pids(hasty)
    if supervisor_dies:
        kill(supervisor)
    asked = time.time()
    runner.client.stop(patient)
    runner.client.stop(hasty)
    assert runner.outcome(hasty).ended >= asked + 1
    assert patient not in runner.poll_twice()


def test_a_command_is_not_given_the_names_of_named_arguments(runner):
    """A one-off, or a dynamic schedule, may have them from when its job was a call."""
    assert "named arguments" in runner.run(command="echo $1", args={"user": 42}).detail

"""A stop reaches all that can be traced to a job, and nothing else."""

import os
import subprocess
import sys

import pytest

from recur.model.job import Job
from recur.process.oneshot import run_once
from tests.process.harness import as_root, is_alive, kill, parent_of, wait_for

SLEEPER = "sh -c 'echo $$; exec sleep 999'"
STUBBORN = """sh -c 'trap "" TERM; echo $$; exec sleep 999'"""
ESCAPES = {
    "group": f"timeout 1h {SLEEPER} | cat",
    "session": f"setsid {SLEEPER} & wait",
    "orphan in the session": f"(timeout 1h {SLEEPER} &); sleep 999",
    "orphaned by the stop": f"setsid {STUBBORN} & wait",
    "user": pytest.param("su nobody -s /bin/sh -c 'echo $$; exec sleep 999'; echo done", marks=as_root),
}
escapes = pytest.mark.parametrize("command", ESCAPES.values(), ids=ESCAPES)


@escapes
def test_a_stop_reaches_what_left_the_group(runner, command):
    key, bystander = runner.start(command), runner.start(command)
    [pid], [spared] = runner.pids(key), runner.pids(bystander)
    runner.client.stop(key)
    assert runner.outcome(key).ending == "stopped"
    assert (is_alive(pid), is_alive(spared)) == (False, True)


@escapes
def test_so_it_does_when_the_supervisor_has_died(runner, command):
    key = runner.start(command)
    [pid] = runner.pids(key)
    kill(runner.supervisor())
    runner.poll_twice()
    runner.client.stop(key)
    assert runner.outcome(key).ending == "stopped"
    assert not is_alive(pid)


def test_stopping_a_call_spares_its_fork_server(runner, tmp_path):
    (tmp_path / "jobs.py").write_text(
        "import os, subprocess\n"
        "def main():\n"
        "    child = subprocess.Popen(['sleep', '999'], start_new_session=True)\n"
        "    print(os.getpid(), child.pid)\n"
        "    child.wait()\n"
    )
    key = runner.start(call="jobs:main")
    job, child = runner.pids(key)
    server = parent_of(job)
    runner.client.stop(key)
    assert runner.outcome(key).ending == "stopped"
    assert (is_alive(child), is_alive(server)) == (False, True)


def test_a_short_lived_program_is_killed_whole(mark, tmp_path):
    finished = run_once(Job(command=ESCAPES["session"], cwd=str(tmp_path)), timeout=1)
    assert finished.status is None
    wait_for(lambda: not is_alive(int(finished.stdout)))


@as_root
def test_what_we_may_not_signal_is_not_gone(mark):
    ours = subprocess.Popen(["sleep", "999"], start_new_session=True)
    script = (
        "import os; from recur.process.tree import ProcessTree; os.setuid(65534); "
        f"tree = ProcessTree([{ours.pid}]); tree.signal(9); print(tree.is_alive())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"
    os.kill(ours.pid, 9)
    ours.wait()

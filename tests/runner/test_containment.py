"""What people see of a job's process, and of one that the runner may not see or kill."""

import os
import signal
import subprocess
import sys

import pytest

from recur.actions.runs import cancel_run
from recur.runner.options import OnStop
from tests.process.harness import as_root, is_alive, kill, without
from tests.support.waiting import eventually

HIDDEN = """
import ctypes, os, time
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
print(os.getpid(), os.getppid(), flush=True)
time.sleep(999)
"""


def test_a_pid_while_it_runs_and_usage_after(site_on_each_store):
    site = site_on_each_store
    site.define("schedules: {held: {$NEVER, command: $HELD}}")
    site.runner()
    run, pid, _ = site.held()
    eventually(lambda: f"; pid {pid}" in site("show", run).stdout)
    site.release()
    site.ended(run)
    [attempt] = site.json("show", run)["attempts"]
    assert attempt["pid"] is None and attempt["cpu_seconds"] > 0 and attempt["peak_memory"] > 10**6
    assert f"peak memory {attempt['peak_memory'] / 10**6:.0f}MB" in site("show", run).stdout


def test_another_host_sees_the_pid(shared_site):
    site = shared_site
    site.define("schedules: {held: {$NEVER, command: 'echo $$ > pid; sleep 999'}}")
    site.runner(host="far")
    run = site.trigger("held")
    pid = eventually(lambda: [each["pid"] for each in site.json("show", run)["attempts"] if each["pid"]])
    assert pid == [int((site.folder / "pid").read_text())]


def test_hooks_have_their_jobs_keys(site):
    site.define("""
        schedules:
          a: {$NEVER, command: 'true', umask: 077, limits: {nice: 19}, on_start: echo $(umask) $(nice) > saw}
    """)
    site.runner()
    site.trigger("a")
    saw = site.folder / "saw"
    assert eventually(lambda: saw.exists() and saw.read_text()) == "0077 19\n"


def unkillable(site):
    return [each for each in site.json("status")["trouble"] if each["kind"] == "unkillable"]


@pytest.mark.parametrize("dies", [None, "runner", "supervisor"])
def test_what_cannot_be_killed_keeps_its_lock_and_is_trouble(site, dies):
    wrapper = without("kill")
    site.define("""
        schedules:
          a:
            every: year
            start: 2090-01-01
            stop_grace: 0s
            command: setpriv --reuid 65534 sh -c "echo \\$$ $PPID $$; exec sleep 999"; true
    """)
    runner = site.runner(wrapper=wrapper)
    run, survivor, supervisor = site.held("a")
    group = os.getpgid(survivor)
    if dies == "runner":
        site.stop(runner, signal.SIGKILL)
        runner = site.runner(wrapper=wrapper)
    elif dies == "supervisor":
        kill(supervisor)
    cancel_run(site.session, run)
    site.says(runner, "has outlived SIGKILL")
    [trouble] = unkillable(site)
    assert f"run {run} of a can't be stopped, and keeps its lock" in trouble["cause"]
    assert trouble["fix"].endswith(f"kill -KILL -- -{group}")
    assert trouble["fix"] in site("status", "--check", status=1).stdout
    waiting = site.trigger("a")
    assert (site.run(run).state, site.run(waiting).lock_state) == ("running", "waiting")
    assert is_alive(survivor)

    cancel_run(site.session, waiting)
    os.killpg(group, signal.SIGKILL)
    assert site.ended(run)[0] == "cancelled"
    assert not unkillable(site)


def test_so_is_a_hook(site):
    site.define("""
        schedules:
          a:
            every: year
            start: 2090-01-01
            stop_grace: 0s
            command: 'true'
            on_success: exec setpriv --reuid 65534 sh -c 'echo $$; exec sleep 999' > pid
    """)
    runner = site.runner(wrapper=without("kill"), on_stop=OnStop.KILL)
    site.trigger("a")
    printed = site.folder / "pid"
    pid = int(eventually(lambda: printed.exists() and printed.read_text()))
    runner.terminate()
    site.says(runner, "has outlived SIGKILL")
    assert "the on_success hook of run 1 of a can't be stopped" in unkillable(site)[0]["cause"]
    kill(pid)
    assert runner.wait(30) == 0 and not unkillable(site)


@pytest.fixture
def hidepid():
    """A wrapper with a /proc of its own, which hides what is not dumpable. Group 0 is exempt by default."""
    mount = 'mount -t proc -o hidepid=2,gid=4242 proc /proc && exec "$@"'
    wrapper = ["unshare", "--mount", "sh", "-c", mount, "sh", *without("sys_ptrace")]
    code = "import os, subprocess, sys; "
    code += (
        f"child = subprocess.Popen([sys.executable, '-c', {HIDDEN!r}], stdout=-1); child.stdout.readline(); "
    )
    code += "print(os.path.exists(f'/proc/{child.pid}/stat')); child.kill()"
    if subprocess.run([*wrapper, sys.executable, "-c", code], capture_output=True).stdout != b"False\n":
        pytest.skip("needs to mount /proc with hidepid")
    return wrapper


@as_root
def test_a_job_that_proc_hides_times_out(site, hidepid):
    (site.folder / "hidden.py").write_text(HIDDEN)
    site.define(f"schedules: {{a: {{$NEVER, timeout: 2s, command: [{sys.executable}, hidden.py]}}}}")
    site.runner(wrapper=hidepid)
    run, pid, _ = site.held("a")
    assert site.ended(run) == ("failed", "timeout", 143)
    assert not is_alive(pid)


@as_root
def test_it_keeps_its_lock_when_its_supervisor_dies(site, hidepid):
    (site.folder / "hidden.py").write_text(HIDDEN)
    site.define(f"schedules: {{a: {{$NEVER, stop_grace: 0s, command: [{sys.executable}, hidden.py]}}}}")
    runner = site.runner(wrapper=hidepid)
    run, pid, supervisor = site.held("a")
    kill(supervisor)
    cancel_run(site.session, run)
    site.says(runner, f"process group {pid} of run {run} has outlived SIGKILL")
    assert site.run(run).state == "running"
    kill(pid)
    assert site.ended(run)[0] == "cancelled"

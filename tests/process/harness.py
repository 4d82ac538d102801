"""Drives a SupervisorClient as a runner would, and looks at processes from outside."""

import itertools
import os
import pickle
import resource
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from recur.model.job import Job
from recur.process import system
from recur.process.client import SupervisorClient
from recur.process.messages import Timeouts
from recur.process.spool import read_output

TIMEOUT_SECONDS = 30
UNTIL_RELEASED = "until [ -e release ]; do sleep 0.01; done"
OTHER_PYTHONS = {
    path.name: path / "bin/python"
    for path in Path.home().glob(".pyenv/versions/3.*")
    if path.name.split(".")[1] in ("9", "13")
}
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def without(capability):
    """A wrapper under which root lacks one right, as other users do, and can still run this interpreter."""
    wrapper = ["setpriv", f"--bounding-set=-{capability}", f"--inh-caps=-{capability}"]
    if not shutil.which("setpriv") or subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("needs root and setpriv")
    return wrapper


def wait_for(condition):
    give_up = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.005)
    return value


def is_alive(pid):
    status = system.status(pid)
    return bool(status) and not status.ended


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not is_alive(pid))


def parent_of(pid):
    return system.status(pid).parent


@contextmanager
def limited(pid, kind, value):
    before = resource.prlimit(pid, kind)
    resource.prlimit(pid, kind, (value, before[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, kind, before)


def text(outcome):
    return outcome.output.since().decode()


def marked(mark):
    """Living processes with `mark` in their environment: all that a test started, however they detached."""
    pids = []
    for process in system.living():
        with suppress(OSError):
            if (
                process.pid != os.getpid()
                and mark.encode() in Path(f"/proc/{process.pid}/environ").read_bytes()
            ):
                pids.append(process.pid)
    return pids


class Runner:
    keys = (f"key-{number}" for number in itertools.count())

    def __init__(self, folder, spool, owner, stop_grace_seconds=0.3, **timeouts):
        self.stop_grace = stop_grace_seconds
        self.folder, self.spool, self.owner = folder, str(spool), owner
        self.crashes = []
        self.client = SupervisorClient(self.spool, owner, Timeouts(**timeouts), on_crash=self.crashes.append)
        self.outcomes = {}

    def job(self, command=None, **keys):
        keys["preload"] = tuple(keys.get("preload", ()))
        return Job(command=command, **{"cwd": str(self.folder), "stop_grace": self.stop_grace, **keys})

    def start(self, command=None, variables=None, **keys):
        key = next(self.keys)
        self.client.start(key, self.job(command, **keys), variables or {})
        self.client.flush()
        return key

    def collect(self):
        for outcome in self.client.collect():
            assert outcome.key not in self.outcomes
            self.outcomes[outcome.key] = outcome
        return self.outcomes

    def outcome(self, key):
        """Collects only when told to, so that a missing wake-up fails the test."""
        give_up = time.monotonic() + TIMEOUT_SECONDS
        while key not in self.outcomes:
            timeout = self.client.timeout()
            select.select([self.client], [], [], TIMEOUT_SECONDS if timeout is None else timeout)
            assert time.monotonic() < give_up, "no outcome came"
            self.collect()
        return self.outcomes[key]

    def run(self, command=None, variables=None, **keys):
        return self.outcome(self.start(command, variables, **keys))

    def poll_twice(self):
        for _ in range(2):
            time.sleep(self.client.timeout() or 0)
            self.collect()
        return self.outcomes

    def first_line(self, key, owner=None):
        def line():
            output = read_output(self.spool, owner or self.owner, key)
            return output and b"\n" in output.head and output.head.decode().partition("\n")[0]

        return wait_for(line)

    def pids(self, key, owner=None):
        return [int(word) for word in self.first_line(key, owner).split()]

    def supervisor(self):
        return int(text(self.run("echo $PPID")))

    def release(self):
        (self.folder / "release").touch()


class OtherRunner:
    """A runner in a process of its own, to be killed. It evaluates what it is sent."""

    owner = "other"
    SCRIPT = """if True:
        import os, pickle, sys
        from recur.process.client import SupervisorClient
        from recur.process.messages import Timeouts
        client = SupervisorClient(sys.argv[1], "other", Timeouts(), sys.exit)
        while True:
            code, names = pickle.load(sys.stdin.buffer)
            exec(code, globals(), names)
            print(flush=True)
    """

    def __init__(self, spool, *wrapper):
        command = [*wrapper, sys.executable, "-c", self.SCRIPT, str(spool)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.do("pass")

    def do(self, code, **names):
        pickle.dump((code, names), self.process.stdin)
        self.process.stdin.flush()
        return self.process.stdout.readline()

    def start(self, job):
        key = next(Runner.keys)
        self.do("client.start(key, job, {}); client.flush()", key=key, job=job)
        return key

    def kill(self):
        """Returns once nothing holds its standard output."""
        if self.process.returncode is None:
            self.process.kill()
            self.process.communicate(timeout=TIMEOUT_SECONDS)

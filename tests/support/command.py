"""The installed `recur`, run against a scratch state.

The `recur` fixture has a state in SQLite; `recur_on_each_store` runs a test on both stores.
A folder's conftest.py imports them.
"""

import json
import os
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

import pytest

from recur.process.system import uptime
from recur.store.location import open_state
from tests.support import warm
from tests.support.waiting import eventually

PROGRAM = os.path.join(os.path.dirname(sys.executable), "recur")
_MARK = "TEST_OWNER"


def as_process_1():
    """What to put before a command. Skips the test where that is not allowed."""
    wrapper = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("needs to make a PID namespace")
    return wrapper


class Recur:
    """Calling it runs one command, in `folder`. On leaving a `with`, all that it started is ended."""

    def __init__(self, folder, location=None):
        self.folder = Path(folder)
        self.file = self.folder / "schedules.yaml"
        self.location = str(location or self.folder / "state.db")
        self.env = {
            "RECUR_DB": self.location,
            "RECUR_SPOOL": str(self.folder),
            "XDG_CONFIG_HOME": str(self.folder / "config"),
            "PWD": str(self.folder),
            _MARK: os.urandom(8).hex(),  # inherited, so it finds even those that left our process tree
        }
        self._started = []

    def write(self, text):
        self.file.write_text(textwrap.dedent(text))

    def sync(self, text, *arguments):
        self.write(text)
        return self("sync", *arguments)

    def sync_before_boot(self, text):
        """An @reboot schedule then runs, however long this machine has been up."""
        self.sync(text)
        with open_state(self.location) as db, db.writing():
            db.execute("UPDATE schedules SET created = created - ? WHERE no_slot = 'boot'", [uptime() + 60])

    def __call__(self, *arguments, status=0, env=None, text=True, **options):
        """Asserts the exit status, unless that is None. Returns the CompletedProcess."""
        command, env = [PROGRAM, *map(str, arguments)], self._environ(env)
        if text and not options and warm.can_run(command, env):
            done = warm.run(command, env, self.folder)
        else:
            stdin = None if "input" in options else subprocess.DEVNULL
            options = {"cwd": self.folder, "timeout": 60, "stdin": stdin} | options
            done = subprocess.run(command, env=env, capture_output=True, text=text, **options)
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "recur itself failed" not in str(done.stderr), done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, env=None, **options):
        """Any command, in the background. Unless redirected, all it prints goes to the file `.log`."""
        log = self.folder / f"process-{len(self._started) + 1}.log"
        with log.open("wb") as file:
            defaults = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            process = subprocess.Popen(
                [PROGRAM, *map(str, arguments)], env=self._environ(env), **defaults | options
            )
        process.log = log
        self._started.append(process)
        return process

    def start_runner(self, *arguments, **options):
        """Returns once it is up."""
        process = self.start("run", *arguments, **options)

        def is_up():
            has_ended, log = process.poll() is not None, process.log.read_text()
            assert "runner started" in log or not has_ended, log
            return "runner started" in log

        eventually(is_up, what="the runner to start")
        return process

    def stop(self, process, number=signal.SIGTERM):
        """Returns its exit status."""
        process.send_signal(number)
        return process.wait(30)

    def close(self):
        for process in self._started:
            process.kill()
            process.communicate()
        eventually(lambda: not self._kill_descendants(), what="the last processes to end")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _environ(self, more):
        """A value of None unsets a variable."""
        merged = os.environ | self.env | (more or {})
        return {name: value for name, value in merged.items() if value is not None}

    def _kill_descendants(self):
        mark, found = f"{_MARK}={self.env[_MARK]}".encode(), []
        for environ in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if mark in environ.read_bytes():
                    found.append(int(environ.parent.name))
                    os.kill(found[-1], signal.SIGKILL)
        return found


@pytest.fixture
def recur(tmp_path):
    with Recur(tmp_path) as command:
        yield command


@pytest.fixture
def recur_on_each_store(tmp_path, location):
    with Recur(tmp_path, location) as command:
        yield command

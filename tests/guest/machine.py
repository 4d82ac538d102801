"""The guest as the checks see it: commands, the journal, and one installation of recur."""

import os
import pwd
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from recur import Recur

PROGRAM = "/opt/recur/bin/recur"
TIMEOUT_SECONDS = 90


def run(*command, check=True, **options):
    done = subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    assert not (check and done.returncode), f"{command} exited with {done.returncode}: {done.stdout}"
    return done


def wait_for(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came"
        time.sleep(0.2)
    return value


def is_alive(pid):
    return run("ps", "-o", "stat=", "-p", str(pid), check=False).stdout[:1] not in ("", "Z")


def journal():
    run("journalctl", "--sync")
    return run("journalctl", "--quiet", "--boot", "--output=cat").stdout.splitlines()


class Setup:
    """A file and a state that belong to one user, under the system's manager or that user's own."""

    def __init__(self, user, *, is_system=True):
        self.user, self.is_system = user, is_system
        self.folder = Path("/srv", user)
        self.file, self.db = self.folder / "schedules.yaml", self.folder / "state.db"

    @property
    def account(self):
        return pwd.getpwnam(self.user)

    def create(self):
        if self.user != "root":
            run("useradd", "--create-home", *["--system"] * self.is_system, self.user)
        self.folder.mkdir()
        shutil.copy(Path(__file__).with_name("schedules.yaml"), self.file)
        run("chown", "-R", f"{self.user}:", self.folder)
        if not self.is_system:
            run("loginctl", "enable-linger", self.user)
            run("systemctl", "start", f"user@{self.account.pw_uid}")

    def run(self, *command, **options):
        """As whoever manages the units."""
        if self.is_system:
            return run(*command, **options)
        uid, gid, home = self.account.pw_uid, self.account.pw_gid, self.account.pw_dir
        env = {"PATH": os.environ["PATH"], "HOME": home, "XDG_RUNTIME_DIR": f"/run/user/{uid}"}
        return run(*command, user=uid, group=gid, env=env, **options)

    def recur(self, *arguments, **options):
        return self.run(PROGRAM, *arguments, "--db", self.db, "--file", self.file, **options)

    def systemctl(self, *arguments, **options):
        return self.run("systemctl", "--system" if self.is_system else "--user", *arguments, **options)

    def cgroup(self):
        path = self.systemctl("show", "--value", "--property=ControlGroup", "recur-jobs").stdout.strip()
        assert path
        return Path(f"/sys/fs/cgroup{path}")

    @contextmanager
    def api(self):
        os.seteuid(self.account.pw_uid)
        try:
            with Recur(self.db, actor="checks") as recur:
                yield recur
        finally:
            os.seteuid(0)

    def start(self, job):
        with self.api() as recur:
            return recur.trigger(job).id

    def cancel(self, run_id):
        with self.api() as recur:
            recur.cancel(run_id)

    def finished(self, run_id):
        with self.api() as recur:
            wait_for(lambda: not recur.get_run(run_id).is_unfinished)
            return recur.get_run(run_id)

    def attempt(self, job):
        return self.finished(self.start(job)).last_attempt

    def history(self, name):
        with self.api() as recur:
            return recur.history(name)

    def output(self, name):
        with self.api() as recur:
            return recur.logs(name).output

    def take(self, name):
        """The text of a file that a job writes, which is then removed."""
        path = self.folder / name
        text = wait_for(lambda: path.exists() and path.read_text())
        path.unlink()
        return text

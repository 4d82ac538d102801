"""A PostgreSQL server of the tests' own, on a private socket."""

import glob
import os
import shutil
import subprocess
import tempfile
from functools import cached_property
from itertools import count

from recur.store.location import open_state


def find_programs():
    """The folder of the server's programs, or None."""
    on_path = shutil.which("pg_ctl")
    folders = [os.path.dirname(on_path)] if on_path else sorted(glob.glob("/usr/lib/postgresql/*/bin"))
    return next((folder for folder in reversed(folders) if os.path.exists(f"{folder}/initdb")), None)


def _database_of(url):
    return url.partition("@/")[2].partition("?")[0]


class Server:
    def __init__(self, *, durable=False):
        self._programs = find_programs()
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to be root
        self._numbers = count(1)
        self._settings = "" if durable else "-c fsync=off"
        self.folder = tempfile.mkdtemp(prefix="recur-pg-")
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=recur", "--encoding=UTF8", "data")
        self.start()

    def start(self):
        options = f"-c listen_addresses='' -k {self.folder} {self._settings}"
        self._run("pg_ctl", "start", "--wait", "-D", "data", "-l", "log", "-o", options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", "-D", "data", "-m", mode)

    def url(self, database):
        return f"postgresql://recur@/{database}?host={self.folder}"

    def new_database(self, options=""):
        name = f"state{next(self._numbers)}"
        self._administer(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def new_state(self):
        """A database with an unused state in it. Copying one takes half the time of making its tables."""
        return self.new_database(f"TEMPLATE {self._template}")

    @cached_property
    def _template(self):
        open_state(url := self.new_database(), create=True).close()
        return _database_of(url)

    def drop(self, url):
        self._administer(f"DROP DATABASE {_database_of(url)} WITH (FORCE)")

    def _administer(self, statement):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def close(self):
        if os.path.exists(f"{self.folder}/data/postmaster.pid"):
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [f"{self._programs}/{program}", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, capture_output=True)

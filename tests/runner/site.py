"""Real runners, with a way to set up and look at their state that is quicker than a command."""

import textwrap
import time
from functools import cached_property

from recur.actions.runs import trigger
from recur.actions.sync import read_file, sync
from recur.model.event import Actor
from recur.queries import find
from recur.queries.history import attempt_output
from recur.runner.options import Options
from recur.session import Session
from recur.store import attempts, events, runs
from recur.store.location import open_state
from tests.support.command import Recur
from tests.support.waiting import eventually

HELD = "echo $$ $PPID; until [ -e release ]; do sleep 0.02; done; echo late; touch finished; exit 7"
"""Prints its pid and its supervisor's, and waits for `Site.release`."""

NEVER = "every: year, start: 2090-01-01"


class Site(Recur):
    @cached_property
    def session(self):
        return Session(open_state(self.location, create=True), Actor.user("operator@test"))

    @property
    def db(self):
        return self.session.db

    def define(self, text):
        """Write the file and sync it. $HELD and $NEVER stand for the constants."""
        self.write(text)
        return sync(self.session, read_file(str(self.file)))

    def define_earlier(self, seconds, text):
        """As if the file had been synced so long ago, and no runner had been up since."""
        self.write(text)
        then = time.time() - seconds
        with open_state(self.location, create=True, clock=lambda: then) as db:
            sync(Session(db, Actor.user("operator@test")), read_file(str(self.file)))

    def write(self, text):
        super().write(textwrap.dedent(text).replace("$HELD", f"'{HELD}'").replace("$NEVER", NEVER))

    def launch(self, *, host=None, env=None, wrapper=(), popen=None, **options):
        """The process that `recur run` becomes."""
        command = Options(**options).exec_spec().argv
        env = (self.on(host) if host else {}) | (env or {})
        return self.start(*wrapper, *command, env=env, executable="env", **popen or {})

    def runner(self, **how):
        process = self.launch(**how)
        self.says(process, "runner started")
        return process

    def on(self, host):
        """The variables that put a process on another host."""
        return {"RECUR_HOST": host, "RECUR_SPOOL": str(self.folder / host)}

    def says(self, process, words, times=1):
        def has_said():
            has_ended, log = process.poll() is not None, process.log.read_text()
            assert log.count(words) >= times or not has_ended, log
            return log.count(words) >= times

        try:
            eventually(has_said, what=repr(words))
        except AssertionError as error:
            error.add_note(process.log.read_text())
            raise

    def trigger(self, name):
        return trigger(self.session, name).runs[0].id

    def held(self, name="held"):
        """Trigger a $HELD job. Returns its run, and once it is going, its pid and its supervisor's."""
        run = self.trigger(name)
        return run, *self.pids(run)

    def pids(self, run):
        def printed():
            attempt = attempts.get(self.db, run, self.run(run).attempts)
            return attempt and attempt_output(self.db, attempt.run, attempt.number).output.since().split()

        return map(int, eventually(printed, what="the job to start")[:2])

    def release(self):
        (self.folder / "release").touch()

    def appears(self, name):
        eventually((self.folder / name).exists, what=name)

    def run(self, run_id):
        return find.run(self.db, run_id)

    def runs(self, name=None, state=None):
        """Oldest first."""
        return runs.history(self.db, schedule=name, state=state)[::-1]

    def attempt(self, run_id):
        return attempts.get(self.db, run_id, self.run(run_id).attempts)

    def ended(self, run_id):
        """Waits for the run to end. Returns its state, and its last attempt's reason and exit code."""
        eventually(lambda: not self.run(run_id).is_unfinished, what=f"run {run_id} to end")
        attempt = self.attempt(run_id)
        return self.run(run_id).state, attempt and attempt.reason, attempt and attempt.exit_code

    def output(self, run_id):
        return attempts.output(self.db, run_id, self.run(run_id).attempts).since().decode(errors="replace")

    def succeeds(self, name, times=1):
        """Waits for so many more successes."""
        wanted = len(self.runs(name, "succeeded")) + times
        eventually(lambda: len(self.runs(name, "succeeded")) >= wanted, what=f"{name} to succeed")

    def events(self, kind):
        return events.newest(self.db, kind=kind)

    def close(self):
        super().close()
        if "session" in vars(self):
            self.db.close()

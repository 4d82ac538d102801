"""A real state and a runner that is stepped by hand, on a clock of the test's own. No job is started."""

import os
import textwrap
from datetime import datetime
from itertools import count

from recur.actions import selected
from recur.actions.sync import read_file, sync
from recur.engine import heartbeats, step
from recur.model.event import Actor
from recur.model.outcome import Ending, Outcome, Output
from recur.model.runner import Runner, Serves
from recur.queries import find
from recur.queries.records import run_records
from recur.queries.selector import Selector
from recur.render.replies import note_text, reply_text
from recur.session import Session, ask_providers
from recur.store import events, meta, missed_slots, runs
from recur.store.location import open_state
from recur.store.unit_of_work import unit_of_work
from recur.store.wakeup import WakeupPipe
from recur.units import format_utc, parse_duration
from recur.version import __version__


def instant(text):
    """From `2027-03-10T08:00Z`."""
    return int(datetime.fromisoformat(text).timestamp())


def short(slot):
    """To `2027-03-10T08:00Z`."""
    return None if slot is None else format_utc(slot).replace(":00Z", "Z")


def told(world, result):
    """What a user is told of an action's result."""
    return reply_text(result, run_records(world.db, result.runs))


def backfill(session, name, start, end, **options):
    [result] = selected.backfill(session, Selector((name,)), start, end, **options)
    return result


class World:
    def __init__(self, location, folder, now="2027-03-10T00:00:30Z", jitter_seed="fixed"):
        self.now = float(instant(now))
        self.location = location
        self.file = os.path.join(folder, "schedules.yaml")
        self.going = {}  # the start requests whose processes have not ended, by key
        self.stops = set()
        self._numbers = count(1)
        self._opened = []
        self.session = self.another_session()
        self.db = self.session.db
        meta.JITTER_SEED.put(self.db, jitter_seed)
        self.runner = None

    def another_session(self, actor="operator@test"):
        db = open_state(self.location, create=True, clock=lambda: self.now)
        self._opened.append(db)
        return Session(db, Actor.user(actor))

    def close(self):
        for opened in self._opened:
            opened.close()

    def write(self, text):
        with open(self.file, "w") as file:
            file.write(textwrap.dedent(text))

    def sync(self, text=None, **options):
        """Returns the plan's revisions by name, and keeps its warnings as text."""
        if text is not None:
            self.write(text)
        plan = sync(self.session, read_file(self.file), **options)
        self.warnings = [note_text(warning) for warning in plan.warnings]
        return {revision.schedule.name: revision for revision in plan.revisions}

    def at(self, moment):
        self.now = float(instant(moment))
        return self

    def later(self, duration):
        self.now += parse_duration(duration)
        return self

    def arrive(self, queues=None, only=None):
        """Register a runner, whom later steps belong to."""
        serves = Serves(queues=queues and tuple(queues), only=only)
        self.runner = Runner(
            version=__version__,
            id=f"r{next(self._numbers)}",
            host="test",
            pid=1,
            started=self.now,
            seen=self.now,
            serves=serves,
        )
        self._opened.append(WakeupPipe(self.db.folder, self.runner.id))
        with unit_of_work(self.db, Actor.runner("test")) as work:
            self.absence = heartbeats.register(work, self.runner)
        return self.runner

    def stop_runner(self):
        with unit_of_work(self.db, Actor.runner("test")) as work:
            heartbeats.deregister(work, self.runner, len(self.going))
        self.runner = None

    def step(self, ended=(), db=None):
        """Step until nothing more is due, asking providers on the way. Returns the new start requests."""
        runner = self.runner or self.arrive()
        starts, results = [], {}
        while True:
            done = step.step(
                db or self.db,
                runner,
                lambda: f"{runner.id}-{next(self._numbers)}",
                ended=ended,
                running=sum(not start.ref.hook for start in self.going.values()),
                provider_results=results,
                absence=self.absence,
            )
            ended = ()
            starts += done.starts
            self.going |= {start.ref.key: start for start in done.starts}
            self.stops.update(done.stops)
            results = ask_providers(done.provider_requests) if done.provider_requests else {}
            due = done.next_wake.slot
            if not (
                done.has_more or results or (due is not None and due <= self.now and not done.is_contended)
            ):
                return starts

    def end(self, *starts, code=0, ending="exit", output=b"", usage=None, db=None):
        """End these processes, or all that are going, and step. Returns the new start requests."""
        ended = []
        for start in starts or list(self.going.values()):
            key = start.ref.key
            del self.going[key]
            printed = output if isinstance(output, Output) else Output(output, b"", len(output))
            ended.append(
                (
                    start.ref,
                    Outcome(key, Ending(ending), ended=self.now, exit_code=code, output=printed, usage=usage),
                )
            )
        return self.step(ended, db)

    def work_off(self, **how):
        """Step and end until nothing is going. Returns every start request, in order."""
        starts = self.step()
        while self.going:
            starts += self.end(**how)
        return starts

    def schedule(self, name):
        return find.schedule(self.db, name)

    def cursor(self, name):
        return short(self.schedule(name).next_run)

    def run(self, run_id):
        return find.run(self.db, run_id)

    def runs(self, name=None):
        """Oldest first."""
        return runs.history(self.db, schedule=name)[::-1]

    def fates(self, name=None):
        return [(short(run.slot), run.state) for run in self.runs(name)]

    def ranges(self, name):
        return [
            (short(missed.first), short(missed.last), missed.size, missed.reason)
            for missed in missed_slots.touching(self.db, name)
        ]

    def events(self, kind=None, name=None):
        return events.newest(self.db, kind=kind, schedule=name)

"""A real state and a runner that is stepped by hand, on a clock of the test's own. No job is started."""

import os
import textwrap
from datetime import datetime
from itertools import count

from recur.model.outcome import Ending, Outcome, Output
from recur.model.recorded import Runner
from recur.ops import files
from recur.ops.engine import presence, step
from recur.ops.shared import find
from recur.ops.shared.change import changing
from recur.ops.shared.session import Session, answer
from recur.process.providers import ask
from recur.store import events, ranges, runs
from recur.store.doorbell import Doorbell
from recur.store.location import open_state
from recur.units import format_utc, parse_duration


def instant(text):
    """From `2027-03-10T08:00Z`."""
    return int(datetime.fromisoformat(text).timestamp())


def short(slot):
    """To `2027-03-10T08:00Z`."""
    return None if slot is None else format_utc(slot).replace(":00Z", "Z")


class World:
    def __init__(self, location, folder, now="2027-03-10T00:00:30Z"):
        self.now = float(instant(now))
        self.location = location
        self.file = os.path.join(folder, "schedules.yaml")
        self.going = {}  # the orders that have not ended, by key
        self.stops = set()
        self._numbers = count(1)
        self._opened = []
        self.session = self.another_session()
        self.db = self.session.db
        self.runner = None

    def another_session(self, actor="operator@test"):
        db = open_state(self.location, create=True, clock=lambda: self.now)
        self._opened.append(db)
        return Session(db, actor, ask)

    def close(self):
        for opened in self._opened:
            opened.close()

    def write(self, text):
        with open(self.file, "w") as file:
            file.write(textwrap.dedent(text))

    def sync(self, text=None, **options):
        """Returns the plan's entries by name."""
        if text is not None:
            self.write(text)
        plan = files.sync(self.session, files.read(self.file), **options)
        self.warnings = plan.warnings
        return {entry.schedule.name: entry for entry in plan.entries}

    def at(self, moment):
        self.now = float(instant(moment))
        return self

    def later(self, duration):
        self.now += parse_duration(duration)
        return self

    def arrive(self, **serves):
        """Register a runner, whom later steps belong to."""
        self.runner = Runner(f"r{next(self._numbers)}", "test", 1, self.now, self.now, serves)
        self._opened.append(Doorbell(self.db.folder, self.runner.id))
        with changing(self.db, "runner@test") as change:
            self.absence = presence.arrive(change, self.runner)
        return self.runner

    def step(self, ended=(), db=None, ahead=None):
        """Step until nothing more is due, asking providers on the way. Returns the new orders.

        A step that is `ahead` is taken just once.
        """
        runner = self.runner or self.arrive()
        orders, answers = [], {}
        while True:
            done = step.step(
                db or self.db,
                runner,
                lambda: f"{runner.id}-{next(self._numbers)}",
                ended=ended,
                running=sum(not order.ticket.hook for order in self.going.values()),
                answers=answers,
                absence=self.absence,
                ahead=ahead,
            )
            ended = ()
            orders += done.orders
            self.going |= {order.ticket.key: order for order in done.orders}
            self.stops.update(done.stops)
            answers = {topic: answer(ask, question) for topic, question in done.questions.items()}
            due = done.agenda.slot
            if ahead or not (
                done.more or answers or (due is not None and due <= self.now and not done.contended)
            ):
                return orders

    def end(self, *orders, code=0, ending="exit", output=b"", db=None):
        """End these orders, or all that are going, and step. Returns the new orders."""
        ended = []
        for order in orders or list(self.going.values()):
            key = order.ticket.key
            del self.going[key]
            printed = Output(output, b"", len(output))
            ended.append(
                (order.ticket, Outcome(key, Ending(ending), ended=self.now, exit_code=code, output=printed))
            )
        return self.step(ended, db)

    def work_off(self, **how):
        """Step and end until nothing is going. Returns every order, in order."""
        orders = self.step()
        while self.going:
            orders += self.end(**how)
        return orders

    def schedule(self, name):
        return find.schedule(self.db, name)

    def cursor(self, name):
        return short(self.schedule(name).cursor)

    def run(self, run_id):
        return find.run(self.db, run_id)

    def runs(self, name=None):
        """Oldest first."""
        return runs.history(self.db, schedule=name)[::-1]

    def fates(self, name=None):
        return [(short(run.slot), run.state) for run in self.runs(name)]

    def ranges(self, name):
        return [
            (short(one.first), short(one.last), one.size, one.reason)
            for one in ranges.touching(self.db, name)
        ]

    def events(self, kind=None, name=None):
        return events.newest(self.db, kind=kind, schedule=name)

"""Does things at random to one schedule, through every route, and tells the ledger of each."""

import json
import os
import random
import re
from bisect import bisect_right
from contextlib import contextmanager
from copy import deepcopy
from datetime import date, datetime, timedelta
from unittest.mock import patch

from starlette.requests import Request

from recur.actions import reschedule, schedules
from recur.actions.pause import pause, resume
from recur.actions.revise import Action
from recur.actions.state import backup, copy_state
from recur.api import Recur, connection
from recur.engine.retention import prune
from recur.errors import Refused
from recur.model.provider import ProviderResult
from recur.queries.invariants import violations
from recur.queries.selector import Selector
from recur.rules.slots import SlotRange
from recur.store import missed_slots
from recur.store import schedules as stored_schedules
from recur.store.location import open_state
from recur.units import DAY, HOUR
from recur.web import previews
from recur.web.config import ServerConfig
from recur.web.context import Notices, RequestContext
from tests.scenarios.ledger import DATES, WORKDAY, ZONE, Due, Ledger, RanUnowed, Terms, date_of
from tests.support.world import World, backfill

HOURS = (9, 10, 15)
PROVIDED_HOUR = 10
SHIFTS = {None: 0, "next": 1, "previous": -1}

DAILY = DATES
WEEKLY = [day for day in DATES if day.weekday() == 2]
MONTHLY = [day for day in DATES if day.day == 27]
PROVIDED = {"plans:daily": DAILY, "plans:weekly": WEEKLY, "plans:slow": DAILY}
KINDS = {
    "daily": ({"every": "day"}, DAILY),
    "weekly": ({"every": "week", "days": "wed"}, WEEKLY),
    "monthly": ({"every": "month", "days": "27"}, MONTHLY),
    "workday": (
        {"every": "month", "days": f"{WORKDAY}rd workday"},
        [day for day in DATES if day.day == WORKDAY],
    ),
    "cron": ({"cron": "0 10 * * 1,3,4"}, [day for day in DATES if day.weekday() in (0, 2, 3)]),
    **{f"{name.removeprefix('plans:')} provider": ({"provider": name}, PROVIDED[name]) for name in PROVIDED},
}
_PROVIDED_SLOTS = {name: list(map(Terms(PROVIDED_HOUR).on, dates)) for name, dates in PROVIDED.items()}
_SLOW_ANSWERS = 25

EDITS = ["approach_a_slot", "edit_definition", "override"]
COMMON = [*EDITS, *EDITS, "wait", "reset"]
RARER = ["skip", "pause_or_resume", "remove_or_add", "prune", "backfill", "set_clock_back", "reevaluate"]
RARER += ["rename", "back_up_or_restore"]
_IN_A_BACKUP = ("ledger", "name", "renamed_from", "keys", "is_removed", "is_paused", "pruned", "last_record")


def provide(request):
    """Answers as `process/providers.py` does, with no process. The slow one runs out of time on a backlog."""
    every, slots = _PROVIDED_SLOTS[request.timing.provider], []
    for slot in every[bisect_right(every, request.after) :]:
        slots.append(slot)
        if len(slots) >= request.at_least and slot > request.through:
            break
        if request.timing.provider == "plans:slow" and len(slots) >= _SLOW_ANSWERS and slot < request.through:
            return ProviderResult(through=slot, slots=tuple(slots), is_partial=True)
    return ProviderResult(through=request.through, slots=tuple(slots))


class Editor:
    def __init__(self, kind, seed, folder, new_location):
        self.random, self.log = random.Random(f"{kind} {seed}"), [f"seed {seed}"]
        self.folder, self.new_location = folder, new_location
        self.world = world = self.open(new_location())
        world.at("2027-01-20T11:00Z")
        self.backup = self.renamed_from = None
        self.name, self.is_workday = "pay", kind == "workday"
        self.cadence, self.dates = KINDS[kind]
        world.now = float(Terms(12).on(self.next_date() - timedelta(self.random.randrange(4))))
        self.is_dynamic = self.random.random() < 0.4
        self.misfire = self.random.choice(["all", "once", "once", "skip"])
        self.is_removed = self.is_paused = False
        self.last_run = self.last_record = 0
        self.began = world.now
        self.pruned = set()  # the instants whose runs and records are gone
        self.attendance = self.random.choice([0.2, 0.7, 1])  # how often a runner is up
        self.keys = {"at": "10:00"} if "every" in self.cadence else {}
        self.keys |= self.some_calendar() if self.random.random() < 0.4 else {}
        self.log.append(f"{kind}, dynamic={self.is_dynamic}, misfire={self.misfire}, {self.keys}")
        self.sync(listed=False)
        self.declare()
        self.ledger = Ledger(self.dates, self.terms(), world.now, is_workday=self.is_workday)

    def open(self, location):
        world = World(location, self.folder)
        if not world.db.shared:
            world.db.execute("PRAGMA synchronous = OFF")
        return world

    def close(self):
        self.world.close()

    @contextmanager
    def api(self):
        """By itself, the API would open the state on the machine's clock."""
        session = self.world.another_session()
        with (
            patch.object(connection, "open_session", return_value=session),
            Recur(self.world.location) as api,
        ):
            yield api

    def unfold(self, steps, actions=None):
        """Each history has only some of the rarer actions, so that it has those often."""
        actions = actions or [*COMMON, *(action for action in RARER if self.random.random() < 0.45)]
        for action in self.random.choices(actions, k=steps):
            self.do(getattr(self, action))
            if self.random.random() < self.attendance:
                self.do(self.run)
        self.do(self.wait)
        while self.is_removed or self.is_paused:
            self.do(self.remove_or_add if self.is_removed else self.pause_or_resume)
        self.do(self.run)

    def do(self, action):
        if self.is_removed and action.__name__ not in (
            "wait",
            "approach_a_slot",
            "prune",
            "run",
            "set_clock_back",
        ):
            action = self.remove_or_add
        self.log.append(f"{self.clock()} {action.__name__}")
        try:
            action()
        except Refused as refusal:
            self.say(f"refused: {refusal.cause}")
        assert violations(self.world.db) == [], "doctor is not clean"

    def clock(self):
        return f"{datetime.fromtimestamp(self.world.now, ZONE):%a %F %R}"

    def say(self, *words):
        self.log[-1] += " " + " ".join(map(str, words))

    # Time

    def approach_a_slot(self):
        """Edits do harm in the days around a slot."""
        around = (0, 1, 2) if self.is_workday else (-2, -1, 0)
        noons = (Terms(12).on(day + timedelta(days)) for day in self.dates for days in around)
        self.move_clock(next(noon for noon in noons if noon > self.world.now))

    def next_date(self):
        return self.dates[
            bisect_right(self.dates, date_of(self.world.now) - timedelta(4 if self.is_workday else 1))
        ]

    def wait(self):
        """This also corrects a clock that was set back."""
        hours = self.random.choice([3, 3, 6, 21, 24, 24, 48, 24 * 9, 24 * 33])
        self.move_clock(self.ledger.latest + hours * HOUR + 60)

    def set_clock_back(self):
        self.move_clock(
            max(self.world.now - self.random.choice([4 * HOUR, 2 * DAY, 12 * DAY]), Terms(0).on(DATES[5]))
        )

    def move_clock(self, now):
        self.world.now = float(now)
        self.ledger.latest = max(self.ledger.latest, now)

    def run(self):
        starts = self.world.work_off()
        if self.is_paused and any(self.world.run(start.ref.run).is_scheduled for start in starts):
            raise RanUnowed("it ran while it was paused")
        self.observe()
        if not (self.is_paused or self.is_removed):
            self.ledger.require_accounts(self.world.now)

    def observe(self):
        """Tell the ledger of the runs and records. Returns their instants."""
        world, accounted = self.world, set(self.pruned)
        for run in world.runs(self.name):
            accounted.add(run.slot)
            if run.id > self.last_run:
                self.say(f"[{run.origin} {date_of(run.slot)}]")
                note = self.ledger.note_backfill if run.origin == "backfill" else self.ledger.note_run
                note(run.slot)
                self.last_run = run.id
        records = missed_slots.touching(world.db, self.name)
        for record in records:
            accounted.update(SlotRange.of(record).slots())
            if record.is_open_ended and record.id > self.last_record:
                landings = map(self.ledger.landing, self.ledger.landed(record.last, Due.OWED))
                accounted.update(slot for slot in landings if slot > record.first)
        self.last_record = max([self.last_record, *(record.id for record in records)])
        self.ledger.note_accounts(accounted, world.now)
        return accounted

    # Edits

    def some_calendar(self):
        near = [self.next_date() + timedelta(days) for days in (0, 0, 0, -1, 1, -2, 2)]
        closed = sorted({str(day) for day in self.random.sample(near, self.random.choice([0, 1, 2, 2, 3]))})
        closed += ["sat", "sun"] if self.random.random() < 0.3 else []
        shift = None if self.is_workday or not closed else self.random.choice([*SHIFTS, "previous"])
        return {"exclude": ",".join(closed) or None, "shift": shift}

    def some_edit(self):
        keys = self.some_calendar() if self.random.random() < 0.7 else {}
        if "every" in self.cadence and self.random.random() < (0.25 if keys else 0.8):
            keys["at"] = f"{self.random.choice(HOURS):02}:00"
        return keys or {"until": f"{self.random.randrange(2040, 2050)}-01-01"}

    def terms(self):
        """The keys in force, with the overrides, as they were written."""
        timing = self.world.schedule(self.name).timing
        closed = set(timing.exclude.weekdays) if timing.exclude else set()
        for span in timing.exclude.dates if timing.exclude else ():
            first, last = map(date.fromisoformat, span)
            closed.update(first + timedelta(days) for days in range((last - first).days + 1))
        hour = int(timing.at[0][:2]) if timing.at else PROVIDED_HOUR
        return Terms(hour, frozenset(closed), SHIFTS[timing.shift])

    def edited(self, *, rebased=False):
        ledger, now, terms = self.ledger, self.world.now, self.terms()
        self.observe()
        ledger.doubt_clock(now)
        if rebased:
            ledger.rebase(terms.hour, now)
        elif terms.hour != ledger.terms.hour:
            ledger.change_hour(terms.hour, now)
        ledger.change_calendar(terms.closed, terms.shift, now)
        ledger.doubt_clock(now)
        self.observe()

    def definition(self):
        keys = {**self.cadence, **self.keys, "timezone": ZONE.key, "misfire": self.misfire}
        return {key: value for key, value in keys.items() if value}

    def sync(self, *, listed, rebase=False):
        former = {"renamed_from": self.renamed_from} if self.renamed_from else {}
        entries = {self.name: {"job": "work", **former, **self.definition()}} if listed else {}
        text = f"keep: 1d\njobs: {{work: {{command: 'true'}}}}\nschedules: {json.dumps(entries)}"
        return self.world.sync(text, rebase=rebase, force=True)

    def declare(self, *, rebase=False):
        """Returns whether it was rebased."""
        if not self.is_dynamic:
            return self.sync(listed=True, rebase=rebase)[self.name].action is Action.REBASED
        if self.random.random() < 0.5:
            schedules.add(self.world.session, self.name, "work", self.definition())
        else:
            with self.api() as api:
                api.add(self.name, job="work", **self.definition())
        return False

    def edit_definition(self):
        keys, rebase = self.some_edit(), self.random.random() < 0.4
        self.say(keys, f"rebase={rebase}")
        self.keys |= keys
        self.edited(rebased=self.declare(rebase=rebase))

    def rename(self):
        """With the key, it may be edited as well. The key then stays in the file."""
        if self.is_dynamic:
            return
        self.renamed_from = self.random.choice([self.name, None])
        self.name = f"pay-{len(self.log)}"
        self.say(f"from {self.renamed_from}")
        if self.renamed_from and self.random.random() < 0.5:
            self.keys |= self.some_edit()
            self.say(self.keys)
        self.declare()
        self.edited()

    def override(self):
        keys = self.some_edit()
        rebase = "exclude" not in keys and self.random.random() < 0.4
        routes = [self.by_command, self.by_api, *([] if "exclude" in keys else [self.by_dashboard])]
        route = self.random.choice(routes)
        self.say(keys, f"rebase={rebase}", route.__name__)
        route(keys, rebase=rebase)
        self.edited(rebased=rebase)

    def reset(self):
        self.random.choice([self.by_command, self.by_api, self.by_dashboard])({}, reset=True)
        self.edited()

    def by_command(self, keys, **options):
        flags = {key: value or "none" for key, value in keys.items()}
        reschedule.reschedule(self.world.session, self.name, flags, **options)

    def by_api(self, keys, **options):
        with self.api() as api:
            api.reschedule(self.name, **keys, **options)

    def by_dashboard(self, keys, *, rebase=False, reset=False):
        def submit(form):
            scope = {"type": "http", "method": "POST", "path": "/", "query_string": b"", "headers": []}
            request = Request(scope | {"state": {"form": form}})
            context = RequestContext(request, ServerConfig(), self.world.session, Notices())
            return previews.submit_reschedule(context, self.name)

        form = keys | {name: "" for name, is_set in (("rebase", rebase), ("reset", reset)) if is_set}
        previewed = re.search(r'name="previewed" value="(\w+)"', submit(form).body.decode())
        if not previewed or submit(form | {"apply": "", "previewed": previewed[1]}).status_code != 303:
            raise Refused("by the form", "")

    def reevaluate(self):
        force = self.random.random() < 0.5
        self.say(f"force={force}")
        reschedule.reevaluate(self.world.session, self.name, force=force)
        self.edited()
        self.ledger.rewind(self.world.now, force=force)

    # Other commands

    def skip(self):
        skipped = reschedule.skip(self.world.session, self.name, self.random.randint(1, 3))
        self.say(date_of(skipped.first), "to", date_of(skipped.last))
        self.ledger.skip(skipped.first, skipped.last)
        self.observe()

    def pause_or_resume(self):
        selector, discard = Selector((self.name,)), self.random.random() < 0.5
        self.say(f"resume, skip={discard}" if self.is_paused else "pause")
        if self.is_paused:
            resume(self.world.session, selector, skip=discard)
            self.edited()
        else:
            pause(self.world.session, selector)
        self.is_paused = not self.is_paused

    def remove_or_add(self):
        self.say("add" if self.is_removed else "remove")
        if self.is_removed:
            is_pruned = not stored_schedules.named(self.world.db, [self.name])
            self.declare()
            if is_pruned:
                self.is_paused = False
                self.ledger.forget(self.world.now)
            self.edited()
        elif self.is_dynamic:
            schedules.remove(self.world.session, self.name)
        else:
            self.sync(listed=False)
        self.is_removed = not self.is_removed
        self.observe()
        self.ledger.require_accounts(self.world.now)

    def prune(self):
        accounted = self.observe()
        list(prune(self.world.db, self.world.session.actor))
        self.pruned |= {slot for slot in accounted - self.observe() if slot <= self.world.now}

    def back_up_or_restore(self):
        """What the operator did after the backup is lost with the state, so the editor goes back too."""
        if not self.backup:
            self.say("back up")
            file = backup(self.world.db, f"{self.folder}/backup.db", force=True)
            self.backup = file, {name: deepcopy(getattr(self, name)) for name in _IN_A_BACKUP}
            return
        self.say("restore")
        (file, backed_up), now, location = self.backup, self.ledger.latest, self.new_location()
        if self.world.db.shared:
            with open_state(file) as source:
                copy_state(source, location)
        else:
            os.replace(file, location)
        self.world.close()
        vars(self).update(backed_up, world=self.open(location), backup=None)
        self.move_clock(now)
        self.ledger.restore(now)

    def backfill(self):
        since = max(self.world.now - self.random.choice([2, 10]) * DAY, self.began)
        if since < self.world.now:
            backfill(self.world.session, self.name, since, self.world.now)
            self.observe()

"""Random histories against a model that knows only arithmetic: slots are multiples of a period."""

import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from recur.actions import reschedule
from recur.actions.pause import pause, resume
from recur.actions.runs import cancel_run, requeue, trigger
from recur.actions.schedules import cancel_series, restart
from recur.engine import heartbeats
from recur.errors import Refused
from recur.model.event import Actor
from recur.queries.invariants import violations
from recur.queries.selector import Selector
from recur.rules.slots import SlotRange
from recur.store import missed_slots, wakeup
from recur.store.unit_of_work import unit_of_work
from tests.support.world import World

NAMES = ("a", "b")
names = st.sampled_from(NAMES)
periods = st.sampled_from([60, 120, 300])
entries = st.fixed_dictionaries(
    {
        "every": periods,
        "misfire": st.sampled_from(["once", "all", "skip"]),
        "overlap": st.sampled_from(["skip-own", "skip", "queue", "concurrent", "replace"]),
        "lock": st.sampled_from(["x", "x", "y"]),
        "retry": st.integers(0, 1),
        "max_backlog": st.sampled_from([3, 1000]),
    }
)
files = st.dictionaries(names, entries, min_size=1)


@dataclass
class Expected:
    entry: dict
    period: int
    passed: float  # every slot up to here has come, or was never to come
    series: int = 1
    slots: set = field(default_factory=set)  # those of this series that have come
    paused: bool = False
    cancelled: bool = False
    removed: bool = False

    def reach(self, now):
        if not self.cancelled and not self.removed:
            self.slots.update(
                range(int(self.passed // self.period + 1) * self.period, int(now) + 1, self.period)
            )
        self.passed = max(self.passed, now)

    def place(self, now, period=None):
        """Slots that a clock had run ahead to are no longer promised, and no edit goes back for them."""
        self.slots = {slot for slot in self.slots if slot <= now}
        self.passed, self.period = max(self.passed, now), period or self.period


class WorldMachine(RuleBasedStateMachine):
    """Each history has a state of its own."""

    new_location = None  # a function; by default, a SQLite file

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        location = type(self).new_location() if type(self).new_location else f"{self.folder.name}/state.db"
        self.world = World(location, self.folder.name)
        if not self.world.db.shared:
            self.world.db.execute("PRAGMA synchronous = OFF")

    def teardown(self):
        self.world.close()
        self.folder.cleanup()


class Scheduler(WorldMachine):
    def __init__(self):
        super().__init__()
        self.model = {}
        self.run_of = {}  # by schedule, series and slot
        self.failures = Counter()  # of each run, since it was last requeued
        self.started = set()
        self.exclusive = {}  # the lock of each start that is going, or None

    @initialize(file=files)
    def first_sync(self, file):
        self.sync(file)

    @rule(file=files)
    def sync(self, file):
        now = self.world.now
        lines = (
            f"  {name}: {{command: 'true', every: {entry['every']}s,"
            f" retry: {{times: {entry['retry']}, delay: 45s}},"
            + ", ".join(f" {key}: {entry[key]}" for key in ("misfire", "overlap", "lock", "max_backlog"))
            + "}"
            for name, entry in file.items()
        )
        self.world.sync("schedules:\n" + "\n".join(lines))
        for name, entry in file.items():
            expected = self.model.setdefault(name, Expected(entry, entry["every"], now))
            period = expected.period if entry["every"] == expected.entry["every"] else entry["every"]
            if expected.removed or period != expected.period:
                expected.place(now, period)
            expected.entry, expected.removed = entry, False
        for name in self.model.keys() - file.keys():
            self.model[name].removed = True
            self.model[name].place(now)
        self.exclusive = dict.fromkeys(self.exclusive)  # what is going may now be under other locks

    @rule(seconds=st.sampled_from([1, 29, 60, 60, 120, 300]))
    def tick(self, seconds):
        known = len(self.world.runs())
        self.downtime(seconds)
        self.began(self.world.step())
        for run in self.world.runs()[known:]:
            if self.model[run.schedule].entry["overlap"] in ("skip", "concurrent") and not run.always_queue:
                assert run.state != "pending", "it should have started, or been skipped"
        for name, expected in self.model.items():
            schedule = self.world.schedule(name)
            if schedule.state == "active" and expected.entry["misfire"] != "all":
                assert schedule.next_run > self.world.now, "a due slot was left waiting"

    @rule(seconds=st.sampled_from([400, 1500]))
    def downtime(self, seconds):
        self.world.now += seconds
        for expected in self.model.values():
            expected.reach(self.world.now)

    @rule(seconds=st.sampled_from([30, 200]))
    def clock_steps_back(self, seconds):
        self.world.now -= seconds

    @precondition(lambda self: self.world.going)
    @rule(
        pick=st.integers(0, 5), ending=st.sampled_from(["ok", "ok", "exit", "exit", "interrupted", "unbegun"])
    )
    def attempt_ends(self, pick, ending):
        world = self.world
        start = list(world.going.values())[pick % len(world.going)]
        key, run_id, attempt = start.ref.key, start.ref.run, start.ref.attempt
        before = world.run(run_id)
        expected = self.model[before.schedule]
        del self.exclusive[key]
        if ending == "unbegun":
            self.started.remove((run_id, attempt))
        elif ending != "ok":
            self.failures[run_id] += 1
        self.began(world.end(start, code=int(ending != "ok"), ending="exit" if ending == "ok" else ending))
        after = world.run(run_id)
        if ending == "ok":
            assert after.state == "succeeded"
        elif (
            ending != "unbegun" and not before.stop_reason and not expected.removed and not expected.cancelled
        ):
            if self.failures[run_id] > expected.entry["retry"]:
                assert after.state == "failed"
            elif before.series == expected.series:
                assert after.is_unfinished or after.reason == "replaced"

    @precondition(lambda self: self.world.runner)
    @rule()
    def runner_crashes(self):
        world = self.world
        dead = world.runner
        wakeup.remove(world.db.folder, dead.id)
        heir = world.arrive()
        with unit_of_work(world.db, Actor.runner("test")) as work:
            orphans = heartbeats.adopt(work, heir, {dead.id})
        assert {orphan.ref for orphan in orphans} == {start.ref for start in world.going.values()}

    @rule(name=names, period=periods)
    def reschedule(self, name, period):
        if expected := self.act(name, reschedule.reschedule, {"every": f"{period}s"}):
            expected.place(self.world.now, period)

    @rule(name=names, force=st.booleans())
    def reevaluate(self, name, force):
        if expected := self.act(name, partial(reschedule.reevaluate, force=force)):
            expected.place(self.world.now)

    @rule(name=names, count=st.integers(1, 3))
    def skip(self, name, count):
        self.act(name, reschedule.skip, count)

    @rule(name=names)
    def trigger(self, name):
        self.act(name, trigger)

    @rule(name=names, discard=st.booleans())
    def pause_or_resume(self, name, discard):
        if self.act(name, lambda session, name: resume(session, Selector((name,)), skip=discard)):
            self.model[name].paused = False
        elif self.act(name, lambda session, name: pause(session, Selector((name,)))):
            self.model[name].paused = True

    @rule(name=names, kill=st.booleans())
    def cancel_or_restart(self, name, kill):
        if expected := self.act(name, restart):
            assert expected.cancelled
            self.model[name] = Expected(expected.entry, expected.period, expected.passed, expected.series + 1)
        elif expected := self.act(name, lambda session, name: cancel_series(session, name, kill=kill)):
            expected.cancelled, expected.paused = True, False
            expected.place(self.world.now)

    @rule(pick=st.integers(0, 6))
    def requeue_or_cancel_a_run(self, pick):
        if found := self.world.runs():
            run = found[-1 - pick % len(found)]
            with suppress(Refused):
                if run.is_unfinished:
                    cancel_run(self.world.session, run.id)
                else:
                    requeue(self.world.session, [run.id])
                    assert run.state != "succeeded"
                    del self.failures[run.id]

    def act(self, name, op, *arguments):
        """The schedule's model if the op was done. A refusal must leave no trace."""
        if name not in self.model:
            return None
        before = self.world.schedule(name), self.world.events()[-1]
        try:
            op(self.world.session, name, *arguments)
        except Refused:
            assert (self.world.schedule(name), self.world.events()[-1]) == before
            return None
        assert self.world.schedule(name).version == before[0].version + 1
        assert self.world.events()[-2] == before[1], "one event for each command"
        return self.model[name]

    def began(self, starts):
        for start in starts:
            run = self.world.run(start.ref.run)
            expected = self.model[run.schedule]
            assert (run.id, start.ref.attempt) not in self.started
            self.started.add((run.id, start.ref.attempt))
            assert run.slot <= self.world.now
            assert not expected.removed and not expected.cancelled and run.series == expected.series
            if run.origin != "trigger":
                assert not expected.paused
                assert self.run_of.setdefault((run.schedule, run.series, run.slot), run.id) == run.id
            lock = None if expected.entry["overlap"] == "concurrent" else expected.entry["lock"]
            assert lock is None or lock not in self.exclusive.values(), "two runs under one lock"
            self.exclusive[start.ref.key] = lock

    @invariant()
    def every_slot_is_accounted_for(self):
        world = self.world
        assert violations(world.db) == []
        for name, expected in self.model.items():
            ran = [
                run.slot
                for run in world.runs(name)
                if run.series == expected.series and run.origin != "trigger"
            ]
            accounted = Counter(ran)
            for recorded in missed_slots.touching(world.db, name, expected.series):
                slots = list(SlotRange.of(recorded).slots())
                assert len(slots) == recorded.size
                accounted.update(slots)
            assert set(accounted.values()) <= {1}
            cursor = world.schedule(name).next_run
            assert (cursor is None) == (expected.cancelled or expected.removed)
            assert all(cursor is not None and slot >= cursor for slot in expected.slots - accounted.keys())

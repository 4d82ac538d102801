"""After any history, `why` is true of every slot, and doing what `gaps` says leaves no gap."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from recur.actions import reschedule
from recur.actions.pause import pause, resume
from recur.actions.runs import cancel_run
from recur.errors import Refused
from recur.queries.explain import explain
from recur.queries.gaps import gaps
from recur.queries.invariants import violations
from recur.queries.selector import Selector
from recur.render.explain import ExplanationText
from recur.render.gaps import gap_command
from recur.store import runs
from tests.queries.histories import paste, stop_runner
from tests.support.world import instant

POLICIES = [
    "misfire: once",
    "misfire: once, max_age: 2h, overlap: replace",
    "misfire: skip",
    "misfire: skip, overlap: queue, retry: {times: 1, delay: 20m}",
    "misfire: all, max_backlog: 4",
    "misfire: all, max_backlog: 3, overflow: drop-oldest, overlap: skip",
]
RUN_STATES = {"pending", "running", "succeeded", "failed", "cancelled", "skipped"}


class History:
    """Knows the slots by arithmetic, and what ran by the variables that the jobs were given."""

    def __init__(self, world, policy, seed):
        self.world, self.random = world, random.Random(seed)
        self.period, self.phase = 3600, 0
        self.slots, self.skipped, self.paused, self.unattended = set(), set(), set(), set()
        self.skipped_times = []
        self.windows = {}  # by the slot of each run that started, its RECUR_SINCE
        self.results = {}  # the last of each
        self.successes = Counter()
        world.sync(f"schedules: {{job: {{cron: 0 * * * *, command: 'true', {policy}}}}}")

    def slots_in(self, first, last):
        first = int(first)
        return set(range(first + (self.phase - first) % self.period, int(last) + 1, self.period))

    def pass_time(self, minutes):
        world = self.world
        come = self.slots_in(world.now + 1, world.now + 60 * minutes)
        self.slots |= come
        self.paused |= come if world.schedule("job").hold.pause else set()
        self.unattended |= set() if world.runner else come
        world.now += 60 * minutes

    def note(self, orders):
        for order in orders:
            slot = instant(order.variables["RECUR_SLOT"])
            self.windows[slot] = instant(order.variables["RECUR_SINCE"])
            self.results[slot] = "running"

    def finish(self, code):
        for order in list(self.world.going.values()):
            slot = instant(order.variables["RECUR_SLOT"])
            is_stopped = order.ref.key in self.world.stops
            self.results[slot] = "cancelled" if is_stopped else "failed" if code else "succeeded"
            self.successes[slot] += self.results[slot] == "succeeded"
            self.note(
                self.world.end(order, code=143, ending="stopped")
                if is_stopped
                else self.world.end(order, code=code)
            )

    def tick(self):
        self.pass_time((self.period - (self.world.now - self.phase) % self.period + 30) // 60)
        self.note(self.world.step())
        if self.random.random() < 0.7:
            self.finish(self.random.choice([0, 0, 1]))

    def downtime(self):
        stop_runner(self.world)
        self.pass_time(self.random.randrange(30, 400))

    def pause(self):
        pause(self.world.session, Selector(("job",)), reason="works")

    def resume(self):
        resume(self.world.session, Selector(("job",)), skip=self.random.random() < 0.4)

    def skip(self):
        skipped = reschedule.skip(self.world.session, "job", self.random.randint(1, 3))
        named = self.slots_in(skipped.first, skipped.last)
        self.slots |= named
        self.skipped |= named
        self.skipped_times.append((skipped.first, skipped.last + self.period - 1))

    def reschedule(self):
        minute, halves = self.random.randrange(30), self.random.random() < 0.5
        cron = f"{minute},{minute + 30} * * * *" if halves else f"{minute} * * * *"
        reschedule.reschedule(self.world.session, "job", {"cron": cron})
        self.period, self.phase = 1800 if halves else 3600, 60 * minute
        now = self.world.now
        self.slots = {slot for slot in self.slots if slot <= now}
        for first, last in self.skipped_times:
            self.skipped |= self.slots_in(max(first, now + 1), last)

    def cancel_a_run(self):
        if unfinished := runs.unfinished(self.world.db):
            cancel_run(self.world.session, self.random.choice(unfinished).id)

    def unfold(self, steps):
        others = [self.downtime, self.pause, self.skip, self.reschedule, self.cancel_a_run]
        for action in self.random.choices([self.tick, self.resume, *others], [10, 3, 3, 1, 1, 1, 1], k=steps):
            try:
                action()
            except Refused as refusal:
                assert "neither paused nor halted" in refusal.cause

    def is_covered(self, slot):
        return any(self.windows[own] < slot <= own for own, count in self.successes.items() if count)

    def check_why(self):
        world, ordered = self.world, sorted(self.slots)
        cursor, own_runs = world.schedule("job").next_run, {run.slot: run for run in world.runs()}
        for slot, following in pairwise(ordered):
            if following > world.now:
                break
            exact, between = explain(world.db, "job", slot), explain(world.db, "job", following - 1)
            kind, words = exact.outcome.fate, str(ExplanationText(exact))
            assert (exact.outcome.slot, between.outcome.slot, between.next_slot) == (slot, slot, following)
            assert between.outcome == exact.outcome
            assert "not a slot" in ExplanationText(between).preface[0] and "not a slot" not in words
            assert (kind in RUN_STATES) == (slot in own_runs)
            if slot in own_runs:
                assert kind == own_runs[slot].state
                if kind in ("succeeded", "failed", "running"):
                    assert kind == self.results[slot]
            elif kind == "coalesced":
                assert exact.outcome.run.since.timestamp() < slot < exact.outcome.run.slot.timestamp()
            else:
                assert slot not in self.results
                assert kind in {"missed", "expired", "overflow", "discarded", "owed"}
                assert kind != "owed" or slot >= cursor
            assert "`recur skip`" not in words or slot in self.skipped
            assert "while it was paused by operator@test (works)" not in words or slot in self.paused
            assert "while no runner was up" not in words or slot in self.unattended

    def repair(self):
        """Lifting a pause, or starting a runner, may turn owed slots into gaps of another kind."""
        world = self.world
        for _ in range(10):
            self.note(world.step())
            while world.going or any(run.lock_state == "holding" for run in runs.unfinished(world.db)):
                if world.going:
                    self.finish(0)
                else:
                    self.pass_time(5)  # a retry is waiting
                    self.note(world.step())
            remaining = gaps(world.db)
            if not remaining and not world.schedule("job").hold.pause:
                return
            for command in [gap_command(gap) for gap in remaining] or ["recur resume job"]:
                paste(world, command)
        raise AssertionError(f"gaps remain: {remaining}")


@pytest.mark.parametrize("policy", POLICIES)
def test_every_slot_is_explained_and_then_repaired(world, policy, seed):
    history = History(world, policy, f"{policy} {seed}")
    for _ in range(2):
        history.unfold(20)
        history.check_why()
        listed = gaps(world.db)
        for slot in history.slots:
            if any(gap.first == slot or gap.last == slot for gap in listed):
                assert not history.successes[slot]
    history.repair()
    history.check_why()

    assert violations(world.db) == []
    assert max(history.successes.values()) == 1
    past = {slot for slot in history.slots if slot <= world.now}
    assert set(history.results) <= past
    assert [slot for slot in past if not history.is_covered(slot)] == []


@pytest.fixture
def seed(location):
    """Each store meets histories of its own."""
    return 1000 * location.startswith("postgres")

"""Random histories of random pipelines, against the soak's arithmetic of what each run needs."""

from contextlib import suppress

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from recur.actions.pause import pause, resume
from recur.actions.reschedule import skip
from recur.actions.runs import cancel_run, requeue, trigger
from recur.actions.schedules import cancel_series, restart
from recur.engine.upstream import Upstreams
from recur.errors import Refused
from recur.queries.explain import explain
from recur.queries.gaps import gaps
from recur.queries.invariants import violations
from recur.queries.selector import Selector
from recur.queries.status import status
from recur.render.explain import ExplanationText
from recur.render.gaps import gap_text
from recur.render.json import status_record
from recur.rules.dependencies import Progress
from recur.rules.repairs import Backfill, Requeue, RequeueFailed
from recur.store.unit_of_work import Snapshot
from soak.pipelines import Pipelines
from tests.scenarios.machine import WorldMachine
from tests.support.flows import file
from tests.support.world import backfill, instant

NAMES = "abcde"
names = st.sampled_from(NAMES)
BLACKOUT = range(instant("2027-03-10T00:05Z"), instant("2027-03-10T00:08Z"))


@st.composite
def graphs(draw):
    entries = {}
    for index, name in enumerate(NAMES):
        after = draw(st.lists(st.sampled_from(NAMES[:index]), max_size=2, unique=True)) if index else []
        keys = {"lock": draw(st.sampled_from([name, name, "shared"])), "after": after}
        if not after or draw(st.integers(0, 2)) == 0:
            keys["every"] = draw(st.sampled_from(["60s", "120s", "300s"]))
            keys["misfire"] = draw(st.sampled_from(["once", "all", "skip"]))
            keys["overlap"] = draw(st.sampled_from(["skip-own", "queue"]))
        keys |= draw(st.sampled_from([{}, {}, {"only_if": "check"}, {"blackout": "00:05..00:08"}]))
        entries[name] = {key: value for key, value in keys.items() if value}
    return entries


class Flows(WorldMachine):
    def __init__(self):
        super().__init__()
        self.began = self.world.now
        self.forced = set()

    @initialize(entries=graphs())
    def sync(self, entries):
        self.entries = entries
        self.world.sync(file({name: repr(keys)[1:-1] for name, keys in entries.items()}))
        self.timings = {name: self.world.schedule(name).timing for name in NAMES}

    def oracle(self):
        return Pipelines(self.timings, self.began, self.world.runs(), [])

    def check(self, starts):
        oracle = self.oracle()
        for start in starts:
            run = self.world.run(start.ref.run)
            keys = self.entries[run.name]
            assert run.id in self.forced or not oracle.unmet(run), "it started before its upstream succeeded"
            assert not ("blackout" in keys and run.is_scheduled and int(self.world.now) in BLACKOUT)
        locks = [
            self.entries[self.world.run(each.ref.run).name]["lock"] for each in self.world.going.values()
        ]
        assert len(locks) == len(set(locks)), "two runs under one lock"
        assert not (findings := list(oracle.left_behind())), findings

    @rule(seconds=st.sampled_from([1, 30, 60, 60, 120, 200]))
    def tick(self, seconds):
        self.world.now += seconds
        self.check(self.world.step())

    @precondition(lambda self: self.world.going)
    @rule(pick=st.integers(0, 4), code=st.sampled_from([0, 0, 1]))
    def process_ends(self, pick, code):
        going = list(self.world.going.values())
        self.check(self.world.end(going[pick % len(going)], code=code))

    @rule()
    def all_succeed(self):
        self.check(self.world.step())
        while self.world.going:
            self.check(self.world.end())

    @rule(name=names, verb=st.sampled_from([trigger, trigger, lambda session, name: skip(session, name, 1)]))
    def trigger_or_skip(self, name, verb):
        with suppress(Refused):
            verb(self.world.session, name)

    @rule(name=names, discard=st.booleans())
    def pause_or_resume(self, name, discard):
        try:
            resume(self.world.session, Selector((name,)), skip=discard)
        except Refused:
            with suppress(Refused):
                pause(self.world.session, Selector((name,)))

    @rule(pick=st.integers(0, 9), force=st.booleans())
    def requeue_or_cancel_a_run(self, pick, force):
        if found := [run for run in self.world.runs() if run.state != "succeeded"]:
            run = found[-1 - pick % len(found)]
            with suppress(Refused):
                if run.is_held_up and force:
                    requeue(self.world.session, [run.id], force=True)
                    self.forced.add(run.id)
                elif run.is_unfinished or run.is_held_up:
                    cancel_run(self.world.session, run.id)
                elif not run.is_condition_skip:
                    requeue(self.world.session, [run.id])

    @rule()
    def do_as_gaps_says(self):
        """Nothing is then blocked, unless by a trigger's run, which leaves no gap."""
        for gap in gaps(self.world.db):
            match gap.repair:
                case Requeue(runs, force):
                    assert not force
                    requeue(self.world.session, runs)
                case RequeueFailed():
                    requeue(self.world.session, gap.cause.ids)
                case Backfill(schedule=name, first=first, last=last):
                    backfill(self.world.session, name, first, last + 1)
        blocked = [run for run in self.world.runs() if run.state == "blocked" and run.origin != "trigger"]
        assert not blocked, "left behind by the repair"

    @rule(name=names)
    def each_blocked_run_has_a_repair(self, name):
        status_record(self.world.session, status(self.world.db))
        for run in self.world.runs(name)[-3:]:
            text = ExplanationText(explain(self.world.db, name, run.slot))
            assert text.command or run.state != "blocked" or run.origin == "trigger", (
                "left behind, with no fix"
            )

    @invariant()
    def promises_hold(self):
        assert violations(self.world.db) == []


class EditedFlows(Flows):
    """The graph changes too, and steps are left out. No arithmetic says what a run needs then."""

    def check(self, starts):
        """Whatever waits must still have something to wait for, or its note was lost."""
        snapshot = Snapshot(self.world.db, self.world.now)
        upstreams = Upstreams(snapshot)
        for run in self.world.runs():
            schedule = self.world.schedule(run.name)
            if (run.is_held_up or run.state == "blocked") and not schedule.has_ended(run.series):
                holdup = upstreams.holdup(run, schedule.timing)
                assert holdup, f"run {run.id} is left behind"
                assert run.is_unfinished or holdup.progress is Progress.UNMET, (
                    f"run {run.id} is still blocked"
                )

    @rule(entries=graphs(), disabled=st.sets(names, max_size=1), name=names)
    def edit(self, entries, disabled, name):
        self.sync(self.entries | {name: entries[name] | ({"enabled": False} if disabled else {})})

    @rule(name=names)
    def cancel_or_restart(self, name):
        with suppress(Refused):
            (restart if self.world.schedule(name).is_cancelled else cancel_series)(self.world.session, name)

    @rule(name=names, only=st.booleans(), rerun=st.booleans())
    def backfill_lately(self, name, only, rerun):
        now = self.world.now
        with suppress(Refused):
            backfill(self.world.session, name, now - 200, now, only=only, rerun=rerun)

    @rule()
    def do_as_gaps_says(self):
        for gap in gaps(self.world.db):
            gap_text(gap, self.world.now)

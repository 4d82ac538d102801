import sqlite3

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from recur.engine import complete, cursor, flows, locks, scheduler
from recur.model.job import Retry
from recur.rules import dependencies, reposition
from recur.rules.overlap import Verdict
from recur.rules.slots import Count
from recur.store import runs
from tests.scenarios.flow_machine import EditedFlows, Flows
from tests.scenarios.machine import Scheduler


def explore(examples, machine=Scheduler, first_seed=0):
    quick = settings(
        max_examples=examples,
        stateful_step_count=60,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(first_seed)(lambda: machine()), settings=quick)


def search(machine):
    """Many short searches find a fault sooner than one long one, whose histories are much alike."""
    for first_seed in range(100):
        explore(4, machine, first_seed)


def test_random_histories_on_sqlite():
    explore(50)


def test_random_histories_on_postgres(postgres_server):
    explore(10, type("OnPostgres", (Scheduler,), {"new_location": postgres_server.new_database}))


BREAKAGES = {
    "missed slots leave no record": (cursor, "as_missed", lambda *_: []),
    "a reschedule drops owed slots": (cursor, "discard_owed", lambda _, schedule, *__: (schedule, Count())),
    "an edit leaves skipped slots without a record": (reposition, "skipped_slots", lambda *_: []),
    "overlap is never judged": (scheduler, "judge", lambda *_, **__: Verdict.START),
    "a lock never passes on": (runs, "pass_locks", lambda *_: None),
    "a pause holds no run": (locks, "realign", lambda *_: None),
    "a cancel leaves pending runs": (complete, "cancel_pending", lambda _, pending, *__: list(pending)),
    "retries never end": (Retry, "delay_after", lambda *_: 45),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_the_model_notices_a_broken_product(monkeypatch, breakage):
    monkeypatch.setattr(*BREAKAGES[breakage])
    with pytest.raises((AssertionError, sqlite3.IntegrityError)):
        search(Scheduler)


@pytest.mark.parametrize("machine", [Flows, EditedFlows])
def test_random_pipelines_on_sqlite(machine):
    explore(8, machine)


def test_random_pipelines_on_postgres(postgres_server):
    explore(2, type("OnPostgres", (Flows,), {"new_location": postgres_server.new_database}))


FLOW_BREAKAGES = {
    "no upstream is waited for": (dependencies, "holdup", lambda *_, **__: None),
    "a window is not waited for": (dependencies, "that_count", lambda *_: []),
    "no follower is made": (flows, "_make_followers", lambda *_: []),
    "an upstream's end is not acted on": (flows.dependents, "behind", lambda *_: []),
}


@pytest.mark.parametrize("breakage", FLOW_BREAKAGES)
def test_the_model_notices_a_broken_pipeline(monkeypatch, breakage):
    monkeypatch.setattr(*FLOW_BREAKAGES[breakage])
    with pytest.raises(AssertionError, match=r"before its upstream|left behind"):
        search(Flows)

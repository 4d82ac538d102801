import sqlite3

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from recur.ops.engine import course, lines, reckon
from recur.rules import retry
from recur.rules.overlap import Verdict
from recur.rules.stretch import Tally
from recur.store import runs, sqlite
from tests.model.machine import Scheduler


def explore(examples, machine=Scheduler):
    quick = settings(
        max_examples=examples,
        stateful_step_count=60,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=quick)


@pytest.fixture(autouse=True)
def without_syncing_the_disk(monkeypatch):
    monkeypatch.setattr(sqlite, "_PRAGMAS", (*sqlite._PRAGMAS, "PRAGMA synchronous = OFF"))


def test_random_histories_on_sqlite():
    explore(80)


def test_random_histories_on_postgres(postgres_server):
    explore(15, type("OnPostgres", (Scheduler,), {"new_location": postgres_server.new_database}))


BREAKAGES = {
    "missed slots leave no range": (course, "as_ranges", lambda *_: []),
    "a reschedule drops owed slots": (course, "discard_owed", lambda _, schedule, *__: (schedule, Tally())),
    "a recalculation forgets what was skipped": (course, "_taken", lambda *_: []),
    "overlap is never judged": (reckon, "judge", lambda *_, **__: Verdict.START),
    "a lock never passes on": (runs, "pass_turns", lambda *_: None),
    "a pause holds no run": (lines, "realign", lambda *_: None),
    "a cancel leaves pending runs": (lines, "withdraw", lambda _, found, *__: list(found)),
    "retries never end": (retry, "delay_after", lambda *_: 45),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_the_model_notices_a_broken_product(monkeypatch, breakage):
    monkeypatch.setattr(*BREAKAGES[breakage])
    with pytest.raises((AssertionError, sqlite3.IntegrityError)):
        explore(300)

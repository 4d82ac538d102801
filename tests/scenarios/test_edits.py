"""No edit, clock, rename or restore doubles or loses a slot. docs/testing.md describes this test."""

import os
import sqlite3
from contextlib import closing, suppress
from itertools import count

import pytest

from recur.actions import sync
from recur.engine import cursor, retention, retime
from recur.process import providers
from recur.rules import reposition
from recur.rules.renames import Renames
from recur.store import schedules
from recur.structs import replace
from recur.timing import identity
from tests.scenarios import editor
from tests.scenarios.editor import EDITS, KINDS, Editor
from tests.scenarios.ledger import Lost, RanTwice, RanUnowed

HISTORIES = int(os.environ.get("RECUR_TEST_HISTORIES", "6"))  # of each kind of timing
STEPS = 20


@pytest.fixture
def unfold(monkeypatch, tmp_path):
    monkeypatch.setattr(providers, "ask", editor.provide)
    monkeypatch.setattr(retention, "RUNS_SPARED", 1)
    numbers = count()

    def new_file():
        return str(tmp_path / f"{next(numbers)}.db")

    def unfold(kind, seed, actions=None, new_location=new_file):
        with closing(Editor(kind, seed, tmp_path, new_location)) as history:
            try:
                history.unfold(STEPS, actions)
            except Exception as failure:
                failure.add_note("\n".join(history.log))
                raise

    return unfold


@pytest.mark.parametrize("kind", KINDS)
def test_random_edits_on_sqlite(unfold, kind):
    for seed in range(HISTORIES):
        unfold(kind, seed)


@pytest.mark.parametrize("kind", KINDS)
def test_random_edits_on_postgres(unfold, kind, postgres_server):
    for seed in range(HISTORIES, HISTORIES + HISTORIES // 6):
        unfold(kind, seed, new_location=postgres_server.new_database)


def before_repositioning(change, place=reposition.reposition):
    def planted(old, *arguments, now, **options):
        return place(change(old, now), *arguments, now=now, **options)

    return reposition, "reposition", planted


def without_skips(schedule, _):
    return replace(schedule, cursor=replace(schedule.cursor, skips=()))


def known_slots_only(work, schedule, owed, *arguments, record=cursor.record_owed):
    return record(work, schedule, replace(owed, is_complete=True), *arguments)


class Fault:
    """What to patch, what the ledger should then say, and the histories in which to look."""

    def __init__(self, verdict, kind, actions, *patches):
        self.verdict, self.kind, self.actions, self.patches = verdict, kind, actions, patches


NO_IDENTITIES = [
    (identity, "identities_of", lambda _, slot: [slot]),
    (identity, "handled_by", lambda _, slot: ((0, slot),)),
]
NO_LOOKING_BACK = identity, "before_all_others", lambda _, handled: identity.handled_until(handled)

FAULTS = {
    "a date that ran early runs again when it is reopened": Fault(RanTwice, "weekly", EDITS, *NO_IDENTITIES),
    "a provider's date that ran early runs again": Fault(RanTwice, "weekly provider", EDITS, *NO_IDENTITIES),
    "a workday runs again when the calendar moves it": Fault(RanTwice, "workday", EDITS, *NO_IDENTITIES),
    "a slot that is shifted into the past never runs": Fault(Lost, "weekly", EDITS, NO_LOOKING_BACK),
    "a provider's slot that is shifted into the past never runs": Fault(
        Lost, "weekly provider", EDITS, NO_LOOKING_BACK
    ),
    "a date that ran early runs again at a new time": Fault(
        RanUnowed, "daily", EDITS, (identity, "handled_by", identity.placed_through)
    ),
    "an edit trusts a clock that is behind": Fault(
        RanUnowed, "daily", ["wait", "set_clock_back", "override"], before_repositioning(reposition.rewound)
    ),
    "an edit forgets a skip": Fault(
        RanUnowed, "daily", [*EDITS, "skip"], before_repositioning(without_skips)
    ),
    "a slow provider's backlog is recorded in part": Fault(
        Lost, "slow provider", ["wait", "reevaluate"], (cursor, "record_owed", known_slots_only)
    ),
    "the time out of the file has no record": Fault(
        Lost,
        "daily provider",
        ["wait", "remove_or_add"],
        (retime, "record_time_away", lambda _, old, *__: old),
    ),
    "what is pruned and added again has no past": Fault(
        RanTwice,
        "daily",
        ["approach_a_slot", "remove_or_add", "prune", "backfill"],
        (schedules, "take_tombstone", lambda *_: None),
    ),
    "a restore runs what came due after the backup": Fault(
        RanTwice, "daily", ["wait", "back_up_or_restore"], (cursor, "past_unknown", lambda *_: None)
    ),
    "a rename lifts a pause": Fault(
        RanUnowed,
        "daily",
        ["approach_a_slot", "pause_or_resume", "rename"],
        (sync, "find_renames", lambda *_: Renames({}, {})),
    ),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_the_ledger_notices_a_planted_fault(unfold, monkeypatch, fault):
    for patch in fault.patches:
        monkeypatch.setattr(*patch)
    monkeypatch.setattr(editor, "violations", lambda _: [])  # the ledger gets no help from doctor
    with pytest.raises(fault.verdict):
        for seed in range(200):
            with suppress(sqlite3.IntegrityError, *{Lost, RanTwice, RanUnowed} - {fault.verdict}):
                unfold(fault.kind, seed, fault.actions)

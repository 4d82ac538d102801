"""No edit, wrong clock, removal or slow provider doubles or loses a slot."""

import json

import pytest

from recur.actions.reschedule import reevaluate, reschedule, skip
from recur.actions.runs import trigger
from recur.actions.schedules import add, remove
from recur.engine import retention
from recur.errors import Refused
from recur.model.event import Actor
from recur.queries.explain import explain
from recur.queries.gaps import gaps
from recur.queries.invariants import violations
from recur.render.explain import ExplanationText
from recur.render.replies import note_text
from recur.store import claims, missed_slots
from tests.support.world import backfill, instant, short, told

PROVIDERS = """
from datetime import timedelta

def the_27th(after):
    slot = after.replace(day=27, hour=10, minute=0, second=0, microsecond=0)
    return slot if slot > after else (slot + timedelta(days=10)).replace(day=27)

def each_second(after):
    return after.replace(microsecond=0) + timedelta(seconds=1)
"""
PAYROLL = {"every": "month", "days": "27", "at": "10:00"}  # 27 January 2027 is a Wednesday
TIMINGS = {
    "every": PAYROLL,
    "cron": {"cron": "0 10 27 * *"},
    "rrule": {"rrule": "FREQ=MONTHLY;BYMONTHDAY=27;BYHOUR=10;BYMINUTE=0;BYSECOND=0"},
    "provider": {"provider": "dates:the_27th"},
}
CLOSED = {"exclude": "2027-01-27", "shift": "previous"}
DAILY = {"every": "day", "at": "09:00", "misfire": "all"}


@pytest.fixture(autouse=True)
def providers(tmp_path):
    (tmp_path / "dates.py").write_text(PROVIDERS)


def define(world, keys, **options):
    return world.sync(json.dumps({"schedules": {"job": {"command": "true", **keys}}}), **options)["job"]


def ran(world):
    assert violations(world.db) == []
    return [slot[5:16] for slot, state in world.fates("job") if state == "succeeded"]


@pytest.fixture(params=["sync", "add", "reschedule"])
def edit(request, world):
    """Gives the schedule a timing, and then gives it a calendar or takes that away, by one route."""

    def edit(timing, calendar=None):
        if request.param == "add":
            world.sync("jobs: {pay: {command: 'true'}}")
            add(world.session, "job", "pay", timing | (calendar or {}))
        elif request.param == "sync" or calendar is None:
            define(world, timing | (calendar or {}))
        else:
            reschedule(world.session, "job", calendar, reset=not calendar)

    return edit


@pytest.mark.parametrize("timing", TIMINGS.values(), ids=TIMINGS)
def test_a_date_that_ran_early_does_not_run_again_when_it_is_reopened(world, edit, timing):
    world.at("2027-01-20T00:00Z")
    edit(timing)
    edit(timing, CLOSED)
    world.at("2027-01-26T10:00Z").work_off()
    edit(timing, {})
    world.at("2027-01-27T10:00Z").work_off()
    world.at("2027-02-27T10:00Z").work_off()
    assert ran(world) == ["01-26T10:00", "02-27T10:00"]


@pytest.mark.parametrize("timing", TIMINGS.values(), ids=TIMINGS)
def test_a_date_that_is_moved_into_the_past_is_due_at_once(world, edit, timing):
    world.at("2027-01-20T00:00Z")
    edit(timing)
    world.at("2027-01-26T12:00Z")
    edit(timing, CLOSED)
    world.work_off()
    assert ran(world) == ["01-26T10:00"]
    assert world.cursor("job") == "2027-02-27T10:00Z"


@pytest.mark.parametrize("rebase", [True, False])
def test_a_date_that_ran_early_stays_handled_when_its_time_changes(world, rebase):
    define(world.at("2027-01-20T00:00Z"), PAYROLL | CLOSED)
    world.at("2027-01-26T10:00Z").work_off()
    define(world, PAYROLL | {"at": "11:00"}, rebase=rebase)
    world.at("2027-01-27T12:00Z").work_off()
    assert (ran(world), world.cursor("job")) == (["01-26T10:00"], "2027-02-27T11:00Z")
    answer = str(ExplanationText(explain(world.db, "job", "2027-01-27 11:00")))
    assert "dealt with under an earlier timing" in answer and "2027-01-26 10:00 UTC ran" in answer


def test_a_run_claims_every_slot_that_lands_on_it_and_a_trigger_none(world):
    define(world.at("2027-01-26T00:00Z"), DAILY | CLOSED)
    world.at("2027-01-26T09:00Z").work_off()
    trigger(world.session, "job")
    run = world.runs()[0]
    both = [instant("2027-01-26T09:00Z"), instant("2027-01-27T09:00Z")]
    assert claims.between(world.db, "job", 1, 0, 2**40) == set(both)
    assert claims.holders(world.db, "job", 1, both) == dict.fromkeys(both, run.id)
    with pytest.raises(Exception, match=r"(?i)unique"), world.db.writing():
        claims.add(world.db, [(world.runs()[1], both[1:])])


def test_no_edit_rewinds_under_a_clock_that_is_behind(world):
    define(world.at("2027-01-10T00:00Z"), DAILY)
    world.at("2027-02-20T10:00Z").work_off()
    skip(world.session, "job", 3)
    world.at("2027-03-10T10:00Z").work_off()
    before = ran(world)

    define(world.at("2027-01-01T00:00Z"), DAILY | {"until": "2028-01-01"})
    reschedule(world.session, "job", {"at": "08:30"})
    assert world.work_off() == []
    with pytest.raises(Refused, match="could run again"):
        reevaluate(world.session, "job")
    assert reevaluate(world.session, "job", dry_run=True).reopened

    world.at("2027-03-11T10:00Z").work_off()
    assert ran(world) == [*before, "03-11T08:30"]


@pytest.mark.parametrize("route", ["sync", "reschedule"])
def test_a_daily_skip_keeps_its_dates(world, route):
    define(world, DAILY)
    skip(world.session, "job", 2)
    if route == "sync":
        words = " ".join(map(note_text, define(world, DAILY | {"at": "09:30"}).notes))
    else:
        words = told(world, reschedule(world.session, "job", {"at": "09:30"}))
    assert "2 slots, from 2027-03-10 09:30 UTC to 2027-03-11 09:30 UTC" in words
    world.at("2027-03-12T10:00Z").work_off()
    assert ran(world) == ["03-12T09:30"]
    assert world.ranges("job") == [("2027-03-10T09:30Z", "2027-03-11T09:30Z", 2, "discarded")]


def test_a_date_whose_skipped_slot_has_passed_has_one_record(world):
    define(world, DAILY)
    skip(world.session, "job")
    define(world.at("2027-03-10T09:10Z"), DAILY | {"at": "09:30"})
    assert world.at("2027-03-10T10:00Z").work_off() == []
    assert world.ranges("job") == [("2027-03-10T09:00Z", "2027-03-10T09:00Z", 1, "discarded")]


def test_a_shorter_skip_keeps_its_span_of_time(world):
    define(world, {"cron": "0 * * * *", "misfire": "all"})
    skip(world.session, "job", 2)
    reschedule(world.at("2027-03-10T01:10Z").session, "job", {"cron": "30 * * * *"})
    world.at("2027-03-10T04:00Z").work_off()
    assert ran(world) == ["03-10T03:30"]
    assert sum(size for *_, size, _ in world.ranges("job")) == 3  # 01:00, 01:30 and 02:30


def test_a_providers_slots_are_recorded_while_it_is_removed(world):
    define(world.at("2027-01-20T00:00Z"), TIMINGS["provider"])
    world.sync("schedules: {other: {every: day, command: 'true'}}")
    define(world.at("2027-03-20T00:00Z"), TIMINGS["provider"])
    assert world.ranges("job") == [("2027-01-27T10:00Z", "2027-02-27T10:00Z", 2, "removed")]
    assert [gap.count for gap in gaps(world.db, "job")] == [2]


def test_a_backlog_longer_than_one_answer_is_worked_through(world):
    define(world, {"provider": "dates:each_second"})
    world.later("7h").work_off()
    records = missed_slots.touching(world.db, "job")
    assert world.schedule("job").next_run == world.now + 1
    assert [run.slot for run in world.runs()] == [world.now]
    assert (records[0].first, records[-1].last) == (world.now - 7 * 3600 + 1, world.now - 1)


def test_what_a_provider_has_no_time_to_list_is_recorded_as_a_range(world):
    define(world, {"provider": "dates:each_second"})
    assert not reevaluate(world.later("2d").session, "job").discarded.exact
    [record] = missed_slots.touching(world.db, "job")
    assert (record.first, record.last, record.exact) == (world.now - 2 * 86400 + 1, world.now, False)
    assert explain(world.db, "job", world.now - 60).outcome.fate == "discarded"


def test_what_a_pruned_schedule_did_is_not_forgotten_when_it_is_added_again(world):
    world.sync("keep: 1d\njobs: {pay: {command: 'true'}}")
    add(world.session, "job", "pay", DAILY)
    world.at("2027-03-12T10:00Z").work_off()
    remove(world.session, "job")
    list(retention.prune(world.later("5d").db, Actor.runner("test")))
    assert world.db.rows("SELECT name FROM schedules") == []
    add(world.session, "job", "pay", DAILY)
    assert explain(world.db, "job", "2027-03-11 09:00").outcome.fate == "pruned"
    with pytest.raises(Refused, match="may have been done already"):
        backfill(world.session, "job", "2027-03-11", "2027-03-12")
    assert short(world.schedule("job").next_run) == "2027-03-18T09:00Z"


def test_a_date_that_ran_early_stays_handled_when_all_its_records_are_pruned(world):
    world.at("2027-01-20T00:00Z").sync("keep: 1d\njobs: {pay: {command: 'true'}}")
    add(world.session, "job", "pay", PAYROLL | {"exclude": "2027-01-24..2027-01-27", "shift": "previous"})
    world.at("2027-01-23T10:00Z").work_off()
    remove(world.session, "job")
    list(retention.prune(world.later("2d").db, Actor.runner("test")))
    assert world.db.rows("SELECT name FROM schedules") == []
    add(world.session, "job", "pay", PAYROLL)
    assert world.cursor("job") == "2027-02-27T10:00Z"

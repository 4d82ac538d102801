"""Blackouts, planned pauses, `pause --all` and `enabled: false`. It begins on Wednesday at 00:00:30."""

import random
from contextlib import suppress

import pytest

from recur.actions.pause import pause, resume
from recur.actions.reschedule import reschedule
from recur.actions.runs import trigger
from recur.actions.schedules import add, cancel_series, restart
from recur.engine import step
from recur.errors import Invalid, NotFound, Refused
from recur.queries.explain import explain
from recur.queries.gaps import gaps
from recur.queries.invariants import violations
from recur.queries.selector import Selector
from recur.queries.status import status
from recur.render.explain import explanation_record
from recur.render.gaps import gap_command, gap_text
from tests.support import flows
from tests.support.world import instant, short, told

A, ALL = Selector(("a",)), Selector()
NIGHTLY = "blackout: '00:30..03:30'"


@pytest.fixture(autouse=True)
def consistent(world):
    yield
    assert violations(world.db) == []


def hourly(world, keys="", names="a"):
    entries = "".join(f"  {name}: {{every: hour, command: 'true', {keys}}}\n" for name in names)
    return world.sync(f"jobs: {{clean: {{command: 'true'}}}}\nschedules:\n{entries}")


def at(world, time):
    return world.at(f"2027-03-10T{time}Z")


def slots_run(world, name="a"):
    return [short(run.slot)[11:16] for run in world.runs(name) if run.attempts]


def states(world):
    return {row.schedule.name: row.schedule.state for row in status(world.db).schedules}


def troubles(world):
    return status(world.db, A).schedules[0].problems


def why(world, time):
    return vars(explanation_record(explain(world.db, "a", instant(f"2027-03-10T{time}Z"))))


@pytest.mark.parametrize(
    ("policy", "caught_up"), [("once", ["03:00"]), ("all", ["01:00", "02:00", "03:00"]), ("skip", [])]
)
def test_the_misfire_policy_meets_what_came_due_in_a_blackout(world, policy, caught_up):
    hourly(world, f"{NIGHTLY}, misfire: {policy}, notify: {{command: cat}}")
    for time in ("00:30", "01:00", "03:29:59"):
        assert (at(world, time).step(), states(world)) == ([], {"a": "blackout"})
        assert troubles(world) == ()
    at(world, "03:30").work_off()
    assert (slots_run(world), states(world)) == (caught_up, {"a": "active"})
    [missed] = world.events("slots.missed")
    assert "in a blackout from 2027-03-10 00:30 UTC to 2027-03-10 03:30 UTC" in missed.message
    assert world.db.value("SELECT COUNT(*) FROM alerts") == 0
    assert (world.at("2027-03-11T01:00Z").step(), states(world)) == ([], {"a": "blackout"})


def test_a_blackout_holds_a_retry_but_not_a_trigger(world):
    hourly(world, "blackout: '01:05..01:30', retry: {times: 1, delay: 10m}")
    at(world, "01:00").step()
    world.end(code=1)
    assert at(world, "01:10").step() == []
    assert "in a blackout" in why(world, "01:00")["explanation"]
    [by_hand] = trigger(world.session, "a").runs
    assert [start.ref.run for start in world.work_off()] == [by_hand.id]
    assert [(start.ref.run, start.ref.attempt) for start in at(world, "01:30").step()] == [(1, 2)]


def test_a_runner_that_plans_nothing_starts_nothing_in_a_blackout(world):
    hourly(world, "blackout: '01:05..01:30', max_runs: 1, retry: {times: 1, delay: 10m}")
    at(world, "01:00").step()
    world.end(code=1)
    world.at("2027-03-12T01:10Z")
    assert step.step(world.db, world.runner, lambda: "k", scope=step.StepScope(schedules=False)).starts == []
    assert len(world.at("2027-03-12T01:30Z").step()) == 1


def test_why_and_gaps_name_the_blackout(world):
    hourly(world, f"{NIGHTLY}, misfire: skip")
    world.step()
    assert "will be in a blackout from 2027-03-10 00:30 UTC" in why(world, "02:00")["explanation"]
    at(world, "02:10").step()
    owed = why(world, "02:00")
    assert (owed["fate"], owed["command"]) == ("owed", None) and "Once it ends" in owed["explanation"]
    assert "blackout" not in why(world, "04:00")["explanation"]
    [gap] = gaps(world.db)
    assert (gap.count, gap_command(gap)) == (2, None) and "is in a blackout" in gap_text(gap, world.now)
    at(world, "03:30").step()
    assert "while it was in a blackout" in why(world, "02:00")["explanation"]


def test_a_blackout_follows_edits_and_reaches_dynamic_schedules(world):
    file = "jobs: {clean: {command: 'true'}}\ndefaults: {blackout: [%s]}"
    world.sync(file % "'00:00..01:00'")
    add(world.session, "a", "clean", {"every": "hour"})
    assert states(world) == {"a": "blackout"}
    reschedule(world.session, "a", {"timezone": "Asia/Tokyo"})
    assert states(world) == {"a": "active"}
    world.sync(file % "wed, sun")
    assert states(world) == {"a": "blackout"}
    world.sync(file % "")
    assert len(at(world, "01:00").step()) == 1


def test_a_pause_and_a_blackout_each_hold_for_their_own_time(world):
    hourly(world, NIGHTLY, "ab")
    at(world, "01:00").step()
    with pytest.raises(Refused, match="in a blackout"):
        resume(world.session, A)
    pause(world.session, Selector(("*",)), until="05:00")
    assert "It is in a blackout until 2027-03-10 03:30" in told(world, resume(world.session, A))
    at(world, "03:30").work_off()
    assert (slots_run(world), states(world)) == (["03:00"], {"a": "active", "b": "paused"})


def test_a_planned_pause_begins_and_ends_by_itself(world):
    hourly(world)
    planned = pause(world.session, A, start="01:30", until="2h", reason="disk swap")
    assert told(world, planned) == "a will be paused from 2027-03-10 01:30 UTC until 2027-03-10 03:30 UTC."
    assert world.events("schedule.paused") == []
    for time in ("01:00", "01:30", "02:00", "03:00", "03:30"):
        at(world, time).work_off()
    assert slots_run(world) == ["01:00", "03:00"]
    assert [short(event.time) for event in world.events("schedule.paused")] == ["2027-03-10T01:30Z"]


def test_resume_lifts_a_pause_before_it_withdraws_a_plan(world):
    hourly(world)
    pause(world.session, A, start="00:45")
    pause(world.session, A)
    resume(world.session, A)
    assert short(world.schedule("a").hold.planned_pause.since) == "2027-03-10T00:45Z"
    assert told(world, resume(world.session, A)) == "The planned pause of a is withdrawn."
    assert len(at(world, "01:00").step()) == 1


@pytest.mark.parametrize("times", [{"start": "2020-01-01"}, {"start": "friday", "until": "tomorrow"}])
def test_a_pause_with_impossible_times_is_refused(world, times):
    world.sync("jobs: {clean: {command: 'true'}}")
    with pytest.raises(Invalid, match="the pause would"):
        pause(world.session, ALL, **times)


def test_pause_all_covers_what_comes_meanwhile(world):
    hourly(world, names="ace")
    cancel_series(world.session, "c")
    pause(world.session, Selector(("e",)), until="10m")
    pause(world.session, ALL, until="90m")
    hourly(world, names="abce")
    restart(world.session, "c")
    add(world.session, "d", "clean", {"every": "hour"})
    assert (at(world, "01:00").step(), states(world)) == ([], dict.fromkeys("abcde", "paused"))
    assert len(at(world, "01:30:30").step()) == 5
    add(world.session, "f", "clean", {"every": "hour"})
    assert states(world)["f"] == "active"


def test_resume_all_ends_the_state_and_leaves_other_pauses(world):
    hourly(world, names="abc")
    pause(world.session, ALL)
    pause(world.session, A)
    resume(world.session, Selector(("b",)))
    hourly(world, "retry: 1", "abc")
    assert states(world) == {"a": "paused", "b": "active", "c": "paused"}
    assert [schedule.name for schedule in resume(world.session, ALL).schedules] == ["c"]
    hourly(world, names="abcd")
    assert states(world) == {"a": "paused"} | dict.fromkeys("bcd", "active")


def test_a_planned_pause_of_all_is_read_in_the_zone_of_a_new_schedule(world):
    hourly(world)
    pause(world.session, ALL, start="09:00", until="10:00")
    add(world.session, "b", "clean", {"every": "hour", "timezone": "Europe/Rome"})
    at(world, "08:00").work_off()
    assert states(world) == {"a": "active", "b": "paused"}


def test_a_disabled_schedule_is_quiet_and_catches_up_on_nothing(world):
    keys = "misfire: all, expect_success_every: 2h, enabled: "
    hourly(world, keys + "false")
    assert (at(world, "05:10").step(), states(world)) == ([], {"a": "disabled"})
    assert troubles(world) == () and not gaps(world.db)
    assert "`enabled: false`" in why(world, "03:00")["explanation"]
    with pytest.raises(Refused, match="is disabled"):
        resume(world.session, A)
    assert hourly(world, keys + "true")["a"].discarded.size == 5
    assert world.step() == [] and troubles(world) == ()
    assert "it was disabled" in why(world, "03:00")["explanation"]
    at(world, "06:00").work_off()
    assert slots_run(world) == ["06:00"]


@pytest.mark.parametrize(("policy", "warnings"), [("skip", 1), ("once", 0)])
def test_a_blackout_that_leaves_no_run_is_warned_of(world, policy, warnings):
    keys = f"every: day, at: 02:00, misfire: {policy}, {NIGHTLY}, command: 'true'"
    notes = world.sync(f"schedules: {{a: {{{keys}}}}}")["a"].notes
    assert ["all fall in its blackout" in note.cause for note in notes] == [True] * warnings


@pytest.mark.parametrize("seed", range(2))
def test_no_mix_of_holds_starts_a_run_in_a_blackout_or_strands_one(world, seed):
    chance = random.Random(seed)

    def edit(enabled=None):
        policy, enabled = chance.choice(["once", "all", "skip"]), enabled or chance.random() < 0.8
        keys = f"blackout: ['22:00..06:00', '12:00..14:00'], misfire: {policy}, enabled: {enabled}"
        hourly(world, f"{keys}, lock: shared, retry: {{times: 2, delay: 40m}}", "ab")

    def pause_some():
        times = {"start": chance.choice([None, "2h"]), "until": chance.choice([None, "3h"])}
        pause(world.session, chance.choice([A, ALL]), **times)

    def resume_some():
        resume(world.session, chance.choice([A, ALL]), skip=chance.random() < 0.3)

    edit()
    for _ in range(60):
        world.now += chance.choice([600, 3000, 9000])
        with suppress(Refused, NotFound):
            chance.choice([edit, pause_some, resume_some, resume_some, world.step])()
        if world.end(code=chance.randrange(2)):
            assert world.now % 86400 // 3600 in (*range(6, 12), *range(14, 22))
        assert violations(world.db) == []
    edit(enabled=True)
    for _ in range(2):
        with suppress(NotFound):
            resume(world.session, Selector(("*",)))
    world.now += 2 * 86400 - world.now % 86400 + 8 * 3600
    world.work_off()
    assert not any(run.is_unfinished for run in world.runs())
    assert world.schedule("a").next_run == world.schedule("b").next_run == world.now + 3600


def test_a_follower_keeps_its_own_blackout_and_loses_no_run(world):
    world.sync(flows.file({"a": "every: hour", "b": f"after: a, {NIGHTLY}"}))
    for time in ("01:00", "02:00", "03:00"):
        at(world, time).work_off()
    assert (len(slots_run(world)), slots_run(world, "b")) == (3, [])
    at(world, "03:30").work_off()
    assert slots_run(world, "b") == ["01:00", "02:00", "03:00"]


def test_a_disabled_follower_gets_no_runs(world):
    world.sync(flows.file({"a": "every: hour", "b": "after: a, enabled: false"}))
    at(world, "01:00").work_off()
    world.sync(flows.file({"a": "every: hour", "b": "after: a"}))
    at(world, "02:00").work_off()
    assert world.fates("b") == [("2027-03-10T02:00Z", "succeeded")]


def test_a_planned_pause_holds_the_slot_of_the_second_that_it_names(world):
    hourly(world)
    at(world, "00:59").now += 0.4
    planned = pause(world.session, Selector(), start="1m", until="30m")
    assert "from 2027-03-10 01:00 UTC until 2027-03-10 01:30 UTC." in told(world, planned)
    assert at(world, "01:00").step() == []


def _pause_of_all_then_its_own(world):
    pause(world.session, ALL, until="3h", reason="moving")
    pause(at(world, "02:30").session, A, until="3h", reason="mending")


def _blackout_then_pause(world):
    at(world, "00:30").step()
    pause(at(world, "02:30").session, A, until="3h", reason="mending")


def _pause_then_blackout(world):
    pause(world.session, A, until="3h", reason="moving")
    at(world, "03:01").step()


def _downtime_into_blackout(world):
    world.stop_runner()
    at(world, "02:40").step()


def _downtime_out_of_blackout(world):
    at(world, "00:30").step()
    world.stop_runner()


@pytest.mark.parametrize(
    ("blackout", "happen", "earlier", "later"),
    [
        ("none", _pause_of_all_then_its_own, "(moving)", "(mending)"),
        ("00:30..03:30", _blackout_then_pause, "in a blackout", "(mending)"),
        ("02:30..05:30", _pause_then_blackout, "(moving)", "in a blackout"),
        ("02:30..05:30", _downtime_into_blackout, "no runner was up", "in a blackout"),
        ("00:30..03:30", _downtime_out_of_blackout, "in a blackout", "no runner was up"),
    ],
)
def test_slots_missed_for_two_causes_have_both_and_are_alerted(world, blackout, happen, earlier, later):
    hourly(world, f"blackout: '{blackout}', misfire: skip, notify: {{command: cat}}")
    world.step()
    happen(world)
    at(world, "05:31").work_off()
    [gap] = gaps(world.db)
    text = gap_text(gap, world.now)
    assert (gap.count, text.count("while")) == (5, 2)
    assert text.index(earlier) < text.index(later)
    first, last = why(world, "01:00")["explanation"], why(world, "05:00")["explanation"]
    assert earlier in first and later not in first
    assert later in last and earlier not in last
    assert world.db.value("SELECT COUNT(*) FROM alerts") == 1


def test_a_cause_leaves_out_a_pause_whose_slots_were_dealt_with(world):
    hourly(world, "misfire: skip")
    pause(world.session, A, until="90m", reason="moving")
    at(world, "01:40").work_off()
    pause(world.session, A, until="90m", reason="mending")
    at(world, "03:20").work_off()
    assert ["moving" in gap_text(gap, world.now) for gap in gaps(world.db)] == [True, False]

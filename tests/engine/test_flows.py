"""Schedules with `after`: followers, fans, mixed cadences, and what blocks and repairs them."""

import pytest

from recur.actions.pause import pause, resume
from recur.actions.reschedule import reschedule, skip
from recur.actions.runs import cancel_run, requeue, trigger
from recur.actions.schedules import cancel_series, restart
from recur.engine import retention
from recur.engine.retention import RUNS_SPARED
from recur.errors import Refused
from recur.model.event import Actor
from recur.model.flow import Change, FlowNote
from recur.queries.invariants import violations
from recur.queries.selector import Selector
from recur.render.replies import describe_result, note_text
from recur.store import dependencies
from tests.support.flows import end, file, going, last, states, step_once
from tests.support.world import backfill, short

HOURLY = "every: hour"
CHAIN = {"extract": HOURLY, "transform": "after: extract", "load": "after: transform"}
REPORT = CHAIN | {"report": "cron: '0 */3 * * *', after: load"}


@pytest.fixture(autouse=True)
def promises_hold(world):
    yield
    assert violations(world.db) == []


def prune(world):
    list(retention.prune(world.db, Actor.runner("test")))


def hours(world, count):
    for _ in range(count):
        world.later("1h").work_off()


def test_a_follower_starts_in_the_step_that_records_its_leaders_success(world):
    world.sync(file(CHAIN))
    [first] = world.later("1h").step()
    assert [(run.state, run.lock_state) for run in world.runs("load")] == [("pending", "upstream")]
    [second] = step_once(world, world.runner, first).starts
    world.going = {second.ref.key: second}
    [third] = world.end()
    assert [start.variables["RECUR_SCHEDULE"] for start in (second, third)] == ["transform", "load"]
    for name in ("SLOT", "SINCE", "ORIGIN"):
        assert third.variables[f"RECUR_{name}"] == first.variables[f"RECUR_{name}"]


def test_a_leaders_note_that_is_committed_between_two_queries_is_not_lost(world, monkeypatch):
    world.sync(file(CHAIN))
    dependencies.NOTES.add(world.db, [FlowNote(schedule="load", lock="load", change=Change.OWN_RUN)])
    select = dependencies.NOTES.select

    def too_early_for_leaders(db, clauses, values):
        return [] if "leader-run" in clauses else select(db, clauses, values)

    monkeypatch.setattr(dependencies.NOTES, "select", too_early_for_leaders)
    assert len(trigger(world.session, "extract").followers) == 2


def test_a_failure_blocks_what_follows_and_a_repair_lets_it_go_on(world):
    world.sync(file(CHAIN))
    world.later("1h").step()
    end(world, "extract", code=1)
    assert [(run.state, run.blocker) for run in world.runs()] == [
        ("failed", None),
        ("blocked", 1),
        ("blocked", 2),
    ]
    hours(world, 1)
    assert states(world, "load") == ["blocked", "succeeded"]
    requeue(world.session, [1])
    assert states(world, "load") == ["pending", "succeeded"]
    assert [start.ref.run for start in world.work_off()] == [1, 2, 3]


def test_a_blocked_run_goes_without_its_upstream_only_by_force(world):
    world.sync(file(CHAIN))
    world.later("1h").step()
    end(world, "extract", code=1)
    with pytest.raises(Refused, match="run 2 is blocked by extract"):
        requeue(world.session, [2])
    requeue(world.session, [2], force=True)
    assert [start.ref.run for start in world.work_off()] == [2, 3]
    requeue(world.session, [1])
    assert [start.ref.run for start in world.work_off()] == [1]


def test_a_blocked_run_that_is_cancelled_stays_so(world):
    world.sync(file(CHAIN))
    world.later("1h").step()
    end(world, "extract", code=1)
    cancel_run(world.session, 2)
    requeue(world.session, [1])
    world.work_off()
    assert states(world) == ["succeeded", "cancelled", "blocked"]


def test_a_fan_in_waits_for_all_and_is_blocked_by_any(world):
    world.sync(file({"a": HOURLY, "b": HOURLY, "c": "after: a", "both": "after: [c, b]"}))
    world.later("1h").step()
    end(world, "a")
    end(world, "c")
    assert going(world) == ["b"]
    end(world, "b")
    assert going(world) == ["both"]
    world.end()
    world.later("1h").step()
    end(world, "b", code=1)
    assert (going(world), last(world, "both").state, last(world, "both").awaits) == (["a"], "blocked", "b")


def test_a_report_waits_for_every_hour_of_its_window(world):
    world.sync(file(REPORT))
    hours(world, 1)
    world.later("1h").step()
    end(world, "extract", code=1)
    hours(world, 1)
    assert (last(world, "report").state, last(world, "report").blocker) == ("blocked", 6)
    hours(world, 3)
    assert states(world, "report") == ["blocked", "succeeded"]
    requeue(world.session, [4])
    assert [start.job.command for start in world.work_off()] == ["extract", "transform", "load", "report"]


def test_with_no_slot_in_the_window_the_latest_earlier_one_counts(world):
    world.sync(file({"prices": "cron: '0 2 * * *'", "quote": f"{HOURLY}, after: prices"}))
    hours(world, 1)
    world.later("1h").step()
    end(world, "prices", code=1)
    hours(world, 1)
    assert states(world, "quote") == ["succeeded", "blocked", "blocked"]
    requeue(world.session, [last(world, "prices").id])
    world.work_off()
    assert states(world, "quote") == ["succeeded"] * 3


def test_slots_that_the_root_missed_block_until_they_are_backfilled(world):
    world.sync(file(REPORT | {"extract": f"{HOURLY}, misfire: skip"}))
    world.later("3h").work_off()
    assert (states(world, "load"), states(world, "report")) == (["succeeded"], ["blocked"])
    backfill(world.session, "extract", "01:00", "03:00")
    world.work_off()
    assert (states(world, "load"), states(world, "report")) == (["succeeded"] * 3, ["succeeded"])


def test_one_follower_has_the_window_of_coalesced_and_skipped_slots(world):
    world.sync(file(REPORT))
    world.later("2h").step()
    world.later("1h").step()
    world.work_off()
    assert (states(world, "extract"), states(world, "report")) == (["succeeded", "skipped"], ["pending"])
    hours(world, 1)
    assert [(short(run.since), short(run.slot), run.missed) for run in world.runs("load")] == [
        ("2027-03-10T00:00Z", "2027-03-10T02:00Z", 1),
        ("2027-03-10T02:00Z", "2027-03-10T04:00Z", 1),
    ]
    assert states(world, "report") == ["succeeded"]


def test_a_run_that_max_age_skips_has_no_follower(world):
    slow = {"slow": "cron: '30 0 * * *', lock: disk"}
    world.sync(file(CHAIN | slow | {"extract": f"{HOURLY}, lock: disk, max_age: 30m"}))
    world.later("30m").step()
    world.later("30m").step()
    world.later("1h").step()
    world.work_off()
    assert (states(world, "extract"), states(world, "load")) == (["skipped", "succeeded"], ["succeeded"])


def test_no_follower_is_dropped_for_overlap_and_the_oldest_goes_first(world):
    world.sync(file({"extract": f"{HOURLY}, overlap: concurrent", "transform": "after: extract"}))
    first, second, third = (world.later("1h").step()[0] for _ in range(3))
    for start in (first, third, second):
        world.end(start)
    assert [start.variables["RECUR_SLOT"][11:13] for start in world.end() + world.end()] == ["02", "03"]


def test_a_shared_lock_takes_one_slot_at_a_time(world):
    world.sync("defaults: {lock: etl, misfire: all}\n" + file(CHAIN))
    assert [start.job.command for start in world.later("3h").work_off()] == list(CHAIN) * 3


def test_a_trigger_flows_and_ignores_the_upstreams_that_it_does_not_reach(world):
    fan = {"a": HOURLY, "other": HOURLY, "b": "after: a", "c": "after: b", "d": "after: [a, c, other]"}
    world.sync(file(fan))
    world.later("1h").step()
    world.end(code=1)
    assert len(trigger(world.session, "a").followers) == 3
    assert [start.job.command for start in world.work_off()] == list("abcd")
    trigger(world.session, "b")
    assert [start.job.command for start in world.work_off()] == list("bc")
    trigger(world.session, "a", only=True)
    assert [start.job.command for start in world.work_off()] == ["a"]


def test_a_paused_upstream_is_waited_for(world):
    world.sync(file(REPORT))
    pause(world.session, Selector(("extract",)))
    hours(world, 3)
    assert states(world) == ["pending"]
    resume(world.session, Selector(("extract",)))
    world.work_off()
    assert states(world, "report") == ["succeeded"]


def test_a_paused_follower_keeps_its_runs(world):
    world.sync(file(CHAIN))
    pause(world.session, Selector(("transform",)))
    hours(world, 2)
    assert [run.lock_state for run in world.runs("transform")] == ["paused"] * 2
    resume(world.session, Selector(("transform",)))
    world.work_off()
    assert states(world, "load") == ["succeeded"] * 2


@pytest.mark.parametrize("name", CHAIN)
def test_a_cancelled_upstream_blocks(world, name):
    world.sync(file(REPORT))
    hours(world, 1)
    cancel_series(world.session, name)
    hours(world, 2)
    assert states(world, "report") == ["blocked"]


def test_a_restart_lets_go_what_only_the_cancellation_blocked(world):
    world.sync(file(REPORT))
    cancel_series(world.session, "extract")
    hours(world, 3)
    reply = describe_result(world.session, restart(world.session, "extract"))
    assert reply.startswith("extract begins series 2; downstream, 1 blocked run will go on.")
    assert [start.job.command for start in world.step()] == ["report"]


def test_a_waiting_run_is_blocked_once_its_upstreams_slots_are_discarded(world):
    world.sync(file(REPORT))
    pause(world.session, Selector(("extract",)))
    hours(world, 3)
    skip(world.session, "extract", 3)
    assert states(world) == ["blocked"]


def test_slots_from_before_a_follower_was_added_do_not_count(world):
    world.sync(file({"extract": HOURLY}))
    world.later("1h").step()
    world.end(code=1)
    world.sync(file(REPORT))
    hours(world, 2)
    assert states(world, "report") == ["succeeded"]


def test_waiting_runs_follow_a_renamed_upstream(world):
    world.sync(file(CHAIN))
    world.later("1h").step()
    world.end(code=1)
    world.sync(
        file({"pull": f"{HOURLY}, renamed_from: extract", **CHAIN, "transform": "after: pull"}, "extract")
    )
    assert (world.run(2).state, world.run(2).awaits) == ("blocked", "pull")
    requeue(world.session, [1])
    assert [start.job.command for start in world.work_off()] == ["pull", "transform", "load"]


def test_taking_after_away_lets_waiting_runs_go(world):
    world.sync(file({"a": HOURLY, "b": f"{HOURLY}, after: a"}))
    world.later("1h").step()
    world.sync(file({"a": HOURLY, "b": HOURLY}))
    assert [start.job.command for start in world.step()] == ["b"]


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_sync_says_how_many_blocked_runs_it_lets_go(world, dry_run):
    schedules = {"a": HOURLY, "b": f"{HOURLY}, after: a", "c": "after: b"}
    world.sync(file(schedules))
    for _ in range(2):
        world.later("1h").step()
        world.end(code=1)
    plan = world.sync(file(schedules | {"b": HOURLY}), dry_run=dry_run)
    notes = {name: list(map(note_text, revision.notes)) for name, revision in plan.items()}
    assert notes == {"a": [], "b": ["2 blocked runs will go on"], "c": ["2 blocked runs will go on"]}
    assert states(world, "b") == states(world, "c") == ["blocked" if dry_run else "pending"] * 2


def test_a_schedule_becomes_a_follower_and_gets_its_timing_back(world):
    for keys in (HOURLY, "after: a", HOURLY):
        world.sync(file({"a": HOURLY, "b": keys}))
        hours(world, 1)
    assert [short(run.slot)[11:13] for run in world.runs("b")] == ["01", "02", "03"]


def test_slots_missed_before_it_became_a_follower_are_backfilled_once(world):
    skipping = f"{HOURLY}, misfire: skip"
    world.sync(file({"a": skipping, "b": skipping}))
    world.later("3h").work_off()
    world.sync(file({"a": skipping, "b": "after: a"}))
    for name in "ab":
        backfill(world.session, name, "01:00", "03:00")
    assert [start.job.command for start in world.step()] == ["a"]
    world.work_off()
    assert (states(world, "b"), world.ranges("b")) == (["succeeded"] * 3, [])


def test_a_follower_has_no_timing_to_change(world):
    world.sync(file(CHAIN))
    with pytest.raises(Refused, match="load follows transform"):
        reschedule(world.session, "load", {"every": "day"})
    with pytest.raises(Refused, match="recur skip extract"):
        skip(world.session, "load", 1)


def test_a_condition_that_says_no_skips_followers_and_satisfies_the_others(world):
    world.sync(file(REPORT | {"extract": f"{HOURLY}, only_if: check"}))
    world.later("3h").step()
    assert [start.job.command for start in world.end(code=1)] == ["report"]
    assert [(run.state, run.reason) for run in world.runs("load")] == [("skipped", "condition")]
    requeue(world.session, [last(world, "extract").id])
    world.work_off()
    assert states(world, "load") == ["succeeded"]


def test_a_followers_backfill_makes_up_for_only(world):
    world.sync(file(CHAIN))
    backfill(world.session, "extract", "2027-03-09T22:00Z", "2027-03-10T00:00Z", only=True)
    assert [start.job.command for start in world.work_off()] == ["extract"] * 2
    backfill(world.session, "transform", "2027-03-09T00:00Z", "2027-03-10T00:00Z")
    world.work_off()
    assert [(run.since, run.slot, run.state) for run in world.runs("load")] == [
        (run.since, run.slot, "succeeded") for run in world.runs("extract")
    ]


def test_a_rerun_repeats_each_step_in_order(world):
    world.sync(file(CHAIN))
    hours(world, 2)
    result = backfill(world.session, "extract", "01:00", "01:30", rerun=True)
    assert (result.repeated, result.downstream) == (1, [2, 3])
    assert [start.ref.run for start in world.step()] == [1]
    world.end(code=1)
    assert states(world) == ["failed", "blocked", "blocked", *["succeeded"] * 3]
    backfill(world.session, "transform", "02:00", "02:00:01", rerun=True, only=True)
    assert [start.ref.run for start in world.work_off()] == [5]


def test_a_rerun_is_refused_under_a_follower_that_is_running(world):
    world.sync(file(CHAIN))
    world.later("1h").step()
    world.end()
    with pytest.raises(Refused, match="run 2 of transform is still running"):
        backfill(world.session, "extract", "01:00", "01:00:01", rerun=True)


def test_history_outlasts_keep_while_a_window_needs_it(world):
    world.sync("keep: 2h\n" + file(CHAIN | {"report": "cron: '0 6 11 * *', after: load"}))
    world.later("1h").step()
    world.end(code=1)
    hours(world, 27)
    prune(world)
    hours(world, 2)
    assert (len(world.runs("extract")), last(world, "report").state) == (30, "blocked")
    requeue(world.session, [1])
    world.work_off()
    assert states(world, "report") == ["succeeded"]
    hours(world, 3)
    prune(world)
    assert len(world.runs("extract")) == RUNS_SPARED


def test_a_wait_that_runs_out_blocks_every_dependent(world):
    extract = f"{HOURLY}, only_if: {{command: check, wait: 1m}}"
    world.sync(file(CHAIN | {"extract": extract, "report": f"{HOURLY}, after: extract"}))
    world.at("2027-03-10T01:00Z").work_off(code=1)
    world.later("1m").work_off(code=1)
    assert {run.name: run.state for run in world.runs()} == {
        "extract": "failed",
        "transform": "blocked",
        "load": "blocked",
        "report": "blocked",
    }
    requeue(world.session, [last(world, "extract").id])
    world.work_off()
    assert states(world) == ["succeeded"] * 4


def test_force_runs_a_follower_that_was_skipped_with_its_leader(world):
    world.sync(file(CHAIN | {"extract": f"{HOURLY}, only_if: check"}))
    world.at("2027-03-10T01:00Z").work_off(code=1)
    requeue(world.session, [last(world, "transform").id], force=True)
    assert [start.job.command for start in world.work_off()] == ["transform", "load"]


@pytest.mark.parametrize("until", ["", ", until: '2027-03-11 23:00'"])
@pytest.mark.parametrize("is_follower", [False, True])
def test_a_first_slot_needs_a_whole_window_too(world, is_follower, until):
    timing = f"cron: '0 6 * * *', start: 2027-03-11{until}"
    entries = {"report": f"{timing}, after: extract"}
    entries = {"open": timing, "report": "after: [open, extract]"} if is_follower else entries
    world.sync("keep: 1h\n" + file({"extract": HOURLY} | entries))
    hours(world, 6)
    world.later("1h").work_off(code=1)
    hours(world, 22)
    prune(world)
    hours(world, 1)
    report = last(world, "report")
    assert (report.state, short(report.since)) == ("blocked", "2027-03-10T06:00Z")
    requeue(world.session, [report.blocker])
    world.work_off()
    assert states(world, "report") == ["succeeded"]


def test_the_steps_of_one_flow_agree_on_its_first_window(world):
    root = f"{HOURLY}, start: '2027-03-10 01:00'"
    world.sync(file({"a": root, "b": "after: a", "c": "after: a", "d": "after: [b, c]"}))
    hours(world, 1)
    assert [(run.state, run.since) for run in world.runs()] == [("succeeded", None)] * 4


@pytest.mark.parametrize("edit", [HOURLY, "after: other", "after: [other, a]"])
def test_an_edit_of_after_starts_no_run_that_was_skipped_with_its_leader(world, edit):
    schedules = {"a": f"{HOURLY}, only_if: check", "other": HOURLY, "b": "after: a", "c": "after: b"}
    world.sync(file(schedules))
    starts = world.later("1h").step()
    world.end(*(start for start in starts if start.job.command == "check"), code=1)
    world.end()
    plan = world.sync(file(schedules | {"b": edit}))
    assert (plan["b"].notes, world.step()) == ([], [])
    assert states(world, "b") == states(world, "c") == ["skipped"]

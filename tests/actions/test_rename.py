import pytest

from recur.actions.one_offs import OneOff, book
from recur.actions.pause import pause
from recur.actions.reschedule import reschedule
from recur.actions.runs import trigger
from recur.actions.schedules import add, cancel_series, remove
from recur.errors import InvalidFile
from recur.queries.invariants import violations
from recur.queries.selector import Selector
from recur.render.replies import note_text
from recur.store import jobs, pruning, schedules

DAILY = "every: day, at: 09:00, command: ./backup"
JOBS = "jobs: {j: {command: ./j}, k: {command: ./k}}\n"


def file(**entries):
    lines = "".join(f"  {name}: {{{keys}}}\n" for name, keys in entries.items())
    return f"{JOBS}schedules:\n  other: {{every: year, command: 'true'}}\n{lines}"


def actions(plan):
    return {name: revision.action for name, revision in plan.items() if name != "other"}


def notes(revision):
    return " ".join(map(note_text, revision.notes))


@pytest.mark.parametrize("key", ["", ", renamed_from: old"])
def test_a_rename_carries_history_pause_and_overrides(world, key):
    world.sync(file(old=DAILY))
    reschedule(world.session, "old", {"at": "10:00"})
    world.at("2027-03-10T10:00Z").work_off()
    pause(world.session, Selector(("old",)), reason="DO NOT RUN")
    before, events = world.schedule("old"), world.events(name="old")

    plan = world.at("2027-03-12T12:00Z").sync(file(new=DAILY + key))
    assert (actions(plan), plan["new"].renamed_from, plan["new"].changed) == ({"new": "renamed"}, "old", [])
    after = world.schedule("new")
    assert (after.hold.pause.reason, after.overrides) == ("DO NOT RUN", before.overrides)
    assert (after.cursor, after.series, after.version) == (before.cursor, before.series, before.version + 1)
    assert [(run.job, run.state) for run in world.runs("new")] == [("new", "succeeded")]
    assert world.db.rows("SELECT schedule FROM claims") == [("new",)]
    *carried, renamed = world.events(name="new")
    assert [event.id for event in carried] == [event.id for event in events]
    assert (renamed.kind, renamed.data["renamed_from"]) == ("schedule.renamed", "old")
    assert (schedules.names(world.db), jobs.names(world.db)) == (["new", "other"], ["j", "k", "new", "other"])
    assert (world.work_off(), violations(world.db)) == ([], [])
    assert actions(world.sync()) == {"new": "kept"}


def test_phase_jitter_and_owed_slots_are_carried(world):
    keys = "every: 3 days, at: 09:00, jitter: 1h, misfire: all, command: ./backup"
    world.sync(file(old=keys))
    offset = world.schedule("old").cursor.jitter_offset
    world.at("2027-03-14T12:00Z").sync(file(new=f"{keys}, renamed_from: old, timeout: 1h"))
    world.work_off()
    world.later("1m").work_off()  # jitter puts the catch-up off
    assert world.fates("new") == [("2027-03-10T09:00Z", "succeeded"), ("2027-03-13T09:00Z", "succeeded")]
    assert (world.cursor("new"), world.schedule("new").cursor.jitter_offset) == ("2027-03-16T09:00Z", offset)


def test_a_day_that_ran_early_does_not_run_again_under_the_new_name(world):
    payroll = "every: month, days: 24, at: 10:00, command: ./pay"
    world.sync(file(old=f"{payroll}, shift: previous, exclude: 2027-03-24"))
    world.at("2027-03-23T10:00Z").work_off()
    world.later("1h").sync(file(new=f"{payroll}, renamed_from: old"))
    world.at("2027-03-25T00:00Z").work_off()
    assert world.fates("new") == [("2027-03-23T10:00Z", "succeeded")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("command: ./a", "command: ./a"),
        ("job: j", "job: j"),
        ("job: j, args: [1]", "job: j, args: [1]"),
        ("command: ./a", "job: k, renamed_from: old"),
    ],
)
def test_a_rename_during_a_run_keeps_one_lock(world, before, after):
    world.sync(file(old=f"every: minute, overlap: queue, {before}"))
    assert len(world.later("1m").step()) == 1
    world.later("1m").step()
    assert actions(world.sync(file(new=f"every: minute, overlap: queue, {after}"))) == {"new": "renamed"}
    assert (world.later("1m").step(), violations(world.db)) == ([], [])
    [start] = world.end()
    assert start.variables["RECUR_SCHEDULE"] == "new"
    assert [run.state for run in world.runs("new")] == ["succeeded", "running", "pending"]


def test_a_run_that_awaits_its_retry_stays_first_in_line(world):
    keys = "every: minute, overlap: queue, retry: {times: 1, delay: 5m}, command: ./a"
    world.sync(file(old=keys))
    world.later("1m").work_off(code=1)
    world.later("1m").step()
    world.sync(file(new=keys))
    assert world.step() == []
    assert [start.ref.run for start in world.later("4m").step()] == [world.runs("new")[0].id]


def test_the_key_is_harmless_when_left_in_the_file(world):
    new = f"{DAILY}, renamed_from: old"
    assert actions(world.sync(file(new=new))) == {"new": "added"}
    assert actions(world.later("1m").sync(file(new=new, old=DAILY))) == {"new": "kept", "old": "added"}
    assert actions(world.later("1m").sync(file(new=new))) == {"new": "kept", "old": "removed"}
    assert actions(world.later("1m").sync()) == {"new": "kept"}
    world.sync(file())
    assert actions(world.later("1m").sync(file(new=new))) == {"new": "added"}
    assert actions(world.sync(file(newer=new))) == {"newer": "renamed"}
    assert schedules.names(world.db) == ["newer", "old", "other"]


@pytest.mark.parametrize(
    ("before", "after", "suggested"),
    [
        ({"a": DAILY}, {"x": f"{DAILY}, timeout: 1h"}, "`renamed_from: a`"),
        ({"a": DAILY}, {"x": DAILY + "2"}, "`renamed_from: a`"),
        ({"a": DAILY}, {"x": DAILY, "y": DAILY}, "`renamed_from: a`"),
        ({"a": DAILY, "b": DAILY}, {"x": DAILY}, "`renamed_from: a` or `renamed_from: b`"),
        ({"a": DAILY}, {"x": "every: hour, command: ./mail"}, None),
    ],
)
def test_in_doubt_the_plan_suggests_the_key(world, before, after, suggested):
    world.sync(file(**before))
    plan = world.sync(file(**after))
    assert actions(plan) == dict.fromkeys(before, "removed") | dict.fromkeys(after, "added")
    assert suggested in notes(plan["x"]) if suggested else not plan["x"].notes


def test_a_cancelled_schedule_is_renamed_only_by_the_key(world):
    world.sync(file(old=DAILY))
    cancel_series(world.session, "old")
    assert world.sync(file(new=DAILY), dry_run=True)["new"].action == "added"
    assert world.sync(file(new=f"{DAILY}, renamed_from: old"))["new"].schedule.state == "cancelled"


@pytest.mark.parametrize(
    ("has_run", "action", "state"), [(False, "renamed", "paused"), (True, "kept", "active")]
)
def test_the_key_may_come_one_sync_late(world, has_run, action, state):
    world.sync(file(old=DAILY))
    pause(world.session, Selector(("old",)))
    world.later("1m").sync(file(new=f"{DAILY}, retry: 1"))
    if has_run:
        trigger(world.session, "new")
    plan = world.later("1m").sync(file(new=f"{DAILY}, retry: 1, renamed_from: old"))
    assert (actions(plan), world.schedule("new").state) == ({"new": action}, state)
    assert (len(world.runs("new")), violations(world.db)) == (has_run, [])


def test_the_key_is_ignored_while_the_old_name_is_in_the_file(world):
    world.sync(file(old=DAILY))
    plan = world.sync(file(old=DAILY, new=f"{DAILY}, renamed_from: old"))
    assert actions(plan) == {"old": "kept", "new": "added"}
    assert "old is still in the file" in notes(plan["new"])


def test_a_removed_schedule_of_the_new_name_is_set_aside(world):
    world.sync(file(old=DAILY, new="every: day, at: 08:00, command: ./mail"))
    world.at("2027-03-10T09:00Z").work_off()
    world.sync(file(old=DAILY))
    assert "new:removed" in notes(world.sync(file(new=f"{DAILY}, renamed_from: old"))["new"])
    assert world.fates("new") == [("2027-03-10T09:00Z", "succeeded")]
    assert (world.fates("new:removed"), violations(world.db)) == ([("2027-03-10T08:00Z", "succeeded")], [])


def test_a_dynamic_schedule_is_taken_over_only_by_the_key(world):
    world.sync(file())
    add(world.session, "old", "j", {"every": "day"})
    assert actions(world.sync(file(new="every: day, job: j"), dry_run=True)) == {"new": "added"}
    assert world.sync(file(new="every: day, job: j, renamed_from: old"))["new"].schedule.source == "file"
    assert schedules.names(world.db) == ["new", "other"]


def test_a_tombstone_is_carried(world):
    world.sync(file())
    add(world.session, "old", "j", {"every": "day", "at": "09:00"})
    world.at("2027-03-10T09:00Z").work_off()
    [run] = world.runs("old")
    remove(world.session, "old")
    assert pruning.delete_if_long_removed(world.db, "old", world.later("60d").now)
    world.sync(file(new="every: day, at: 09:00, job: j, renamed_from: old"))
    assert world.schedule("new").cursor.pruned_through == run.slot


def test_a_dry_run_renames_nothing(world):
    world.sync(file(old=DAILY))
    assert actions(world.sync(file(new=DAILY), dry_run=True)) == {"new": "renamed"}
    assert schedules.names(world.db) == ["old", "other"]


@pytest.mark.parametrize(
    ("second", "error"), [("b", "is its own name"), ("old", "'a' is renamed from 'old' too")]
)
def test_a_key_that_can_not_be_meant_is_an_error(world, second, error):
    with pytest.raises(InvalidFile, match=f"yaml:5: renamed_from: .*{error}"):
        world.sync(file(a=f"{DAILY}, renamed_from: old", b=f"{DAILY}, renamed_from: {second}"))


def test_one_offs_go_with_a_job_that_is_renamed_with_its_schedule(world):
    world.sync(file(old=DAILY))
    book(world.session, [OneOff(job="old"), OneOff(job="old"), OneOff(job="old", at="1h", key="k")])
    assert len(world.step()) == 1
    world.sync("queues: {slow: 5}\n" + file(new="every: day, command: ./new, queue: slow, renamed_from: old"))
    assert "old" not in jobs.names(world.db) and world.step() == []
    assert {(run.job, run.queue) for run in world.runs()} == {("new", "slow")}
    assert book(world.session, [OneOff(job="new", key="k")]).new == 0
    assert [start.job.command for start in world.later("1h").work_off()] == ["./new"] * 2
    assert violations(world.db) == []


def test_a_one_off_that_waits_for_its_lock_keeps_a_job_that_leaves_the_file(world):
    world.sync(file())
    book(world.session, [OneOff(job="j", args=[1])] * 2)
    world.step()
    world.sync(file().replace("j: {command: ./j}, ", ""))
    assert [start.job.command for start in world.end()] == ["./j"]
